import gzip
import json
import tarfile
import zipfile

import pytest
from log_rows import Root, database

from appalens.datasets.claude_code_writer import Session
from appalens.store.arguments import Obstacle, read_arguments
from appalens.store.file import Store

BASH = "host/claude-code/Bash"
COMMANDS = ["cat .env", "git push", "git push"]


def logged(commands):
    root = Root("cc:1")
    for command in commands:
        root.allow(BASH, {"command": command})
    return root


def event_log(folder, commands=COMMANDS):
    folder.mkdir(exist_ok=True)
    (folder / "appa.db").unlink(missing_ok=True)
    return database(folder / "appa.db", logged(commands))


def psql_export(folder, commands=COMMANDS):
    rows = [f"cc:1,{seq},\\x{row.hex()}\n" for seq, row in enumerate(logged(commands).rows)]
    (folder / "events.csv").write_text("root,seq,payload\n" + "".join(rows))
    return folder / "events.csv"


def transcript(folder, commands=COMMANDS):
    session = Session("s1")
    for command in commands:
        session.run(command)
    return session.write(folder)


@pytest.fixture(params=[event_log, psql_export, transcript])
def write(request):
    return request.param


def read(lens):
    """The command of each call, in order, and all that was found."""
    calls = lens.sql(
        "SELECT call FROM (SELECT call, step FROM _logged_checks UNION ALL "
        "SELECT call, position FROM _transcript_calls) ORDER BY step"
    )["call"]
    with Store(lens.path).read() as db:
        arguments = read_arguments(db, calls)
    return [(arguments.of(call) or {}).get("command") for call in calls], arguments


def packed(file, how):
    target = file.with_name(f"{file.name}.{how}")
    if how == "gz":
        target.write_bytes(gzip.compress(file.read_bytes()))
    elif how == "zip":
        with zipfile.ZipFile(target, "w") as archive:
            archive.write(file, f"laptop/{file.name}")
    else:
        with tarfile.open(target, "w:xz") as archive:
            archive.add(file, f"laptop/{file.name}")
    file.unlink()
    return target


@pytest.mark.parametrize("packing", [None, "gz", "tar.xz"])
def test_arguments_are_read_from_the_file_and_never_stored(lens, tmp_path, write, packing):
    file = write(tmp_path)
    lens.ingest(packed(file, packing) if packing else file)
    commands, arguments = read(lens)
    assert (commands, arguments.notes) == (COMMANDS, [])
    assert b"git push" not in lens.path.read_bytes()


def test_an_archive_in_an_archive_is_read_too(lens, tmp_path):
    lens.ingest(packed(packed(event_log(tmp_path), "zip"), "tar.xz"))
    assert read(lens)[0] == COMMANDS


@pytest.mark.parametrize("write", [event_log, transcript])
def test_a_store_with_full_content_needs_no_file(lens, tmp_path, write):
    file = write(tmp_path)
    lens.ingest(file, content="full")
    file.unlink()
    assert read(lens)[0] == COMMANDS


def test_it_says_how_many_calls_came_from_a_file_that_is_gone(lens, tmp_path):
    file = transcript(tmp_path)
    lens.ingest(file)
    file.unlink()
    commands, arguments = read(lens)
    assert commands == [None] * 3
    assert arguments.notes == [
        "Calls whose arguments could not be read: 3 "
        "(3 came from a pipe, an export or a file that is no longer there)."
    ]


@pytest.mark.parametrize("write", [event_log, transcript])
def test_other_arguments_under_the_same_ids_are_not_taken(lens, tmp_path, write):
    lens.ingest(write(tmp_path))
    write(tmp_path, ["cat .foo", "git push", "git push"])
    commands, arguments = read(lens)
    assert commands == [None, "git push", "git push"]
    assert arguments.unread == {Obstacle.FILE_CHANGED: 1}


def test_a_file_that_became_something_else_gives_nothing(lens, tmp_path):
    file = event_log(tmp_path)
    lens.ingest(file)
    file.write_text(json.dumps({"not": "a database"}))
    assert read(lens)[1].unread == {Obstacle.FILE_CHANGED: 3}


@pytest.mark.parametrize("write", [event_log, transcript])
@pytest.mark.parametrize(
    ("options", "commands"),
    [({"redact": r"\.env"}, [None, "git push", "git push"]), ({"redact_fields": "command"}, [None] * 3)],
)
def test_what_the_load_redacted_is_not_read(lens, tmp_path, write, options, commands):
    lens.ingest(write(tmp_path), **options)
    found, arguments = read(lens)
    assert found == commands
    assert arguments.unread == {Obstacle.REDACTED: commands.count(None)}


def test_a_database_that_the_runtime_archived_is_found_under_its_new_name(lens, tmp_path):
    file = event_log(tmp_path / "data")
    lens.ingest(file)
    lens.ingest(file.rename(file.with_name("appa.db.archived-1")))
    assert read(lens)[0] == COMMANDS


def test_another_loaded_copy_of_a_transcript_serves_when_one_is_gone(lens, tmp_path):
    lens.ingest(transcript(tmp_path / "backup"))
    lens.ingest(file := transcript(tmp_path / "projects"))
    file.unlink()
    assert read(lens)[0] == COMMANDS
