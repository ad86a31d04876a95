"""The notebooks run as they ship, on the demo and on stores that lack what the demo has."""

import ast
import html
import json
import re
import shutil
import subprocess
import sys
from importlib.resources import files

import nbformat
import pytest
from nbclient import NotebookClient
from telemetry import Traffic, store_of

import appalens
from appalens.notebooks import open_store

NOTEBOOKS = {
    entry.name: nbformat.reads(entry.read_text(encoding="utf-8"), 4)
    for entry in sorted(files("appalens.notebooks").iterdir(), key=str)
    if entry.name.endswith(".ipynb")
}
each_notebook = pytest.mark.parametrize("name", NOTEBOOKS)
CHART = "application/vnd.vega.v5+json"
NO_OPTION = "mcp/chat/post_message"


class Kernel:
    """One kernel for all notebooks, as a start takes seconds. Each run begins with no variables."""

    def __init__(self, folder):
        self.folder = folder
        self.client = NotebookClient(nbformat.v4.new_notebook(), resources={"metadata": {"path": folder}})

    def run(self, name, store=None):
        """What the notebook displays, with APPALENS_DB set to `store`. Raises if a cell does."""
        return self.run_cells(nbformat.from_dict(NOTEBOOKS[name]).cells, store)

    def run_cells(self, cells, store=None):
        reset = f"%reset -f\n__import__('os').environ['APPALENS_DB'] = {str(store or '')!r}"
        cells = [nbformat.v4.new_code_cell(reset), *cells]
        self.client.nb = nbformat.v4.new_notebook(cells=cells)
        self.client.reset_execution_trackers()
        for index, cell in enumerate(self.client.nb.cells):
            self.client.execute_cell(cell, index)
        outputs = [output for cell in self.client.nb.cells for output in cell.get("outputs", ())]
        assert [output.text for output in outputs if output.output_type == "stream"] == []  # no warnings
        return [output.data for output in outputs]


@pytest.fixture(scope="module")
def kernel(demo_lens, tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("notebooks"))
    shutil.copytree(demo_lens.path.parent, kernel.folder / "appalens-demo")
    with kernel.client.setup_kernel():
        yield kernel


def text_of(shown):
    return "\n".join(data.get("text/html", data["text/plain"]) for data in shown)


def test_the_installed_jupyterlab_has_a_renderer_for_our_charts():
    scripts = (entry for entry in (files("jupyterlab") / "static").iterdir() if entry.name.endswith(".js"))
    assert any(CHART.encode() in script.read_bytes() for script in scripts)


