"""The manuals of plans and queries name everything that there is, and their examples work."""

import re
from pathlib import Path

import pytest

from pace import api
from pace.compiler.file import optimize
from pace.pao.transforms import TRANSFORMS
from pace.plan.parse import parse_directives
from pace.plan.settings import SETTINGS, NestSettings
from pace.report.nests.sentences import PHRASES, steps
from tests.optimizing import job_for

PLANS, QUERIES = ((Path(__file__).parents[2] / "docs" / name).read_text() for name in ("plans.md", "query.md"))


def examples(manual, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_each_directive_has_a_row_and_plain_words():
    table = PLANS[PLANS.index("| directive |") :].split("\n\n")[0]
    rows = [row.replace("\\|", "|") for row in re.findall(r"^\| `(.*?)` \|", table, re.MULTILINE)]
    directives = parse_directives("\n".join(rows), "plans.md")
    assert {directive.verb for directive in directives} == set(TRANSFORMS) == set(PHRASES)
    for directive in directives:
        (sentence,) = steps(NestSettings(directives=(directive,)))
        assert all(name in sentence for name in directive.statements)


@pytest.mark.parametrize("name", SETTINGS)
def test_each_setting_has_a_row(name):
    assert f"| `{name}` | {', '.join(f'`{value}`' for value in SETTINGS[name])} |" in PLANS


def test_the_example_plan_is_followed_whole():
    (source,), (plan,) = examples(PLANS, "c"), examples(PLANS, "plan")
    result = optimize(job_for(source, plan, source="solver.c"))
    assert not result.warnings
    assert result.plan.endswith(plan.removeprefix("pace-plan 1\n"))


def test_the_example_queries_and_script(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("solver.c").write_text(examples(PLANS, "c")[0])
    answers = api.Source("solver.c", ["-O3"]).query("".join(examples(QUERIES, "query")))
    assert [answer["legal"] for answer in answers if answer["query"] == "legal"] == [True, False]
    exec(examples(QUERIES, "python")[0], {})
    assert "'i': " in capsys.readouterr().out
    for member in (name for name in vars(api.Source) if not name.startswith("_")):
        assert f"`{member}" in QUERIES
