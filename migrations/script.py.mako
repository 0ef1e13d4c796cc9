"""${message}"""

from offbeat.store.schema import run_scripts_beside

revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade() -> None:
    run_scripts_beside(__file__)
