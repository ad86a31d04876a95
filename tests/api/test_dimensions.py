"""Every question takes the same periods and resource attributes, whichever producer it is about."""

import pytest
import surface

from appalens.questions import catalog

SPLIT_BY_DAY = sorted(
    {name for name, splits in surface.SPLITS.items() if "day" in splits}
    | {each.name for each in catalog.declared() if "day" in each.dimensions}
)


@pytest.mark.parametrize("question", SPLIT_BY_DAY)
def test_what_splits_by_day_splits_by_hour_week_and_resource(demo_lens, question):
    ask = getattr(demo_lens, question)
    for dimension in ("hour", "week", "version", "resource.service.name"):
        assert dimension in ask(by=dimension).columns


def test_what_filters_by_service_filters_by_any_resource_attribute():
    commands = {name: options for name, options in surface.commands().items() if "--service" in options}
    assert {"denials", "compare", "review", "sessions", "runs", "policy explain"} <= set(commands)
    assert [name for name, options in commands.items() if not {"--where", "--version"} <= set(options)] == []


def test_what_prints_rows_takes_a_limit():
    commands = {name: options for name, options in surface.commands().items() if "--format" in options}
    assert {"timeline", "review", "policy diff"} <= set(commands)
    assert [name for name, options in commands.items() if "--limit" not in options] == []


def test_the_parts_add_up_to_the_whole(demo_lens):
    [checks] = demo_lens.sql("SELECT count(*) FROM checks").row(0)
    for dimension in ("hour", "week"):
        assert demo_lens.latency(dimension)["checks"].sum() == checks
    for service, count in demo_lens.sql("SELECT service, count(*) FROM checks GROUP BY 1").rows():
        assert demo_lens.latency(where=f"resource.service.name={service}")["checks"].item() == count
        assert demo_lens.latency(where=f"service!={service}")["checks"].item() == checks - count
