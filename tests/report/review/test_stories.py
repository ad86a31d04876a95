"""An example conversation, told as the calls that matter."""

import re
from html import unescape

from conversations import Story


def stories(review):
    """The steps of each example on the page, as text without their times."""
    told = {}
    for name, steps in re.findall(
        r'class="example"><summary>(.*?)</summary>(.*?)</ol>', review.to_html(), re.S
    ):
        items = re.findall(r"</time>(.*?)</li>", steps, re.S)
        told[words(name)] = [words(item) for item in items]
    return told


def words(markup):
    return " ".join(unescape(re.sub("<[^>]*>", "", markup)).replace("mcp/t/", "").split())


def test_a_story_has_the_read_the_block_the_remedy_and_the_retry(tmp_path):
    traffic = Story().tell("a", "ls +web ls ^post:attention ls !post:trust_floor !post:trust_floor ls")
    traffic.tell("a", "!post:trust_floor ls")
    stuck = "post denied (blocked: needs trusted data; never allowed later)"
    assert stories(traffic.store(tmp_path).review())["a"] == [
        "made it untrusted or private web allowed",
        "blocked post denied (blocked: needs approval; offers: 1)",
        "remedy post executed",
        "retry post allowed",
        f"blocked {stuck}",
        f"retry {stuck}, 2 times",
    ]


def test_a_long_story_keeps_its_beginning_and_its_end(tmp_path):
    traffic = Story().tell("a", "!post:prior post " * 40 + "!post:cap")
    steps = stories(traffic.store(tmp_path).review())["a"]
    assert len(steps) == 12
    assert "needs an earlier step" in steps[0]
    assert "needs a smaller audience; never allowed later" in steps[-1]


def test_what_an_agent_wrote_is_no_part_of_a_story(tmp_path):
    traffic = Story().tell("a", "!post:prior").report("a", "r1", "my private words")
    assert stories(traffic.store(tmp_path).review())["a"] == [
        "blocked post denied (blocked: needs an earlier step; never allowed later)"
    ]
