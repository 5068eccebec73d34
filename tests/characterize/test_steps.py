"""These tests run the analysis on synthetic curves whose answers are known."""

import math
import random

import pytest

from pace.characterize.steps import find_jump, find_levels, monotone, plateau_end

KIB, MIB = 1 << 10, 1 << 20
SIZES = [quarter << power for power in range(10, 27) for quarter in (4, 5, 6, 7)]
#: Each machine has each cache's capacity, ways and latency, then the latency of memory.
MACHINES = {
    "one cache": ([(32 * KIB, 8, 3)], 60),
    "two caches": ([(128 * KIB, 8, 3), (12 * MIB, 12, 18)], 320),
    "zen 3": ([(32 * KIB, 8, 4), (512 * KIB, 8, 12), (32 * MIB, 16, 46)], 350),
    "zen 5": ([(48 * KIB, 12, 4), (MIB, 16, 14), (32 * MIB, 16, 50)], 480),
    "golden cove": ([(48 * KIB, 12, 5), (1280 * KIB, 10, 15), (24 * MIB, 12, 70)], 380),
    "four caches": ([(32 * KIB, 8, 4), (256 * KIB, 8, 12), (4 * MIB, 16, 36), (48 * MIB, 16, 110)], 330),
}


def least_recently_used(size, capacity, ways):
    """With contiguous pages, an overfull set misses every time."""
    return min(1, max(0, size / capacity - 1) * (ways + 1) * capacity / size)


def thrash_resistant(size, capacity, ways):
    """This is the best that a replacement policy can do, and so gives the gentlest slope."""
    return max(0, 1 - capacity / size)


def scattered_pages(size, capacity, ways):
    """Small pages fall into sets at random, so some overflow early. The first cache is indexed within a page."""
    if capacity <= 128 * KIB:
        return least_recently_used(size, capacity, ways)
    mean = ways * size / capacity
    return 1 - sum(math.exp(-mean) * mean**others / math.factorial(others) for others in range(ways))


def latencies(caches, memory, misses, noise=0.0, seed=0):
    rng, curve = random.Random(seed), {}
    times = [latency for *_, latency in caches] + [memory]
    for size in SIZES:
        time = times[0] + sum(
            misses(size, capacity, ways) * (slower - latency)
            for (capacity, ways, latency), slower in zip(caches, times[1:], strict=True)
        )
        curve[size] = time * (1 + noise * rng.random()) * (3 if rng.random() < noise / 4 else 1)
    return curve


@pytest.mark.parametrize("misses", [least_recently_used, thrash_resistant, scattered_pages])
@pytest.mark.parametrize("name", MACHINES)
def test_levels_and_capacities_are_found_in_noise(name, misses):
    caches, memory = MACHINES[name]
    for seed in range(5):
        levels = find_levels(latencies(caches, memory, misses, noise=0.03 * seed, seed=seed))
        assert len(levels) == len(caches) + 1
        for level, (capacity, _, latency) in zip(levels, caches, strict=False):
            assert 0.5 <= level.last / capacity <= 1.1
            assert level.time == pytest.approx(latency, rel=0.3)


@pytest.mark.parametrize("name", MACHINES)
def test_sharp_steps_are_exact_in_any_unit(name):
    caches, memory = MACHINES[name]
    for unit in (1e-3, 1, 1e3):
        curve = {size: unit * time for size, time in latencies(caches, memory, least_recently_used).items()}
        assert [level.last for level in find_levels(curve)[:-1]] == [capacity for capacity, *_ in caches]


@pytest.mark.parametrize("left", [5 * MIB // 2, 3 * MIB, 4 * MIB])
def test_a_crowded_last_cache_does_not_inflate_the_one_before(left):
    caches = [(48 * KIB, 12, 4), (MIB, 16, 14), (left, 16, 50)]
    assert 0.5 <= find_levels(latencies(caches, 600, thrash_resistant))[1].last / MIB <= 1.1


def test_a_flat_curve_has_one_level_and_no_jump():
    for seed in range(20):
        rng = random.Random(seed)
        curve = {size: 1 + 0.2 * rng.random() for size in SIZES[:: 1 + seed // 2]}
        assert len(find_levels(curve)) == 1
        assert find_jump(curve) == []


def test_a_slope_is_not_a_jump():
    assert find_jump({x: 1.1**x for x in range(1, 41)}) == []


def test_a_gradual_jump_is_placed_where_it_starts():
    curve = {lines: 4 + 10 * max(0, 1 - (12 / lines) ** 4) for lines in range(1, 41)}
    assert find_jump(curve)[0].last == 12


def test_a_fall_is_a_jump_too():
    before, after = find_jump({8: 4.1, 16: 4.3, 32: 4.0, 64: 4.2, 128: 1.3, 256: 1.35, 512: 1.3})
    assert (before.last, after.first) == (64, 128)


def test_monotone_ignores_a_dip():
    assert list(monotone({1: 1, 2: 4, 3: 4, 4: 4, 5: 2, 6: 9}).values()) == [1, 4, 4, 4, 4, 9]


def test_a_plateau_has_no_end_if_the_level_is_never_met():
    assert plateau_end({1: 15, 2: 16, 4: 90}, 15, 100) == 2
    assert plateau_end({1: 80, 2: 90, 4: 95}, 15, 100) is None
