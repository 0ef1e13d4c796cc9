"""Create the schema."""

from offbeat.store.schema import run_scripts_beside

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_scripts_beside(__file__)
