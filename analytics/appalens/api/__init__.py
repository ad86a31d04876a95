"""The object that users hold. The command line and the notebooks go through it."""

from appalens.api.acp import Acp
from appalens.api.awp import Awp
from appalens.api.comparison import Comparing
from appalens.api.deciding import Deciding
from appalens.api.departures import Departures
from appalens.api.exploring import Exploring
from appalens.api.forgetting import Forgetting
from appalens.api.loading import Loading
from appalens.api.policy_changes import PolicyChanges
from appalens.api.policy_text import PolicyText
from appalens.api.policy_traffic import PolicyTraffic
from appalens.api.questions import Asking
from appalens.api.recording import Recording
from appalens.api.result import Result
from appalens.api.reviewing import Review, Reviewing
from appalens.api.skills import Skills

__all__ = ["Lens", "Result", "Review"]


class Lens(
    Deciding,
    Skills,
    Reviewing,
    Loading,
    Forgetting,
    Asking,
    Comparing,
    Departures,
    PolicyChanges,
    PolicyText,
    PolicyTraffic,
    Acp,
    Awp,
    Recording,
    Exploring,
):
    """A store, with one method per command. It holds a path and no lock."""
