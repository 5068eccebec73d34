"""These tests use plans: nests keep their names, recorded choices replay, and a refusal does not stop a build."""

from benchmarks.tools import pace_command
from pace.compiler.file import optimize
from tests.optimizing import PRODUCT, SCALE, TRIANGLE, WAVE, candidates, function, job_for, planned, section


def names(text):
    return [region.name for region in candidates(text)]


def test_a_nest_keeps_its_name_when_other_things_change():
    (name,) = names(function(WAVE))
    for text in (
        "int unrelated;\n\n" + function(SCALE, "g") + function(WAVE),
        function(f"x[0] = 1;\n{TRIANGLE}\ny[0] = 2;\n{WAVE}\nx[1] = 3;"),
        function(WAVE.replace(" ", "\n  ").replace("0.4", "0.25")),
    ):
        assert names(text)[-1] == name


def test_different_nests_and_copies_have_different_names():
    first, other, twin = names(function(f"{WAVE} x[0] = 1; {SCALE} x[0] = 2; {WAVE}"))
    assert first != other and twin == f"{first}_2"


def test_the_recorded_plan_gives_the_same_text_and_records_itself():
    text = function(SCALE, "g") + function(PRODUCT)
    searched = optimize(job_for(text, eager=True))
    replayed = optimize(job_for(text, searched.plan, eager=True))
    assert searched.remarks[-1].transforms and not replayed.warnings
    assert replayed.text == searched.text
    assert optimize(job_for(text, replayed.plan, eager=True)).plan == replayed.plan


def test_a_nest_that_is_switched_off_stays_off_in_the_recorded_plan():
    result = planned(PRODUCT, "set optimize = off")
    assert (result.text, result.remarks[0].reason) == (None, "the plan says so")
    assert optimize(job_for(function(PRODUCT), result.plan)).text is None


def test_directives_for_a_nest_that_is_gone_get_a_warning_in_their_own_file_only():
    plan = 'pace-plan 1\nset optimize = off\nfile "{}" {{\n  nest f.0 {{ tile S1: i=4 }}\n}}'
    warned, silent = (optimize(job_for(function(WAVE), plan.format(name))).warnings for name in ("test.c", "other.c"))
    assert (warned, silent) == (("test.plan:4:1: warning: test.c has no nest f.0",), ())


def test_an_instruction_set_that_the_target_lacks_is_replaced():
    result = planned(SCALE, "set isa = neon; vectorize S1: j")
    assert "cannot use neon" in result.warnings[0] and "set isa = sse2" in result.plan


def test_an_illegal_directive_is_refused_and_the_printed_plan_gives_the_same_object(project):
    project.write("wave.c", function(WAVE))
    project.write("wish.plan", "pace-plan 1\n" + section(WAVE, "  interchange S1: j, i\n  unroll S1: j=2"))
    flags = ["wave.c", "-O2", "--pace-strict"]
    printed = project.pace("plan", *flags, "--pace-plan=wish.plan", command=[pace_command("pace")])
    assert b"unroll S1: j=2" in printed.stdout and b"interchange" not in printed.stdout
    project.write("printed.plan", printed.stdout)

    native = project.native("-c", *flags[:-1])
    wished = project.pace("-c", *flags, "--pace-plan=wish.plan")
    assert wished.status == 0
    assert wished.stderr.decode() == (
        "wish.plan:3:3: warning: refused 'interchange S1: j, i': it would break the flow dependence on a"
        " from S1 (line 2) to S1 (line 2) with distance (i: 1, j: -1)\n"
    )
    project.remove(wished)
    replayed = project.pace("-c", *flags, "--pace-plan=printed.plan")
    assert not replayed.stderr and replayed.files == wished.files != native.files
