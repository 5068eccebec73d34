"""These tests check the models of MPI, on small programs and on those of the benchmarks."""

from pathlib import Path

import pytest

from pace.aap.traffic.mpi.objects import balanced
from pace.aap.traffic.predict import Predictor
from pace.cluster.trace import Kind
from pace.cluster.workload import Collective
from tests.aap.traffic.support import (
    assert_consistent,
    assert_exact,
    cases,
    database,
    matrix,
    needs_mpi,
    predictor,
    ring,
)

pytestmark = needs_mpi
PROGRAMS = Path(__file__).parents[3] / "benchmarks" / "mpi" / "programs"
#: These are the bytes and the messages on 7 ranks. Open MPI's monitoring gave them, but for the persistent sends of
#: halo_3d, which it does not count.
TOTALS = {
    "butterfly": (41287680, 360),
    "halo_2d": (15360000, 1200),
    "halo_3d": (7 * 60 * 6 * 48 * 48 * 8, 7 * 60 * 6),
    "heat_1d": (39321600, 1200),
    "pipeline": (32400000, 900),
    "product": (16800000, 210),
    "ring": (18816000, 588),
    "transpose": (0, 0),
    "tree": (24000000, 240),
    "wavefront": (23040000, 960),
}
#: Each of these leaves a number in `n`, which is 6 on all of 3 ranks.
CARRIED = {
    "allreduce": "n = rank + 1; MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, WORLD);",
    "allgather": "int all[3]; n = 3 * rank; MPI_Allgather(&n, 1, MPI_INT, all, 1, MPI_INT, WORLD); n = all[2];",
    "scan": "int two = 2; MPI_Scan(&two, &n, 1, MPI_INT, MPI_SUM, WORLD); n += 4 - 2 * rank;",
    "scatterv": """int all[] = {0, 6, 7, 8}, ones[] = {1, 1, 1}, at[] = {3, 2, 1};
        MPI_Scatterv(all, ones, at, MPI_INT, &n, 1, MPI_INT, 1, WORLD); n -= 2 - rank;""",
    "alltoall": """int a[] = {rank, rank + 1, rank + 2}, b[3];
        MPI_Alltoall(a, 1, MPI_INT, b, 1, MPI_INT, WORLD); n = b[2] - rank + 4;""",
    "zero": "static int zero; MPI_Allreduce(&zero, &n, 1, MPI_INT, MPI_MAX, WORLD); n += 6;",
    "packed": """int at = 0; n = rank ? 0 : 6; MPI_Pack(&n, 1, MPI_INT, out, 9, &at, WORLD);
        MPI_Bcast(out, at, MPI_PACKED, 0, WORLD); at = 0; MPI_Unpack(out, 9, &at, &n, 1, MPI_INT, WORLD);""",
    "types": """MPI_Datatype parts[] = {0, MPI_CHAR}, both; int lengths[] = {1, 2}; MPI_Aint at[] = {0, 8};
        MPI_Type_vector(2, 2, 5, MPI_CHAR, parts); MPI_Type_create_struct(2, lengths, at, parts, &both);
        MPI_Type_size(both, &n);""",
    "struct": """struct p { double x; int n; } p = {0, rank ? 0 : 6}; MPI_Datatype t;
        MPI_Aint at[] = {__builtin_offsetof(struct p, x), __builtin_offsetof(struct p, n)};
        MPI_Type_create_struct(2, (int[]){1, 1}, at, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &t);
        MPI_Bcast(&p, 1, t, 0, WORLD); n = p.n;""",
    "separate variables": """int m = 2 - rank; MPI_Aint at[2]; MPI_Datatype t; n = 4 - rank;
        MPI_Get_address(&m, at); MPI_Get_address(&n, at + 1); at[1] = MPI_Aint_diff(at[1], at[0]); at[0] = 0;
        MPI_Type_create_hindexed_block(2, 1, at, MPI_INT, &t); MPI_Bcast(&m, 1, t, 0, WORLD); n += m;""",
    "beside a column": """struct { int a[99][9], n; } g; MPI_Datatype t; g.n = 6;
        MPI_Type_vector(99, 1, 9, MPI_INT, &t); MPI_Bcast(&g.a[0][8], 1, t, 0, WORLD); n = g.n;""",
    "subarray": """int a[3][4] = {{0}, {0, 0, 2}, {0, 0, 0, 4}}, b[4]; MPI_Datatype t;
        MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 2}, (int[]){1, 2}, MPI_ORDER_C, MPI_INT, &t);
        MPI_Allgather(a, 1, t, b, 4, MPI_INT, MPI_COMM_SELF); n = b[0] + b[1] + b[3];""",
    "padded extent": """MPI_Aint lower, extent; MPI_Datatype t; MPI_Type_create_hvector(3, 1, 10, MPI_INT, &t);
        MPI_Type_get_extent(t, &lower, &extent); n = extent / 4;""",
    "group of its own": """MPI_Group all, even, odd; MPI_Comm some; MPI_Comm_group(WORLD, &all);
        MPI_Group_range_incl(all, 1, (int[][3]){{0, 2, 2}}, &even); MPI_Group_difference(all, even, &odd);
        MPI_Comm_create_group(WORLD, rank % 2 ? odd : even, 0, &some); MPI_Comm_size(some, &n); n += 4 + rank % 2;""",
    "neighbours and files": """MPI_Comm line; MPI_File file; MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
        MPI_Neighbor_alltoall(out, 2, MPI_INT, in, 2, MPI_INT, line);
        MPI_File_open(line, "a", MPI_MODE_RDONLY, MPI_INFO_NULL, &file); MPI_Initialized(&n); n += 5;""",
    "group": """MPI_Group all, some; MPI_Comm two; int chosen[] = {2, 0}; MPI_Comm_group(WORLD, &all);
        MPI_Group_incl(all, 2, chosen, &some); MPI_Comm_create(WORLD, some, &two); n = 6;
        if (two != MPI_COMM_NULL) { MPI_Comm_rank(two, &n); n += rank ? 6 : 5; }""",
}


