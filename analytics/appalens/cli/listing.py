"""What --help shows: the commands by task with whole summaries, and each one's usage line."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

from appalens.questions import catalog

# Commands in the order of use.
_TASKS = {
    "appalens": {
        "Start": "demo record ingest status forget",
        "Review and change": "review decide compare incidents cohorts policy",
        "Ask about OpenAPPA": (
            "denials latency remedies externals annotators failures hooks reports timeline metrics"
        ),
        "Ask about acp-runtime and AWP": "sessions runs audit",
        "Explore": "notebook sql export skill",
    },
    "policy": {
        "From the policy's text": "test lint diff verify",
        "With the recorded conversations": "add explain flows simulate",
        "Draft and judge an edit": "propose tighten change impact",
    },
}


def _task_of(command: str) -> str:
    """The heading of a command that `_TASKS` leaves out. A question goes with its producer's."""
    question = catalog.find(command.replace("-", "_"))
    if question is None:
        return "Commands"
    if question.producer in (None, "appa"):
        return "Ask about OpenAPPA"
    return "Ask about acp-runtime and AWP"


class ByTask(TyperGroup):
    def tasks(self) -> dict[str, list[str]]:
        """The names of the commands under each heading."""
        listed = {
            task: [name for name in names.split() if name in self.commands]
            for task, names in _TASKS.get(self.name or "appalens", {}).items()
        }
        placed = {name for names in listed.values() for name in names}
        for name in self.commands:
            if name not in placed:
                listed.setdefault(_task_of(name), []).append(name)
        return {task: names for task, names in listed.items() if names}

    def summary(self, name: str) -> str:
        return self.commands[name].get_short_help_str(limit=1000)

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for names in self.tasks().values() for name in names]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, names in self.tasks().items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), self.summary(name)) for name in names])


class PlainUsage(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """`PATH... [FILE]`, where Typer would write `{PATH...}... [[FILE]]`."""
        arguments = (param for param in self.params if isinstance(param, TyperArgument))
        return ["[OPTIONS]", *(argument.metavar or str(argument.name).upper() for argument in arguments)]
