"""The manual is true: its commands run, its links lead somewhere, and its references are current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import appalens

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for pattern in ("*.md", "datasets/README.md", "docs/*.md", "analytics/appalens/skills/*/SKILL.md")
    for path in sorted(ROOT.glob(pattern))
}
generate = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "generate.py")))
COMMANDS = dict(generate.commands())

# Of the lines in sh blocks, these set up a checkout, which CI does for itself. All others must call appalens.
SET_UP = ("make", "pip", "git", "source")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def command_lines(text):
    """The words of each command with its exit status, which is 0 unless the line ends in `# exits 1`."""
    lines = "".join(blocks(text, "sh")).replace("\\\n", "").splitlines()
    return [
        (words, 1 if line.endswith("# exits 1") else 0)
        for line in lines
        if (words := shlex.split(line, comments=True)) and words[0] not in SET_UP
    ]


def serves(words):
    """Whether a command would listen on a port until Ctrl-C. Their own tests run those on a free port."""
    return words[1] == "record" or (words[1] == "notebook" and "--no-launch" not in words)


@pytest.fixture
def run(cli, demo_lens, tmp_path, monkeypatch):
    """Runs a command line in a copy of the demo's folder, and checks its exit status."""
    monkeypatch.chdir(shutil.copytree(demo_lens.path.parent, tmp_path / "demo"))
    monkeypatch.delenv("APPALENS_DB")

    def run(words, status=0):
        assert words[0] == "appalens", f"{shlex.join(words)} belongs in a text block"
        if words[1] == "demo":
            shutil.copytree(demo_lens.path.parent, "appalens-demo", dirs_exist_ok=True)  # saves the loading
        done = cli(*words[1:], *["--help"] * serves(words), input="n\n")  # the answer if `forget` asks
        assert done.exit_code == status, f"{shlex.join(words)}\n{done.output}"
        assert done.output.strip()

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_a_method_and_an_example_that_works(name, run):
    assert callable(getattr(appalens.Lens, name.replace(" ", "_")))
    examples = generate.examples(COMMANDS[name])
    assert examples
    for example in examples:
        assert example.startswith(f"appalens {name}")
        run(shlex.split(example))


# commands.md holds only the examples above, and test_tutorial.py walks the tutorial.
RUN_ELSEWHERE = ("docs/commands.md", "docs/tutorial.md")


@pytest.mark.parametrize("page", [p for p in PAGES if command_lines(PAGES[p]) and p not in RUN_ELSEWHERE])
def test_the_commands_of_a_page_work(page, run, monkeypatch):
    if page.endswith("SKILL.md"):
        monkeypatch.chdir("coding")
    for words, status in command_lines(PAGES[page]):
        run(words, status)


def test_the_python_page_runs(run, demo_lens):
    shutil.copytree(demo_lens.path.parent, "appalens-demo")
    code = "".join(blocks(PAGES["docs/python.md"], "python"))
    assert "appalens.demo()" in code
    exec(code, {})


def test_the_skill_has_the_format_of_agent_skills_and_leaves_decisions_to_a_person(run):
    run(["appalens", "skill", "-o", "skills"])
    [copy] = Path("skills").glob("*/SKILL.md")
    nothing, head, body = copy.read_text(encoding="utf-8").split("---\n", 2)
    fields = yaml.safe_load(head)
    assert (nothing, fields["name"]) == ("", copy.parent.name)
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", fields["name"])
    assert 0 < len(fields["description"]) <= 1024
    assert {words[1] for words, _ in command_lines(body)}.isdisjoint({"decide", "forget"})


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", PAGES[page])
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = ((ROOT / page).parent / file) if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [
        page for page in PAGES if page.startswith("docs/") and f"]({page})" not in PAGES["README.md"]
    ] == []


def test_the_references_are_current(demo_lens):
    stale = [name for name, text in generate.pages(demo_lens).items() if PAGES[f"docs/{name}"] != text]
    assert not stale, "run `make docs`"


def test_every_public_view_and_column_has_a_comment(demo_lens):
    columns = generate.view_columns(demo_lens)
    assert {"checks", "spans", "acp_turns", "awp_runs"} <= {view for view, *_ in columns}
    assert [(view, name) for view, about, name, _, comment in columns if not (about and comment)] == []


@pytest.mark.parametrize("group", ["", "policy"])
def test_help_lists_each_command_under_a_task_with_its_whole_summary(cli, group):
    listing = " ".join(cli(*group.split(), "--help").stdout.split())
    assert "Commands:" not in listing
    for name, command in COMMANDS.items():
        if name.rpartition(" ")[0] == group:
            summary = " ".join(command.help.split()).partition(". ")[0]
            assert f"{name.split()[-1]} {summary}." in listing
