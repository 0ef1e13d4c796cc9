import pytest

from offbeat.errors import OffbeatError
from offbeat.selectors import parse_selector, series_name
from offbeat.settings import load_settings


def load(tmp_path, toml, flags=None, **variables):
    path = tmp_path / "offbeat.toml"
    path.write_text(toml, encoding="utf-8")
    return load_settings(flags or {}, {"OFFBEAT_CONFIG": str(path), **variables})


def test_flags_beat_the_environment_which_beats_the_file(tmp_path):
    toml = "\ufeffport = 1\r\nhost = 'file'\r\ntoken = '${SECRET}'"
    settings = load(tmp_path, toml, {"port": "3"}, OFFBEAT_PORT="2", OFFBEAT_HOST="variable", SECRET="hush")
    assert (settings.port, settings.host, settings.token) == (3, "variable", "hush")
    assert "hush" not in repr(settings)


def test_later_rules_override_earlier_ones(tmp_path):
    settings = load(
        tmp_path,
        """
        timezone = "Europe/Berlin"
        [[rule]]
        direction = "up"
        sensitivity = "low"
        [[rule]]
        match = 'errors{env="prod"}'
        sensitivity = "high"
        """,
    )
    prod, test = (settings.rule_for("errors", {"env": env}) for env in ("prod", "test"))
    assert (prod.direction, prod.sensitivity, prod.timezone) == ("up", "high", "Europe/Berlin")
    assert test.sensitivity == "low"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("timezon = 'UTC'", "unknown key 'timezon'; the nearest known one is 'timezone'"),
        (
            "[[rule]]\n[[rule]]\ndirektion = 'up'",
            "rule 2: unknown key 'direktion'; the nearest known one is 'direction'",
        ),
        ("[[rule]]\ndirection = 'sideways'", "expected one of up, down, both"),
        ("[[rule]]\nfor = 5", "expected a duration"),
        ("[[rule]]\nnotify_within = 'soon'", "expected a duration"),
        ("[[rule]]\nmin = 2\nmax = 1", "min = 2 is above max = 1"),
        ("[[rule]]\nmatch = 'a{b=c}'", 'expected label="value"'),
        ("[[rule]]\nmatch = 'a{b=~\"(\"}'", "bad regular expression"),
        ("[rule]\nmax = 1", r"as a \[\[rule\]\] table"),
        ("timezone = 'Mars/Olympus'", "expected a time zone"),
        ("port = 99999", "from 1 to 65535"),
        ("port = ", "not valid TOML"),
        pytest.param("port = " + "[" * 5000, "not valid TOML", id="nested"),
        ("data_dir = '~no-such-user/data'", "no home folder"),
        ("token = '${UNSET}'", "UNSET is not set"),
        ("[[notify]]\nurl = 'hooks.example/hush'", "must be an http"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, toml, message):
    with pytest.raises(OffbeatError, match=f"offbeat.toml: .*{message}") as caught:
        load(tmp_path, toml)
    assert "hush" not in str(caught.value)


def test_a_misspelt_variable_is_an_error_but_a_foreign_one_is_not(tmp_path):
    assert load(tmp_path, "", OFFBEAT_GRAFANA_PASSWORD="x", OFFBEAT_SERVICE_HOST="x").database_url is None
    with pytest.raises(OffbeatError, match="did you mean OFFBEAT_DATABASE_URL"):
        load(tmp_path, "", OFFBEAT_DATABSE_URL="postgresql://db")


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("orders", True),
        ("order", False),
        ("{}", True),
        ('{country="DE",}', True),
        ("{country=~'D'}", False),
        (r'{country!~`A.`, shop=""}', True),
        ('{__name__=~"ord.*", country!="DE"}', False),
    ],
)
def test_selectors_match_as_in_prometheus(selector, matches):
    assert parse_selector(selector).matches("orders", {"country": "DE"}) is matches


def test_a_series_name_selects_its_series():
    metric, labels = "sales, net", {"a b": 'x"}\\\n', "ü": ",\x1b\f"}
    assert parse_selector(series_name(metric, labels)).matches(metric, labels)
