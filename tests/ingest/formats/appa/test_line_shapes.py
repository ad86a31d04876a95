import random
import re

from appalens.ingest.formats.appa.line_shapes import ShapeParser

FIELD = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|\{[^}]*\}|\S*)')
AWKWARD = ['"', '"a"', '"b.c"', '"appa.x"', " ", " k=", " m=", "{", "}", "{0}", "\\", "¤0¤", "é", "1", ".5"]


def fields(line):
    return FIELD.findall(line) or None


def test_lines_of_one_shape_are_parsed_once_and_keep_their_own_values():
    parsed = []
    parser = ShapeParser(lambda line: parsed.append(line) or fields(line), list[tuple[str, str]])
    first = parser.parse('tool="mcp/a" gaps={"cap"} s=0.25\n')
    second = parser.parse('tool="host/b" gaps={"prior"} s=13\n')
    assert first == [("tool", '"mcp/a"'), ("gaps", '{"cap"}'), ("s", "0.25")]
    assert second == [("tool", '"host/b"'), ("gaps", '{"prior"}'), ("s", "13")]
    assert len(parsed) == 1


def test_any_line_gives_what_the_function_gives():
    parser, chance = ShapeParser(fields, list[tuple[str, str]]), random.Random(1)
    for _ in range(5000):
        line = "".join(chance.choices(AWKWARD, k=chance.randint(0, 9))) + chance.choice(["\n", "\r\n", ""])
        assert parser.parse(line) == fields(line), line
