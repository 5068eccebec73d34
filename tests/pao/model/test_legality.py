"""These tests compare the checker with an enumeration of instances that knows nothing of isl."""

import random
from itertools import combinations, product

import pytest

from pace.ir.expr import reads, writes
from pace.ir.poly import at_most, holds
from pace.pao.model.legality import find_violation, is_complete
from pace.pao.model.schedule import map_leaves, paths
from pace.pao.transforms import apply
from pace.plan.parse import parse_directives
from pace.support.records import replace
from tests.optimizing import SCALE, model_of, tree_of

SIZE = 7
#: This range holds every counter's values after the skews and shifts below.
COUNTER_VALUES = range(-12, 20)


def instances_in_order(model, tree):
    """Lists the statement instances in the schedule's order, each with the elements that it reads and writes."""
    timed = []
    for leaf, path in paths(tree):
        places = [block.index(node) for block, node in zip([tree, *(o.body for o in path)], [*path, leaf], strict=True)]
        for point in product(COUNTER_VALUES, repeat=len(path)):
            at = dict.fromkeys(model.parameters, SIZE) | {o.counter: v for o, v in zip(path, point, strict=True)}
            if holds(leaf.domain, at):
                touched = [
                    {(e.array, *(s.evaluate(at) for s in e.subscripts)) for e in found(leaf.body)}
                    for found in (reads, writes)
                ]
                time = [part for pair in zip(places, [*point, 0], strict=True) for part in pair]
                timed.append((time, (leaf.statement.name, *(v.evaluate(at) for v in leaf.instance)), *touched))
    return [entry[1:] for entry in sorted(timed, key=lambda entry: entry[0])]


def keeps_every_conflict_in_order(model, tree):
    position = {name: at for at, (name, *_) in enumerate(instances_in_order(model, tree))}
    pairs = combinations(instances_in_order(model, model.source), 2)
    return all(
        position[first] < position[second]
        for (first, read, written), (second, later_read, later_written) in pairs
        if written & (later_read | later_written) or read & later_written
    )


def random_case(draw):
    def element(arrays):
        return f"{draw.choice(arrays)}[i + {draw.randrange(3)}][j + {draw.randrange(3)}]"

    body = f"{element('a')} = {element('abc')} * 2; {element('b')} = {element('abc')} * 3;"
    moves = [
        "interchange S1: j, i",
        f"skew S1 S2: j={draw.choice([-1, 1])}*i; interchange S1: j, i",
        f"shift {draw.choice(['S1', 'S2'])}: {draw.choice('ij')}={draw.choice([-2, -1, 1, 2])}",
        f"distribute {draw.choice(['S1 | S2', 'S2 | S1'])}: {draw.choice('ij')}",
    ]
    return f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {{ {body} }}", draw.choice(moves)


def test_it_finds_a_violation_exactly_when_two_conflicting_instances_change_places():
    draw, legal_cases = random.Random(5), []
    for nest, directives in (random_case(draw) for _ in range(60)):
        model, tree = model_of(nest), tree_of(nest, directives)
        legal_cases.append(keeps_every_conflict_in_order(model, tree))
        assert (not find_violation(model, tree)) == legal_cases[-1], (nest, directives)
        assert is_complete(model, tree)
    assert 10 < sum(legal_cases) < 50


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("a[i + 1][j] = a[i][j + 1] * 2;", "flow"),
        ("a[i][j + 1] = a[i + 1][j] * 2;", "anti"),
        ("x[i + j] = b[i][j];", "output"),
    ],
)
def test_each_kind_of_dependence_is_named(body, kind):
    nest = f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {body}"
    assert f"the {kind} dependence" in find_violation(model_of(nest), tree_of(nest, "interchange S1: j, i"))


def test_a_subscript_that_depends_on_data_may_be_any_element():
    nest = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][(unsigned char)b[i][j] & 15] += c[i][j];"
    assert "dependence on a" in find_violation(model_of(nest), tree_of(nest, "parallel S1: j"))
    assert not find_violation(model_of(nest), tree_of(nest, "parallel S1: i"))


def test_lanes_are_checked_for_the_order_that_jamming_gives():
    """In order, S2 reads what S1 wrote one iteration before. As vectors, that holds only if S1 comes first."""
    writer, reader = "a[i][j + 1] = c[i][j] * 2;", "b[i][j] = a[i][j] * 3;"
    for body, legal in ((writer + reader, True), (reader + writer, False)):
        nest = f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {{ {body} }}"
        assert (not find_violation(model_of(nest), tree_of(nest, "vectorize S1: j"))) == legal


def test_a_schedule_that_loses_or_repeats_an_instance_is_not_complete():
    model, tree = model_of(SCALE), tree_of(SCALE, "tile S1: i=4")
    assert is_complete(model, tree)
    assert not is_complete(model, map_leaves(tree, lambda leaf: [leaf.restrict(at_most(1, leaf.counters[1]))]))
    assert not is_complete(model, map_leaves(tree, lambda leaf: [leaf, replace(leaf)]))
    assert not is_complete(model, ())


def test_a_verdict_does_not_depend_on_the_schedules_that_were_checked_before():
    """The model remembers isl's answers for leaves that are alike, and must tell those that are not."""
    nest = "for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = a[i - 1][j + 1];"
    model = model_of(nest)
    verdicts = {
        "tile S1: i=4": True,
        "tile S1: j=4": True,
        "tile S1: i=4, j=4": False,
        "interchange S1: j, i": False,
        "vectorize S1: j": True,
        "unroll S1: i=2": False,
    }
    for directives, legal in [*verdicts.items(), *reversed(verdicts.items())]:
        tree = apply(model.source, parse_directives(directives, "test"))
        assert (not find_violation(model, tree)) == legal, directives
