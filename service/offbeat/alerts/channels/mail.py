"""E-mail, with the chart. The messages of one problem form one conversation."""

import logging
import smtplib
import socket
import ssl
from contextlib import closing, suppress
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime
from html import escape

from offbeat.alerts.channels.envelope import TIMEOUT_SECONDS, Envelope
from offbeat.alerts.message import DeliveryError, Message, RefusedError, RetryLaterError
from offbeat.alerts.wording import clip
from offbeat.settings.channel_urls import MailRoute, read_mail_url
from offbeat.units import to_datetime

_MOST_SUBJECT = 200
_CHART_ID = "chart@offbeat"

log = logging.getLogger(__name__)


def send(envelope: Envelope) -> None:
    route = read_mail_url(envelope.channel.url)
    letter = _letter(envelope, route)
    try:
        turned_down = _hand_over(letter, route)
    except smtplib.SMTPRecipientsRefused as error:
        raise _failure(min(code for code, _ in error.recipients.values())) from None
    except smtplib.SMTPResponseException as error:
        raise _failure(error.smtp_code) from None
    except ssl.SSLCertVerificationError:
        raise RefusedError("the server's certificate is not trusted") from None
    except OSError as error:
        raise RetryLaterError(type(error).__name__) from None
    if turned_down:
        log.warning("%s: the server refused %d of the recipients", envelope.channel.name, turned_down)


def _failure(code: int) -> DeliveryError:
    return (RefusedError if code >= 500 else RetryLaterError)(f"SMTP {code}")


def _hand_over(letter: EmailMessage, route: MailRoute) -> int:
    """Returns how many recipients the server would not take."""
    trust, address = ssl.create_default_context(), (route.host, route.port, socket.gethostname())
    if route.security == "tls":
        server: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=TIMEOUT_SECONDS, context=trust)
    else:
        server = smtplib.SMTP(*address, timeout=TIMEOUT_SECONDS)
    with closing(server):
        server.ehlo_or_helo_if_needed()
        if route.security == "starttls" and server.has_extn("starttls"):
            server.starttls(context=trust)
        elif route.security == "starttls" and route.user:
            raise RefusedError("the server offers no STARTTLS; starttls=false in the url sends the password without")
        if route.user:
            server.login(route.user, route.password)
        turned_down = server.send_message(letter, route.sender, route.recipients)
        with suppress(OSError):  # The message has been taken, so a rude goodbye must not send it twice.
            server.quit()
    return len(turned_down)


def _letter(envelope: Envelope, route: MailRoute) -> EmailMessage:
    message, first_id = envelope.message, f"<{envelope.message.thread}@offbeat>"
    letter = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    letter["From"], letter["To"] = route.sender, ", ".join(route.recipients)
    # In a header, =? starts an encoded word, which could spell anything.
    letter["Subject"] = clip(f"[{message.severity}] {message.title}", _MOST_SUBJECT).replace("=?", "= ?")
    letter["Date"] = format_datetime(to_datetime(envelope.now))
    letter["Auto-Submitted"] = "auto-generated"
    letter["Message-ID"] = first_id if message.is_first else f"<{envelope.id}@offbeat>"
    if not message.is_first:
        letter["In-Reply-To"] = letter["References"] = first_id
    chart = envelope.draw_chart()
    letter.set_content(f"{message.text}\n\n{message.link_lines}\n")
    letter.add_alternative(_page(message, has_chart=chart is not None), subtype="html")
    if chart and (page := letter.get_body(("html",))):
        page.add_related(chart, "image", "png", cid=f"<{_CHART_ID}>", filename="chart.png", disposition="inline")
    return letter


def _page(message: Message, *, has_chart: bool) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in message.lines)
    links = " · ".join(f'<a href="{escape(link)}">{title}</a>' for title, link in message.links.items())
    caption = escape(message.alerts[0].text)
    parts = [
        f"<p><b>{escape(message.title)}</b></p>",
        f"<ul>{items}</ul>" if items else "",
        f'<p><img src="cid:{_CHART_ID}" width="720" style="max-width: 100%" alt="{caption}"></p>' if has_chart else "",
        f"<p>{links}</p>",
    ]
    return f'<!doctype html><html><body style="font-family: sans-serif">{"".join(parts)}</body></html>'
