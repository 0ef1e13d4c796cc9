"""What people say of incidents."""

from collections.abc import Collection
from typing import Literal, get_args

from offbeat.detect.ranking import tolerated_score
from offbeat.errors import OffbeatError
from offbeat.store.database import Transaction
from offbeat.store.incidents import announce_ends

Verdict = Literal["normal", "real", "new normal"]


def give_verdict(tx: Transaction, incident_id: int, verdict: str | None) -> None:
    """Replaces any earlier verdict on the incident. None takes it back."""
    if verdict not in (*get_args(Verdict), None):
        raise OffbeatError(f"a verdict is one of {', '.join(map(repr, get_args(Verdict)))}, and not {verdict!r}")
    if not tx.row("lock_incident", id=incident_id):
        raise OffbeatError(f"there is no incident {incident_id}")
    tx.run("replay_for_verdict", id=incident_id)  # For the one that is taken back.
    tx.run("forget_verdict", id=incident_id)
    tx.run("forget_ranks", id=incident_id)
    if verdict:
        tx.run("save_verdict", id=incident_id, verdict=verdict)
        tx.run("replay_for_verdict", id=incident_id)
    if verdict in ("normal", "new normal"):
        announce_ends(tx, tx.rows("end_as_judged", id=incident_id, ending=f"called {verdict}"))


def read_tolerated_scores(tx: Transaction, series_ids: Collection[int]) -> dict[tuple[int, bool], float]:
    """By series, and by whether it is a rise."""
    rows = tx.rows("read_judged_scores", ids=list(series_ids))
    return {(row.series_id, row.is_rise): tolerated_score(row.normal, row.real) for row in rows}
