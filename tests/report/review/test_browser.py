"""The HTML review in a real browser with no network."""

import os
import re
import shutil
from importlib.resources import files

import pytest
from playwright.sync_api import expect, sync_playwright
from reviews import SAMPLE_MESSAGE, SHOWN_MESSAGE, SHOWN_TOOL, hostile_store
from telemetry import Traffic

import appalens


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("APPALENS_REQUIRE_BROWSER") else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, checks that each chart is drawn, and at the end that nothing was logged or fetched."""
    events, contexts = [], []

    def visit(markup, unfold=".fold, .evidence", **options):
        path = tmp_path / "review.html"
        path.write_text(markup, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request))
        page.goto(path.as_uri())
        frame = page.frames[-1]
        frame.wait_for_selector("body[data-drawn]", state="attached", timeout=120_000)
        marks = frame.locator(".chart").evaluate_all(
            "charts => charts.map(chart => chart.querySelectorAll('.role-mark :is(path, line)').length)"
        )
        assert marks and all(marks)
        frame.locator(unfold).evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return frame

    yield visit
    for context in contexts:
        context.close()
    assert events == []


@pytest.fixture(scope="module")
def demo(demo_lens):
    return demo_lens.review()


def test_the_demo_draws_every_chart_with_tooltips(visit, demo):
    page = visit(demo.to_html())
    assert page.locator(".chart").count() >= 20
    page.locator(".chart .mark-rect path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("mcp/ledger/get_balances")


def test_a_dark_phone_and_paper(visit, demo):
    page = visit(demo.to_html(), viewport={"width": 360, "height": 740}, color_scheme="dark")
    label = page.locator(".chart .role-axis-label text").first
    expect(label).to_have_css("fill", "rgb(228, 233, 239)")
    page.page.emulate_media(media="print")
    expect(label).to_have_css("fill", "rgb(28, 33, 40)")


def test_in_a_notebooks_frame(visit, demo):
    frame = visit(demo._repr_html_(), unfold="nothing")
    expect(frame.locator("#latency .lead")).to_be_hidden()
    frame.locator("#latency > summary").click()
    expect(frame.locator("#latency .chart svg").first).to_be_visible()


def test_unopened_it_fills_at_most_four_screens(visit, demo, demo_lens, monkeypatch):
    monkeypatch.chdir(demo_lens.path.parent / "coding")  # or each command would hold the test's long paths
    for review in (demo, appalens.open("appalens.duckdb").review()):
        page = visit(review.to_html(), unfold="nothing", viewport={"width": 1280, "height": 800})
        assert page.evaluate("document.documentElement.scrollHeight") <= 4 * 800
        assert page.locator("[data-copy]:visible").count() <= 6


def test_intervals_sort_by_their_lower_ends(visit, demo):
    figure = visit(demo.to_html()).locator("#comparison figure").first
    figure.locator("summary").click()
    figure.locator(".sort", has_text="interval").click()
    cells = figure.locator("td[data-label=interval]").all_inner_texts()
    lows = [float(cell.split()[0]) for cell in cells if " to " in cell]
    assert len(lows) > 4 and lows == sorted(lows, reverse=True)


def test_hostile_text_is_shown_as_text(visit, tmp_path):
    page = visit(hostile_store(tmp_path).review().to_html())
    assert SHOWN_TOOL in page.locator(".finding h3").first.inner_text()
    assert SHOWN_MESSAGE in page.locator("#reports").inner_text()
    by_tool = page.locator("#denials .chart").nth(1)
    for name in ("<img src=x onerror=alert(1)>", "constructor", "__proto__", "toString"):
        assert name in by_tool.text_content()
    by_tool.locator(".mark-rect path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("<img src=x")
    assert page.locator("img, i, u").count() == 0


def test_the_samples_hostile_message_is_shown_as_text(visit, sample_lens, samples):
    review = sample_lens.review(policy_files=[samples / "appa" / f"{n}.toml" for n in ("before", "after")])
    assert SAMPLE_MESSAGE in visit(review.to_html()).locator("#reports").inner_text()


def test_one_check(visit, load):
    page = visit(load(*Traffic().check("a", "Read").documents()).review().to_html())
    assert "A quiet period" in page.locator(".summary").inner_text()


def test_only_metrics(visit, lens):
    page = visit(lens.review(str(files("appalens.datasets") / "telemetry/metrics.jsonl.zst")).to_html())
    assert "estimated from buckets" in page.locator(".headlines").inner_text()


def test_an_example_opens_in_place(visit, demo):
    page = visit(demo.to_html())
    example = (
        page.locator(".finding", has_text="get stuck on mcp/ledger/post_entry").locator(".example").first
    )
    expect(example.locator(".steps")).to_be_hidden()
    example.locator("summary").click()
    expect(example.locator(".lowering").last).to_contain_text("mcp/inbox/read_message")
    expect(example.locator(".block")).to_contain_text("needs trusted data")
    assert len(demo.to_html().encode()) < 3_000_000


def test_opened_tables_fit_their_cards_or_say_that_they_scroll(visit, demo):
    page = visit(demo.to_html(), viewport={"width": 1280, "height": 900})
    page.evaluate("document.querySelectorAll('.behind').forEach(details => details.open = true)")
    too_wide = "[...document.querySelectorAll('.scroll')].filter(s => s.scrollWidth > s.clientWidth + 1)"
    page.wait_for_function(f"() => {too_wide}.length == 0")
    page.page.set_viewport_size({"width": 500, "height": 900})
    expect(page.locator("#denials .wider").first).to_be_visible()


def test_a_table_sorts_by_value_and_not_by_text(visit, load):
    traffic = Traffic()
    for tool, checks in (("b", 9), ("a", 1100), ("C", 80)):
        for _ in range(checks):
            traffic.check("c", tool)
        traffic.block("c", tool)
    page = visit(load(*traffic.documents()).review().to_html())
    figure = page.locator("#denials figure", has_text="By tool").first
    figure.locator("summary").click()
    for heading, tools in (("checks", "aCb"), ("checks", "bCa"), ("tool", "abC")):
        figure.locator(".sort", has_text=re.compile(f"^{heading}$")).click()
        expect(figure.locator("td:first-child")).to_have_text(list(tools))


def test_paper_has_the_further_findings_and_the_tables_behind_charts(visit, demo):
    page = visit(demo.to_html(), unfold="nothing")
    page.page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for hidden_on_screen in (".brief details p", ".behind table"):
        assert all(each.is_visible() for each in page.locator(hidden_on_screen).all())
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open]").count() == 0


LEFT_EDGE = """(element, text) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(text));
    const range = new Range(), start = walker.currentNode.data.indexOf(text);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + text.length);
    return range.getBoundingClientRect().left;
}"""


def test_right_to_left_text_stays_in_its_place(visit, load):
    tool, message = "שליחה", "נחסם post_message שוב"
    traffic = Traffic().block("a", tool).report("a", "r1", message)
    for number in range(60):
        traffic.check(f"c{number}", "Read").block(f"c{number}", f"tool{number % 6}")
    page = visit(load(*traffic.documents()).review().to_html())
    line = page.locator(".brief .what", has_text=tool).first
    assert line.evaluate(LEFT_EDGE, tool) < line.evaluate(LEFT_EDGE, "1 of")
    report = page.locator("#reports td", has_text="post_message")
    assert report.evaluate(LEFT_EDGE, "נחסם") > report.evaluate(LEFT_EDGE, "post_message")


def test_a_saved_chart_draws_offline_and_keeps_text_as_text(browser, load, tmp_path):
    name = "</script><img src=x>"
    lens = load(*Traffic().block("a", name).documents())
    (lens.denials("tool").chart() | lens.latency("tool").chart()).save(tmp_path / "chart.html")
    page = browser.new_context(offline=True).new_page()
    page.goto((tmp_path / "chart.html").as_uri())
    expect(page.locator("#vis :is(canvas, svg.marks)")).to_be_visible(timeout=60_000)
    assert page.locator("img").count() == 0
