"""The register of producers. A new one is added to `PRODUCERS`, and nowhere else."""

from appalens.errors import check_choice
from appalens.ingest.formats.acp.producer import ACP
from appalens.ingest.formats.appa.producer import APPA
from appalens.ingest.formats.awp.producer import AWP
from appalens.ingest.formats.claude_code.producer import CLAUDE_CODE
from appalens.ingest.records.producer import Producer

# Their models are built, and their results are shown, in this order.
PRODUCERS = (APPA, ACP, AWP, CLAUDE_CODE)
DEFAULT = APPA
NAMES = tuple(producer.name for producer in PRODUCERS)


def producer_named(name: str) -> Producer:
    check_choice("producer", name, NAMES)
    return PRODUCERS[NAMES.index(name)]
