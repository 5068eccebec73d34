"""Every kind of reason is used, has a text, and survives JSON."""

import json
import re
from pathlib import Path

import pace
from pace.ir.reasons import KINDS, Construct, Reason, Term, Why
from pace.ir.source import Declined


def test_every_kind_is_used():
    files = (path for path in Path(pace.__file__).parent.rglob("*.py") if path.name != "reasons.py")
    used = {name for path in files for name in re.findall(r"\b(?:Construct|Term|Why)\.\w+", path.read_text())}
    assert [kind for kind in KINDS.values() if str(kind) not in used] == []


def test_every_kind_renders_and_survives_json():
    for kind in KINDS.values():
        reason = kind(*range(700, 700 + kind.template.count("{")))
        assert re.findall(r"70\d", str(reason)) == list(map(str, reason.arguments))
        assert not {"{", "}"} & set(str(reason) + reason.advice)
        assert Reason.from_json(json.loads(json.dumps(reason.to_json()))) == reason


def test_reasons_nest_and_names_stay_text():
    reason = Why.CALLEE_DECLINED("{0}", Why.HEAD_USES(Construct.UNKNOWN_TYPE("{}")))
    assert str(Declined(reason)) == "it calls {0}, which cannot be inlined: the function's head uses the type {}"
    assert Reason.from_json(json.loads(json.dumps(reason.to_json()))) == reason


def test_the_repr_that_plans_digest_is_that_of_the_text():
    assert repr(Construct.UNION()) == "'a union'"


def test_only_the_advice_of_a_term_prevails():
    assert Why.NON_AFFINE_BOUND(Term.MISSED_BOUND()).advice == Term.MISSED_BOUND.advice
    assert Why.NON_AFFINE_BOUND(Term.DATA()).advice == Why.NON_AFFINE_BOUND.advice
    assert Why.CALLEE_DECLINED("f", Why.OLD_STYLE_DEFINITION()).advice == Why.CALLEE_DECLINED.advice