@each_notebook
def test_a_notebook_is_stored_clean_with_its_settings_first(name):
    nbformat.validate(NOTEBOOKS[name])
    code = [cell for cell in NOTEBOOKS[name].cells if cell.cell_type == "code"]
    assert [cell.id for cell in code if "open_store(" in cell.source] == [code[0].id] == ["settings"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert not any(re.search(r"\b(def|lambda|class) |mcp/|cc:|\.toml", cell.source) for cell in code[1:])
    links = re.findall(r"\]\((.+?)\)", "".join(cell.source for cell in NOTEBOOKS[name].cells))
    assert set(links) <= set(NOTEBOOKS)


@each_notebook
def test_on_the_demo_every_cell_has_an_answer(kernel, name):
    shown = kernel.run(name)
    assert "appalens-demo" in shown[0]["text/plain"]
    assert "Not available" not in text_of(shown)
    assert "<table>" in text_of(shown)
    charts = [data for data in shown if CHART in data]
    assert charts
    assert all("role-mark" in chart["image/svg+xml"] for chart in charts)
    assert "<script" not in json.dumps(shown)
    assert len(json.dumps(shown)) < 1_000_000


@pytest.fixture(scope="module")
def one_check(tmp_path_factory):
    traffic = Traffic()
    traffic.check("c1", "read")
    return store_of(tmp_path_factory.mktemp("one-check"), *traffic.documents())


@pytest.fixture(scope="module")
def no_appa(demo_lens, tmp_path_factory):
    lens = appalens.open(tmp_path_factory.mktemp("no-appa") / "store.duckdb")
    lens.ingest(demo_lens.path.with_name("acp"), demo_lens.path.with_name("awp"))
    return lens


@pytest.fixture(scope="module")
def only_metrics(demo_lens, tmp_path_factory):
    lens = appalens.open(tmp_path_factory.mktemp("only-metrics") / "store.duckdb")
    lens.ingest(demo_lens.path.with_name("telemetry").glob("metrics.*"))
    return lens


@each_notebook
@pytest.mark.parametrize("store", ["one_check", "only_metrics", "no_appa", "sample_lens"])
def test_on_another_store_a_notebook_runs_to_its_end(kernel, name, store, request):
    path = request.getfixturevalue(store).path
    shown = kernel.run(name, path)
    assert str(path) in shown[0]["text/plain"]
    assert "mcp/ledger" not in text_of(shown)  # nothing of the demo's APPA traffic


def test_what_a_store_cannot_answer_is_explained(kernel, one_check):
    assert text_of(kernel.run("4-before-and-after.ipynb", one_check.path)).count("Not available: ") == 2


def test_an_open_notebook_does_not_block_ingest(kernel, one_check, demo_lens, tmp_path):
    store = shutil.copy(one_check.path, tmp_path)
    for name in ("1-maintenance-review.ipynb", "7-your-own-sql.ipynb"):
        kernel.run(name, store)
    command = [sys.executable, "-m", "appalens", "ingest", demo_lens.path.with_name("awp"), "--db", store]
    subprocess.run(command, check=True, capture_output=True)
    assert "suppliers" in text_of(kernel.run("6-awp-runs-and-audit.ipynb", store))


@each_notebook
def test_no_cell_overwrites_a_setting(name):
    def assigned(cell):
        targets = [
            node for node in ast.walk(ast.parse(cell.source)) if isinstance(node, ast.Name | ast.Subscript)
        ]
        return {ast.unparse(node).partition("[")[0] for node in targets if isinstance(node.ctx, ast.Store)}

    settings, *others = (cell for cell in NOTEBOOKS[name].cells if cell.cell_type == "code")
    assert assigned(settings)
    assert not assigned(settings) & set().union(*map(assigned, others))


def test_a_relative_store_starts_where_jupyterlab_was_started(one_check, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APPALENS_STARTED_IN", str(one_check.path.parent))
    assert open_store(one_check.path.name).path == one_check.path
    with pytest.raises(appalens.StoreError, match=re.escape(f"one that starts at {one_check.path.parent}")):
        open_store("other.duckdb")


def test_in_a_fresh_kernel_the_users_own_charts_draw_offline(one_check, tmp_path):
    sources = [
        "import altair as alt, appalens, polars as pl; lens = appalens.open()",
        "rows = lens.sql('SELECT i, i % 7 AS day, (i / 8)::DECIMAL(9, 3) AS cost FROM range(100000) t(i)')",
        "alt.Chart(rows).mark_bar().encode(x='day:O', y='sum(cost)')",
        "rows.group_by('day').agg(pl.col('cost').sum()).plot.bar(x='day', y='cost')",
    ]
    kernel = Kernel(tmp_path)
    with kernel.client.setup_kernel():
        large, small = kernel.run_cells(map(nbformat.v4.new_code_cell, sources), one_check.path)
    assert set(large) == {"image/png", "text/plain"}
    assert small["image/svg+xml"].count('aria-roledescription="bar"') == 7


def test_a_change_starts_from_the_newest_policy_and_its_most_stuck_tool(kernel):
    shown = text_of(kernel.run("4-before-and-after.ipynb"))
    (candidate,) = kernel.folder.glob("candidates/*/*ledger-post-entry*/after.toml")
    assert str(candidate.relative_to(kernel.folder)) in shown
    assert "+[[policy.authority]]" in shown
    assert "mcp/inbox/read_message" in shown  # the source of the flow that opens
    assert "mail cannot move money" in shown

    candidate.write_text(candidate.read_text(encoding="utf-8") + "# my own edit\n", encoding="utf-8")
    assert "+# my own edit" in text_of(kernel.run("4-before-and-after.ipynb"))


def test_charts_of_container_width_and_of_nested_times_are_drawn(kernel):
    sources = [
        "import altair as alt, appalens; lens = appalens.demo()",
        "spans = lens.sql('SELECT *, end_time - start_time AS took FROM spans WHERE events <> [] LIMIT 9')",
        "alt.Chart(spans).mark_point().encode(x='start_time', y='took:Q').properties(width='container')",
        "lens.denials('tool').chart().properties(width='container')",
    ]
    own, ours = kernel.run_cells(map(nbformat.v4.new_code_cell, sources))
    assert own["image/svg+xml"].count('aria-roledescription="point"') == 9
    assert "containerSize" not in json.dumps([own[CHART], ours[CHART]])  # on which JupyterLab freezes


def test_a_cell_waits_until_a_load_lets_go_of_the_store(kernel, one_check, tmp_path):
    store = shutil.copy(one_check.path, tmp_path)
    holder = f"import duckdb, time; db = duckdb.connect({store!r}); print(flush=True); time.sleep(2)"
    sources = [
        "import appalens, logging, subprocess, sys; from appalens.store import file; lens = appalens.open()",
        "file.LOCK_WAIT_S = 0.1; logging.disable()",
        f"load = subprocess.Popen([sys.executable, '-c', {holder!r}], stdout=-1); _ = load.stdout.readline()",
        "lens.denials()['checks'].item()",
        "logging.disable(0)",
    ]
    assert text_of(kernel.run_cells(map(nbformat.v4.new_code_cell, sources), store)) == "1"


def shown_by(kernel, name, store, expression):
    cells = [*nbformat.from_dict(NOTEBOOKS[name]).cells, nbformat.v4.new_code_cell(expression)]
    return ast.literal_eval(kernel.run_cells(cells, store)[-1]["text/plain"])


def test_the_costliest_sessions_are_ranked_by_cost(kernel, no_appa):
    costs = no_appa.sessions()["cost_usd"].drop_nulls().sort(descending=True).head(10).to_list()
    shown = shown_by(kernel, "5-acp-sessions.ipynb", no_appa.path, "costliest['cost_usd'].to_list()")
    assert shown == pytest.approx(costs)


def test_without_a_finding_on_a_workflow_only_one_is_followed(kernel, samples, lens):
    lens.ingest(samples / "awp" / "workflows")
    shares = "lens.runs('spender', **chosen)['token_share'].sum()"
    assert shown_by(kernel, "6-awp-runs-and-audit.ipynb", lens.path, shares) == pytest.approx(1)


def test_with_no_option_the_reason_is_shown_and_nothing_is_judged_before_an_edit(kernel, demo_lens):
    """In the demo, the blocks of this tool get no draft."""
    cells = nbformat.from_dict(NOTEBOOKS["4-before-and-after.ipynb"]).cells
    cells.insert(2, nbformat.v4.new_code_cell(f"policy, tool = 'after', {NO_OPTION!r}"))
    drafts = demo_lens.policy_propose(policy="after", tool=NO_OPTION, top=1)
    assert not drafts["id"].count()

    shown = text_of(kernel.run_cells(cells))
    assert html.escape(drafts["caution"][0][:60]) in shown
    assert "No verdict" in shown and "Passes" not in shown

    [candidate] = kernel.folder.glob("candidates/after/your-own/after.toml")
    candidate.write_text(candidate.read_text(encoding="utf-8") + "# my own edit\n", encoding="utf-8")
    assert "decides every call as before" in text_of(kernel.run_cells(cells))
