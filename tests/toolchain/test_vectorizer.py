import pytest

from pace.toolchain.vectorizer import Vectorizer, parse_findings

VECTORIZED = {"vectorized": 1}


@pytest.mark.parametrize(
    ("message", "facts"),
    [
        ("5: note: loop vectorized", VECTORIZED),
        ("5: optimized: loop vectorized using 32 byte vectors", VECTORIZED | {"vector_bytes": 32}),
        ("5: optimiert: loop vectorized using 32 byte vectors", VECTORIZED | {"vector_bytes": 32}),
        (" optimized: loop vectorized using variable length vectors", VECTORIZED),
        (
            "5: optimized: epilogue loop vectorized using masked 64 byte vectors and unroll factor 8",
            VECTORIZED | {"vector_bytes": 64},
        ),
        ("5: optimized:  loop versioned for vectorization because of possible aliasing", {}),
        ("5: optimized: basic block part vectorized using 16 byte vectors", {}),
        ("5: optimized: Loop nest 1 distributed: split to 0 loops and 1 library calls.", {"library_call": 1}),
        ("5: optimized: Loop 2 distributed: split to 10 loops and 1 library calls.", {"partial_library_call": 1}),
        ("5: optimized: Loop 2 distributed: split to 2 loops and 0 library calls.", {}),
        ("5: optimized: loops interchanged in loop nest", {"interchanged": 1}),
        ("5: optimized: applying unroll and jam with factor 2", {"jam": 2}),
        (
            "5: remark: vectorized loop (vectorization width: 4, interleaved count: 2) [-Rpass=loop-vectorize]",
            VECTORIZED | {"lanes": 4, "interleave": 2},
        ),
        (
            "5: remark: vectorized loop (vectorization width: vscale x 4, interleaved count: 2)",
            VECTORIZED | {"interleave": 2},
        ),
        ("5: remark: interleaved loop (interleaved count: 4)", {"interleave": 4}),
        ("5: remark: Formed a call to llvm.memcpy.p0.p0.i64() intrinsic from load and store", {"library_call": 1}),
    ],
)
def test_messages_of_many_versions_are_read(message, facts):
    assert list(parse_findings(f"<stdin>:7:{message}\n")) == [(7, name, value) for name, value in facts.items()]


@pytest.mark.parametrize("native", [(), ("/bin/false",), ("/no/such/compiler",)])
def test_a_failure_gives_no_answer(native):
    assert Vectorizer("a compiler that fails", native).findings("int x;") is None
