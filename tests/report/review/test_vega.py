"""The script of the charts is bundled once, and a cache that cannot be written is no failure."""

import subprocess

import platformdirs
import pytest

from appalens.report.review import vega


@pytest.fixture
def bundles(monkeypatch):
    """The times that the script was bundled."""
    made = []

    def bundle(command):
        made.append(command)
        return "vegaEmbed = '→'".encode()

    monkeypatch.setattr(subprocess, "check_output", bundle)
    return made


def test_a_second_review_takes_the_script_from_the_cache(bundles, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    assert [vega.script(), vega.script()] == ["vegaEmbed = '→'"] * 2
    assert len(bundles) == 1


def test_without_a_cache_each_review_bundles_it(bundles, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "file" / "cache")
    assert [vega.script(), vega.script()] == ["vegaEmbed = '→'"] * 2
    assert len(bundles) == 2