def benchmark(folder, name):
    return Predictor(database(folder, PROGRAMS / f"{name}.c"))


@pytest.mark.parametrize("name", TOTALS)
def test_regular_programs_are_exact(tmp_path, name):
    prediction = benchmark(tmp_path, name).predict(7)
    assert (prediction.workload.bytes.sum(), prediction.workload.messages.sum()) == TOTALS[name]
    assert not prediction.estimated.sum() and not any(prediction.estimated_work) and not prediction.reasons
    assert_consistent(prediction)


def test_a_master_deals_by_virtual_time(tmp_path):
    prediction = benchmark(tmp_path, "farm").predict(5)
    assert prediction.workload.messages.toarray()[0].tolist() == [0, 51, 51, 51, 51]
    assert prediction.estimated.toarray().tolist() == matrix(5, lambda one, other: 0 in (one, other))
    assert (prediction.workload.trace.transfers["kind"] == Kind.ANY_RECEIVE).sum() == 200
    assert_consistent(prediction)


def test_collectives_are_counted_apart(tmp_path):
    workload = benchmark(tmp_path, "transpose").predict(4, ["1000000", "39"]).workload
    assert workload.collectives == (Collective("MPI_Alltoall", 8000000, 640000000), Collective("MPI_Reduce", 4, 32))


@pytest.fixture(scope="module")
def carried(tmp_path_factory):
    return cases(tmp_path_factory.mktemp("carried"), {name: f"int n; {one} shift(n);" for name, one in CARRIED.items()})


@pytest.mark.parametrize("case", CARRIED)
def test_known_values_travel(carried, case):
    assert_exact(carried(case), ring(3, 6))


def test_a_message_of_unknown_length_fills_part_of_its_buffer(tmp_path):
    body = "double a[400]; MPI_Sendrecv_replace(a, getpid() % 400, MPI_DOUBLE, right, 0, left, 0, WORLD, 0);"
    assert predictor(tmp_path, body).predict(3).workload.bytes.toarray().tolist() == ring(3, 800)


def test_a_probe_learns_a_known_size(tmp_path):
    body = """MPI_Request r; MPI_Status s; int n; MPI_Isend(out, 5, MPI_INT, left, 9, WORLD, &r);
    MPI_Probe(right, MPI_ANY_TAG, WORLD, &s); MPI_Get_count(&s, MPI_SHORT, &n);
    MPI_Recv(in, n, MPI_SHORT, s.MPI_SOURCE, s.MPI_TAG, WORLD, &s); MPI_Wait(&r, &s); shift(n);"""
    assert_exact(predictor(tmp_path, body).predict(3), ring(3, 10, 20))


def test_sends_to_wildcard_receives_stay_exact(tmp_path):
    body = """MPI_Request r[3]; int at;
    for (int i = 0; !rank && i < 3; i++) MPI_Irecv(in + 9 * i, 9, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &r[i]);
    MPI_Send(out, rank, MPI_BYTE, 0, 0, WORLD); MPI_Send(out, 1, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
    for (int i = 0; !rank && i < 3; i++) MPI_Waitany(3, r, &at, MPI_STATUS_IGNORE);"""
    prediction = predictor(tmp_path, body).predict(3)
    assert_exact(prediction, matrix(3, lambda one, other: one * (other == 0)))
    assert prediction.workload.messages.sum() == 3


def test_grids_are_those_of_open_mpi():
    assert [balanced(*given) for given in ((72, 0, 0), (12, 0, 0, 0), (12, 0, 2, 0))] == [
        [[12, 6]],
        [[3, 2, 2]],
        [[3, 2, 2]],
    ]
