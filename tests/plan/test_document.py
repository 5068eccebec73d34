"""A plan's text survives being read and written, and stays a plan when it is edited."""

import os

import pytest

from pace.plan.document import new_comment, new_setting, parse_document
from pace.plan.errors import PlanError
from pace.plan.parse import parse_plan
from pace.plan.settings import settings_for
from pace.plan.storage import NotAPlan, PlanFile

ODD = """\
# A title, with { and ".

  pace-plan 2 ;set isa=avx2 # why
file "a #;{}\\".c" # before the brace
{ export f; function "f" { apart a,b ; nest f.1 {tile S1: i = 8;vectorize S1:i}}   # after
\t# last
};nest g.2{}
# the end
"""


def test_the_text_comes_back_as_it_was():
    document = parse_document(ODD, "p")
    assert str(document) == str(document.copy()) == ODD
    kinds = "comment heading setting file fact function fact nest directive directive comment nest comment"
    assert [entry.kind for entry in document.walk()][1:] == kinds.split()


def test_any_section_can_take_a_line_with_a_comment():
    document = parse_document(ODD, "p")
    for section in [entry for entry in document.walk() if entry.is_section]:
        section.add([new_comment("new"), new_setting("threads", "3").marked("tune")])
    document.having("file")[0].rename_file("b.c")
    nest_settings = settings_for(parse_plan(str(document), "p"), "b.c", "f", "f.1")
    assert (nest_settings.isa, nest_settings.most_threads, len(nest_settings.directives)) == ("avx2", 3, 2)
    assert all(f"# {text}" in str(document) for text in ("why", "before the brace", "after", "last", "the end"))


def test_an_edited_line_is_no_longer_the_commands():
    line = new_setting("chunk", "4").marked("tune")
    for text, expected in (
        (str(line), True),
        (str(line).replace(" = ", "="), True),
        (str(line).replace("= 4", "= 8"), False),
    ):
        [setting] = parse_document(f"pace-plan 1{text}", "p").having("setting")
        assert (setting.is_from("tune"), setting.is_from("partition")) == (expected, False)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), ("", "latin-1"), *(("\ufeff", f"utf-{n}") for n in ("8", "16-le", "16-be"))]
)
def test_a_file_keeps_its_encoding_line_ends_and_permissions(tmp_path, mark, encoding, newline):
    text, path = f"{mark}# caf\xe9\npace-plan 1\n", tmp_path / "p.plan"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    path.chmod(0o600)
    os.utime(path, (9, 9))
    file = PlanFile(str(path))
    file.write(file.document)
    assert path.stat().st_mtime == 9
    file.document.add([new_setting("isa", "avx2")])
    file.write(file.document)
    assert path.read_bytes() == f"{text}set isa = avx2\n".replace("\n", newline).encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("data", "error"), [(b"int main;", NotAPlan), (b"\x7fELF\0\xff", NotAPlan), (b"pace-plan 3", PlanError)]
)
def test_what_cannot_be_read_is_refused(tmp_path, data, error):
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(error):
        PlanFile(str(tmp_path / "p"))
