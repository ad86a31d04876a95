"""A program written against a release keeps working. The frozen files were made by the release's own code."""

import json
from pathlib import Path

import pytest
import surface

FROZEN = sorted(Path(__file__).parent.glob("surface-*.json"))
RESPELLED = {("Lens.policy_flows", "previous"): "against"}  # `surface.answers` uses the older spelling


@pytest.fixture(params=FROZEN, ids=lambda path: path.stem)
def released(request):
    entries = json.loads(request.param.read_bytes())
    return lambda wanted: {name: value for part, name, value in entries if part == wanted}


@pytest.fixture(scope="module")
def answers(demo_lens, tmp_path_factory):
    return dict(surface.answers(demo_lens, tmp_path_factory.mktemp("answers")))


def lost(released, today):
    """What the release had, and today is missing or different."""
    return [
        (name, key, value, today.get(name, {}).get(key, "missing"))
        for name, members in released.items()
        for key, value in members.items()
        if today.get(name, {}).get(key, "missing") != value
    ]


def test_functions_take_the_same_arguments(released):
    then, today = released("functions"), surface.functions()
    for (function, old), new in RESPELLED.items():
        today[function][old] = today[function][new]
    assert set(then) <= set(today)
    assert lost(then, today) == []
    required = {
        name: {key for key, each in today[name].items() if each["default"] == "required"} for name in then
    }
    assert [name for name in then if required[name] - set(then[name])] == []


def test_commands_take_the_same_options(released):
    then, today = released("commands"), surface.commands()
    assert [(name, key) for name in then for key in then[name] if key not in today[name]] == []
    assert [
        (name, key) for name in then for key in today[name] if today[name][key] and not then[name].get(key)
    ] == []


def test_views_keep_their_columns(released, demo_lens):
    assert lost(released("views"), surface.views(demo_lens)) == []


def test_results_keep_their_columns(released, answers):
    assert lost(released("results"), {name: surface.columns(rows) for name, rows in answers.items()}) == []


def test_new_columns_come_last(released, answers, demo_lens):
    """Programs also read CSV and rows by position."""
    results = {name: rows.columns for name, rows in answers.items()}
    for part, today in (("results", results), ("views", surface.views(demo_lens))):
        for name, columns in released(part).items():
            assert list(today[name])[: len(columns)] == list(columns), name


def test_every_result_describes_itself(answers):
    for name, rows in answers.items():
        assert rows.declaration is not None, name
        assert "<table" in rows._repr_html_() or rows.is_empty(), name
        for note in rows.notes:
            assert " --" not in note.for_python(), name
            assert "NULL" not in note, name
