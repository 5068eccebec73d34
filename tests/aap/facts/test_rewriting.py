"""These tests check the renaming of identifiers in preprocessed text."""

from pace.aap.facts.rewriting import renamed
from pace.toolchain.target import Target


def test_a_tag_keeps_its_name():
    assert renamed("static struct a { int x; } a;", {"a": "b"}, Target()) == "static struct a { int x; } b;"
