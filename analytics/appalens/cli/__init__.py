"""The command line. Its modules import the rest of appalens only when a command runs."""

from appalens.cli import (  # noqa: F401 (importing a module registers its commands)
    acp,
    awp,
    comparison,
    exploring,
    loading,
    policy_text,
    policy_traffic,
    questions,
    recording,
    reviewing,
    store,
)
from appalens.cli.common import app


def main() -> None:
    app(prog_name="appalens")
