"""What a comparison of AWP's runs has."""

from dataclasses import replace
from functools import partial

from appalens.questions.metric import ComparedTraffic, Metric, OverItems, Quantity


def _of_runs(
    name: str, label: str, unit: Quantity, estimator: OverItems, bad_direction: str = "up"
) -> tuple[Metric, Metric]:
    """The metric as counted, and at an equal mix of workflows."""
    adjusted = Metric(
        f"{name.removesuffix('_s')}_mix_adjusted{'_s' if unit is Quantity.SECONDS else ''}",
        f"{label} at equal workflow mix",
        unit,
        bad_direction,
        producers=("awp",),
        estimator=replace(estimator, is_like_for_like=True, noun="a workflow that records it"),
    )
    plain = replace(
        adjusted, name=name, label=label, estimator=estimator, adjusted=adjusted.name, watched=True
    )
    return plain, adjusted


_ended_runs = partial(OverItems, "compare/runs", unended="unended")
_METRICS = (
    *_of_runs(
        "run_success_rate",
        "Run success rate",
        Quantity.RATE,
        _ended_runs("succeeded", "ended runs", doubt="end_doubt"),
        "down",
    ),
    *_of_runs(
        "tokens_per_run",
        "Tokens per run",
        Quantity.TOKENS,
        _ended_runs("tokens", "runs with tokens", doubt="end_doubt"),
    ),
    *_of_runs(
        "run_time_s",
        "Run time",
        Quantity.SECONDS,
        _ended_runs("run_time_s", "ended runs", doubt="end_doubt"),
    ),
    *_of_runs(
        "iterations_per_run", "Iterations per run", Quantity.COUNT, _ended_runs("iterations", "ended loops")
    ),
    *_of_runs(
        "gate_rejections_per_run",
        "Gate rejections per run",
        Quantity.COUNT,
        _ended_runs("gate_rejections", "loops"),
    ),
    *_of_runs(
        "evaluation_score",
        "Evaluation score",
        Quantity.SCORE,
        _ended_runs("evaluation_score", "evaluated runs"),
        "down",
    ),
)

WHOLE_RUNS = ComparedTraffic(
    producer="awp",
    conversation="run",
    item="run",
    counted_by="run_success_rate",
    missing="run or tool call",
    metrics=_METRICS,
    not_recorded=("error_rate",),
    traits=("workflow", "model", "manager_model", "worker_model"),
)
