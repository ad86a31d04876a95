"""The OpenTelemetry names behind the labels of back ends.

Loki and Prometheus turn each dot into an underscore. No rule undoes that, so the names are listed.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from appalens.ingest.records.model import Attributes

_FAMILIES = {
    "appa": """event.name trajectory.root trajectory.id tool.name tool.call.id outcome policy.id policy.gaps
        policy.narrowing offer.id offer.ids duration.seconds duration.ms component error.type operation
        external.name external.role hook.event report.source report.id report.message report.chunk
        report.chunk.index report.chunk.count report.bytes""",
    "acp": """agent.command agent.id agent.mode agent.type auth.method_id auth.skipped content.kind
        content.value operation.id operation.kind operation.outcome operation.phase operation.title
        operation.target.type operation.target.value permission.decision permission.id permission.kind
        permission.outcome permission.phase permission.scope permission.title permission.triggered_by
        prompt.content prompt.kind prompt.message_count prompt.part_count prompt.text_length
        protocol.direction protocol.has_error protocol.id protocol.method protocol.transport session.action
        session.cwd session.id session.list.count session.reused tool.raw_input tool.raw_output
        tool.tool_call_id turn.id turn.outcome turn.output_part_count turn.output_text turn.plan
        usage.cached_read_tokens usage.cached_write_tokens usage.context_used_tokens
        usage.context_window_tokens usage.cost_usd usage.input_tokens usage.output_tokens
        usage.thought_tokens usage.total_tokens demo.label demo.command.name runtime_cli.label
        runtime_cli.command.name""",
    "awp": """workflow.name workflow.version run.id agent.id agent.role agent.model tool.name tool.status
        llm.model llm.tokens.input llm.tokens.output budget.reserved.tokens budget.reserved.workers
        budget.depth""",
    "exception": "type message stacktrace",
    "code": "file.path module.name line.number function.name",
    "thread": "id name",
    "log": "record.original",
}
_RESOURCE_FAMILIES = {
    "service": "name namespace version instance.id",
    "deployment": "environment environment.name",
    "telemetry": "sdk.name sdk.language sdk.version distro.name distro.version",
    "host": "name id arch type",
    "os": "type description name version",
    "process": """pid owner command command_args command_line executable.name executable.path runtime.name
        runtime.version runtime.description""",
    "container": "id name image.name",
    "cloud": "provider platform region availability_zone account.id",
    "k8s": """cluster.name namespace.name node.name pod.name pod.uid container.name deployment.name
        replicaset.name statefulset.name daemonset.name job.name cronjob.name""",
}
# The fields of a log record itself, as Loki labels them.
_RECORD_FIELDS = """trace_id span_id event_name severity_number severity_text observed_timestamp scope_name
    scope_version flags detected_level"""
_NUMBERS = {
    "severity_number": int,
    "appa.duration.seconds": float,
    "acp.usage.cost_usd": float,
    "appa.duration.ms": int,
    "appa.report.chunk.index": int,
    "appa.report.chunk.count": int,
    "appa.report.bytes": int,
}


@lru_cache(maxsize=4096)
def flattened(name: str) -> str:
    return re.sub(r"[^a-z0-9:]", "_", name.lower())


def _by_label(families: dict[str, str]) -> dict[str, str]:
    names = (f"{family}.{rest}" for family, members in families.items() for rest in members.split())
    return {flattened(name): name for name in names}


_RESOURCE = _by_label(_RESOURCE_FAMILIES)
_KNOWN = _by_label(_FAMILIES) | _RESOURCE | {name: name for name in _RECORD_FIELDS.split()}
_RESOURCE_PREFIXES = ("telemetry.", "host.", "os.", "process.", "container.", "cloud.", "k8s.")


@lru_cache(maxsize=4096)
def dotted(label: str) -> str:
    """The attribute that `label` stands for. An unknown label is kept as it is."""
    return _KNOWN.get(flattened(label), label)


@lru_cache(maxsize=4096)
def is_resource(name: str) -> bool:
    return flattened(name) in _RESOURCE or name.startswith((*_RESOURCE_PREFIXES, "k8s_"))


def split_resource(values: Mapping[str, Any]) -> tuple[Attributes, Attributes]:
    """The resource's attributes and the record's own, from a format that mixes them."""
    resource: Attributes = {}
    own: Attributes = {}
    for name, value in values.items():
        (resource if is_resource(name) else own)[name] = value
    return resource, own


def typed(attributes: Attributes) -> Attributes:
    """Numbers that travelled as text are numbers again, so that 0.00001 equals OTLP's 1e-05."""
    for name, number in _NUMBERS.items():
        if isinstance(text := attributes.get(name), str):
            try:
                # A spreadsheet may have saved 0.5 as 0,5 and 12 as 12.0.
                attributes[name] = number(text.replace(",", ".").removesuffix(".0"))
            except ValueError:
                raise ValueError(f"{name} is not a plain number") from None
    return attributes
