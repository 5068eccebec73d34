"""This module holds every constant with which the optimizers judge profit. See docs/cost-model.md.

`pace-characterize` measures none of them. The defaults suit a current out-of-order core, and a machine description
overrides any of them by name in its "costs" object. They choose among legal schedules and among equivalent
instruction sequences, so a poor value costs time but not correctness.

Facts about the instruction set and limits on the effort of a compile are not costs, and stand where they are used.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, get_type_hints

from pace.machine.ranges import Range

# A field's type gives its unit and the range of an override. Within these ranges no formula divides by zero, no
# estimate is negative, and every tile has at least two iterations.
Cycles = Annotated[float, Range(0, 10_000)]
PositiveCycles = Annotated[float, Range(0.001, 10_000)]
PerCycle = Annotated[float, Range(0.1, 64)]
Operations = Annotated[float, Range(0, 100)]
#: A weight is a multiplier without a unit. A ratio is one that is at least 1.
Weight = Annotated[float, Range(0, 100)]
Ratio = Annotated[float, Range(1, 1000)]
#: A share is a part of a whole. A share of a capacity cannot be zero.
Share = Annotated[float, Range(0, 1)]
CapacityShare = Annotated[float, Range(0.05, 1)]
#: A count is a number of the things that the field's name ends in.
Count = Annotated[int, Range(0, 4096, whole=True)]
PositiveCount = Annotated[int, Range(1, 4096, whole=True)]
Bytes = Annotated[int, Range(1, 1 << 20, whole=True)]
TileSize = Annotated[int, Range(2, 4096, whole=True)]


class Costs(NamedTuple):
    """This record holds the cost constants of one machine. The optimizers reach it as `machine.costs`."""

    # ---- The core's throughput (pace.tao.query)

    #: The core issues this many operations of any kind in a cycle.
    issues_per_cycle: PerCycle = 5
    #: The core overlaps the iterations that fit in an out-of-order window of this size.
    window_operations: PositiveCount = 200
    #: The core completes this many arithmetic operations, shuffles included, in a cycle.
    arithmetic_per_cycle: PerCycle = 3.3
    #: This rate replaces the previous one in a loop body with 512-bit vectors, for which there are fewer units.
    wide_arithmetic_per_cycle: PerCycle = 2.1
    #: The core completes this many shuffles in a cycle.
    shuffles_per_cycle: PerCycle = 1.5
    #: This rate replaces the previous one in a loop body with 512-bit vectors.
    wide_shuffles_per_cycle: PerCycle = 1
    #: The core completes this many loads in a cycle.
    loads_per_cycle: PerCycle = 2
    #: The core completes this many stores in a cycle.
    stores_per_cycle: PerCycle = 1
    #: Loads and stores together exceed the rate of loads alone by this much.
    mixed_accesses_per_cycle: Annotated[float, Range(0, 64)] = 0.25
    #: Each operation costs this even if its unit has time to spare, since the front end may serve another thread.
    front_end_cycles: Cycles = 0.06
    #: An iteration takes the longer of its throughput bound and its latency bound, plus this share of the shorter.
    latency_exposed_share: Share = 0.1

    # ---- Control flow (pace.tao.query, pace.pao.cost.estimate)

    #: Entering a loop costs this.
    loop_entry_cycles: Cycles = 6
    #: Each tile loop around a loop adds this to its entry, because its bounds take minima and maxima.
    tile_entry_cycles: Cycles = 4
    #: Each iteration of a loop costs this besides its body.
    iteration_cycles: Cycles = 0.3
    #: Advancing and testing a loop's counter takes this many issue slots.
    loop_control_operations: Operations = 2
    #: A branch on data costs this on average, in mispredictions.
    branch_cycles: Cycles = 3
    #: A call of a mathematical function takes this long.
    call_cycles: Cycles = 20
    #: A function that cannot set errno, such as `floor`, counts as this share of a call. Tangents count in full.
    cheap_call_share: Share = 0.25
    #: Under fast math, a call of a function's vector variant counts as this many scalar calls, whatever its width.
    vector_call_weight: Weight = 1

    # ---- Single operations (pace.tao.query). Floating-point arithmetic is measured, and is part of `Machine`.

    #: An operation that is not listed here, such as an integer addition, has this latency.
    simple_latency_cycles: Cycles = 1
    #: An integer multiplication has this latency.
    integer_multiply_latency_cycles: Cycles = 3
    #: A multiplication of vectors of 64-bit integers takes this many multiplications.
    long_multiply_operations: Operations = 4
    #: An integer division by a constant takes this many simple operations.
    constant_divide_operations: Operations = 6
    #: An integer division by a constant has this latency.
    constant_divide_latency_cycles: Cycles = 8
    #: Any other integer division occupies the divider, for each lane, like this many divisions of full vectors.
    integer_divide_operations: Operations = 0.5
    #: A floating-point division of a vector that is w times as wide as the machine's widest has the measured latency
    #: times `divide_latency_weight + w * divide_width_weight`.
    divide_latency_weight: Weight = 0.5
    #: This is the part of that latency which grows with the width. It applies to square roots too.
    divide_width_weight: Weight = 0.5
    #: This replaces `divide_latency_weight` for a square root.
    sqrt_latency_weight: Weight = 0.7
    #: A square root occupies the divider like this many divisions of the same width.
    sqrt_operations: Operations = 1.2
    #: A bitwise step of a blend counts as this many operations, since the native compiler merges such steps.
    mask_logic_operations: Operations = 0.3
    #: Such a step has this latency.
    mask_logic_latency_cycles: Cycles = 0.5
    #: A scalar `?:` of floating-point values has this latency.
    select_latency_cycles: Cycles = 2
    #: A scalar conversion to a floating type has this latency.
    convert_latency_cycles: Cycles = 3
    #: A shuffle or a conversion of a vector has this latency.
    shuffle_latency_cycles: Cycles = 2
    #: Building a vector from scalars has this latency.
    insert_latency_cycles: Cycles = 4
    #: Extracting one lane of 64 bits counts as this many shuffles. Either half of 128 bits can be stored without one.
    extract_operations: Operations = 0.5
    #: Extracting a narrower lane counts as this many.
    narrow_extract_operations: Operations = 1
    #: Extracting one lane has this latency.
    extract_latency_cycles: Cycles = 2

    # ---- Loads and stores in a loop body (pace.tao.query)

    #: A load waits this long for a value that has just been stored.
    store_forwarding_cycles: Cycles = 8
    #: With AVX-512, a mask adds this many stores to the cost of a store.
    avx512_masked_store_operations: Operations = 2
    #: With any other instruction set, a mask adds this many.
    masked_store_operations: Operations = 4
    #: With AVX2, storing only the first lanes of a vector adds this many stores, and as many simple operations.
    partial_store_operations: Operations = 3
    #: An unaligned vector as long as a cache line nearly always crosses one, which adds this many accesses.
    split_line_operations: Operations = 0.8
    #: If one iteration loads from more pages than this, each page misses in the first TLB.
    load_tlb_pages: Count = 48
    #: Each such miss costs this.
    load_tlb_miss_cycles: Cycles = 1
    #: If one iteration stores to more pages than this, each page misses in the first TLB.
    store_tlb_pages: Count = 16
    #: Each such miss costs this.
    store_tlb_miss_cycles: Cycles = 8

    # ---- Remainder iterations and boundary pieces (pace.pao.cost.estimate)

    #: An iteration in a scalar remainder loop takes this many times as long as one in a full register tile.
    scalar_remainder_ratio: Ratio = 2.5
    #: The first few of them take longer by this many more iterations for each vector lane that they leave unused.
    unused_lane_weight: Weight = 0.7
    #: At most this many pay for unused lanes, since a narrower vector loop runs the others.
    scalar_remainder_iterations: Count = 4
    #: A lane of a masked remainder vector takes this many times as long as an iteration in a full register tile.
    masked_remainder_ratio: Ratio = 1.3
    #: It takes this many times as long again if the full tile has several vectors.
    unrolled_remainder_ratio: Ratio = 2
    #: If the statements of a vector loop have different bounds, each further set of bounds costs this on entry.
    unequal_bounds_cycles: Cycles = 40
    #: A statement is costed apart from its loop if the loop has at least this many iterations for each of its own.
    rare_statement_ratio: Annotated[float, Range(1.5, 1000)] = 4
    #: A piece with less than this share of its statement's instances finds its data in the caches.
    boundary_piece_share: Share = 0.06

    # ---- The memory hierarchy (pace.pao.cost.memory, pace.pao.cost.estimate)

    #: A schedule takes the longer of its compute time and its memory time, plus this share of the shorter.
    memory_exposed_share: Share = 0.35
    #: The memory time is that of the slowest level, plus this share of the times of the other levels.
    level_exposed_share: Share = 0.4
    #: A loop can count on this share of a cache or of the TLB.
    usable_cache_share: CapacityShare = 0.75
    #: A nest whose data all fits can count on this share of a cache beyond the first, since nothing streams through it.
    whole_data_cache_share: CapacityShare = 1
    #: Writing back adds this multiple of its size to the traffic of data that is stored.
    write_back_weight: Weight = 0.5
    #: This many misses at the starts of rows are under way at once in the first cache.
    first_cache_misses: Annotated[float, Range(0.1, 1000)] = 6
    #: This many are under way beyond the first cache, where the prefetchers must first find each row.
    outer_cache_misses: Annotated[float, Range(0.1, 1000)] = 2.5
    #: Rows count as contiguous if their stride is at most this many times their length, plus half a line.
    contiguous_stride_ratio: Ratio = 1.1
    #: A miss in the last TLB costs this.
    page_walk_cycles: Cycles = 25
    #: An innermost loop walks down a column if its stride is longer than this, or is not a constant.
    column_stride_bytes: Bytes = 1024
    #: A stride that is not a constant is nevertheless short if it is at most this at the estimated sizes.
    short_row_bytes: Bytes = 256
    #: A walk down a column of at most this many rows costs nothing extra.
    free_column_rows: Count = 32
    #: Each step of a longer walk costs this, since it meets a new page and a line that nothing has prefetched.
    column_step_cycles: Cycles = 3
    #: A step that stores costs this many times as much.
    column_store_weight: Weight = 4
    #: Scratch memory up to this share of the last cache costs nothing to touch for the first time.
    free_scratch_share: Share = 0.25
    #: The first touch of each further byte costs this.
    fresh_byte_cycles: Cycles = 0.5

    # ---- The native compiler's code for the original nest (pace.pao.cost.baseline)

    #: The native compiler vectorizes a loop well only if no stride is longer than this.
    baseline_stride_elements: Count = 4
    #: A loop with such strides that it vectorizes takes this many times the scalar time divided by the lanes.
    baseline_vector_ratio: Ratio = 1.3
    #: The TAO's own vector code stands for the native compiler's unless it takes this many times as long as that.
    baseline_rival_ratio: Ratio = 2
    #: A branch on data costs this in its code. The data may make every branch predictable.
    baseline_branch_cycles: Cycles = 0.7
    #: Under fast math it shortens chains of operations, so that this share of their stalls remains.
    reassociated_stall_share: Share = 0.4
    #: Its vectorization speeds a nest up by at most this factor.
    baseline_greatest_gain: Ratio = 64

    # ---- Whether to replace a nest (pace.pao.cost.profitability, pace.pao.search.portable)

    #: A nest is replaced if its estimated speed-up is at least this.
    least_gain: Ratio = 1.25
    #: It is also replaced if its speed-up exceeds this, and that of its compute time exceeds `clear_compute_gain`.
    least_marginal_gain: Ratio = 1.05
    #: Memory time may hide such a gain in the estimate, but the data is often nearer than the model assumes.
    clear_compute_gain: Ratio = 2.5
    #: A version for AVX2 is added beside one for AVX-512 if its estimated speed-up is at least this.
    least_portable_gain: Ratio = 1.05

    # ---- The time of finished code at any shape (pace.pao.cost.run_time). `benchmarks.regret.fit` fits these.

    #: Any call of a nest costs this.
    nest_cycles: PositiveCycles = 29
    #: Calling the fast path costs this.
    guard_call_cycles: Cycles = 19
    #: The guard's tests cost this for each array.
    guard_array_cycles: Cycles = 2.5
    #: The guard costs this for each row in a table of row pointers.
    guard_row_cycles: Cycles = 31
    #: The guard costs this for each element of an array that it scans.
    guard_element_cycles: Cycles = 0.5
    #: Allocating scratch memory costs this.
    allocation_cycles: Cycles = 190
    #: This share of the cycles in which operations wait for each other counts. Other work fills the rest.
    stall_exposed_share: Share = 0.52
    #: The straight-line code of a version takes this many times the TAO's estimate.
    version_block_weight: Weight = 1.6
    #: A loop of a version costs this if it runs at all.
    version_entry_cycles: Cycles = 0.26
    #: Each term in its bounds and conditions costs this.
    bound_term_cycles: Cycles = 0.42
    #: Each pointer that an innermost loop sets up costs this.
    pointer_setup_cycles: Cycles = 3.1
    #: A masked store costs this beyond the TAO's estimate.
    masked_store_cycles: Cycles = 14
    #: The straight-line code of the original nest takes this many times the TAO's estimate.
    native_block_weight: Weight = 1.4
    #: This weight replaces the previous one if the native compiler vectorized the nest.
    native_vector_block_weight: Weight = 1.5
    #: A loop of the original nest costs this if it runs at all.
    native_entry_cycles: Cycles = 3.6
    #: This cost replaces the previous one if the native compiler vectorized the nest.
    native_vector_entry_cycles: Cycles = 0.49
    #: Each term in its bounds then costs this.
    native_test_cycles: Cycles = 0.11
    #: Each pointer of an innermost loop then costs this, for the tests of overlap.
    native_overlap_cycles: Cycles = 2.4
    #: Waiting for data takes this many times the search's estimate.
    memory_weight: Weight = 0.47
    #: Walks down columns take this many times the search's estimate.
    column_weight: Weight = 0.078
    #: Code takes the longer of its compute time and its memory time, plus this share of the shorter.
    overlap_exposed_share: Share = 1

    # ---- Versions by shape (pace.pao.versions, pace.pao.cost.decision_tree)

    #: A version for a small or thin shape must be this many times as fast there as every other choice.
    least_version_gain: Ratio = 1.2
    #: A version for a thin shape uses AVX-512 in place of AVX2 if that is estimated to be this many times as fast.
    least_wide_gain: Ratio = 1.15
    #: A version gets no code if the search's estimate, times this, already misses that.
    rough_estimate_weight: Weight = 0.5
    #: A version is taken to need this many times its predicted time, so that the original runs in case of doubt.
    version_margin_ratio: Ratio = 1.5
    #: Waiting less for data waives that margin only if the original nest spends this share of its time waiting.
    notable_waiting_share: Share = 0.15
    #: A version for a small or thin shape is taken to need this many times as long again.
    other_version_ratio: Ratio = 1.05
    #: The default version is taken to gain at least this at the sizes at which it is to run whatever is predicted.
    decided_gain: Ratio = 2
    #: Being slower than the original counts this many times more than missing a gain of the same factor.
    slowdown_weight: Weight = 10

    # ---- Loops that run in masked lanes (pace.spmd.cost)

    #: An integer operation of the original loop takes this long. An access or a real operation takes a little longer.
    scalar_operation_cycles: PositiveCycles = 0.3
    #: An integer division by a variable takes this long.
    scalar_division_cycles: Cycles = 6
    #: A division of doubles occupies the divider for at least this long, however few its lanes.
    scalar_divider_cycles: PositiveCycles = 4.2
    #: An operation on a vector takes this long.
    vector_operation_cycles: PositiveCycles = 0.55
    #: Starting a group of iterations costs this.
    group_cycles: PositiveCycles = 2
    #: The core's schedulers hold operations that take this long to issue.
    scheduled_cycles: PositiveCycles = 64
    #: A loop's last group ends this much later than its operations alone would.
    group_latency_cycles: Cycles = 25
    #: A gather of AVX-512 costs this for each lane.
    gather_lane_cycles: Cycles = 1.3
    #: A scatter of AVX-512 costs this for each lane.
    scatter_lane_cycles: Cycles = 3
    #: Under AVX2, a store that only some lanes make costs this for each lane.
    stored_lane_cycles: Cycles = 1.3
    #: An operation that has no vector form costs this for each lane, beyond its scalar cost.
    lane_cycles: Cycles = 2
    #: A mispredicted branch costs this.
    misprediction_cycles: Cycles = 15
    #: A branch on data is mispredicted this share of the times that it would be on random data.
    mispredicted_share: Share = 0.4
    #: A branch that no lane takes is skipped if its operations take at least this long.
    skipped_cycles: Cycles = 10
    #: An inner loop of unknown length is taken to have this many iterations.
    inner_loop_iterations: PositiveCount = 16
    #: If its lanes leave it at different times, the last one runs this many times as long as the average.
    divergence_ratio: Ratio = 1.7
    #: The core overlaps successive runs of a counted inner loop, so that this share of its recurrence remains.
    overlapped_chain_share: Share = 0.5
    #: A running minimum or maximum changes in this share of the groups.
    filter_passing_share: Share = 0.15
    #: A loop runs in vectors if that is predicted to be this many times as fast, with branches that go either way.
    least_vector_gain: Ratio = 1.35
    #: It also does if it is this many times as fast where its branches nearly always go the way that suits vectors.
    least_vector_gain_on_the_best_data: Ratio = 1.5
    #: Unless it is this many times as fast on any data, it must watch its branches, and stop if it falls behind.
    least_vector_gain_on_any_data: Weight = 0.95
    #: It may fall behind by as much as this many of its worst groups would lose.
    losing_groups: PositiveCount = 16
    #: It may also fall behind by this share of the original's least time, so that a poor start does not stop it.
    losing_share: Share = 0.04
    #: A nest that the PAO speeds up by less than this gives way to a loop of it that runs in masked lanes.
    least_gain_over_masked_lanes: Weight = 1.5
    #: An iteration of the original must take at least this long. Shorter ones only fill or copy memory.
    least_iteration_cycles: Cycles = 1.5

    #: A loop that gains nothing from vectors gets threads only if an iteration takes this long.
    least_threaded_iteration_cycles: Cycles = 10

    # ---- Threads (pace.pao.search.threads, pace.pao.cost.profitability)

    #: A parallel loop must take this many times as long as a fork and a barrier. Starting threads costs far more
    #: than those, since the threads' data lies in another core's cache.
    parallel_work_ratio: Ratio = 16
    #: A loop with fewer iterations than this is made parallel only if no loop inside it can be.
    least_parallel_iterations: Count = 4
    #: A loop that is considered for threads is taken to need at most this many times its compute time. Costed alone,
    #: an inner loop seems to wait for data that its neighbours have in fact just used.
    parallel_memory_ratio: Ratio = 2
    #: An outermost loop of unknown length gets threads, however short it is estimated to be, if one of its statements
    #: has this share of the instances of the nest's most frequent one.
    dominant_loop_share: Share = 0.5

    # ---- Penalties with which the search ranks candidates (pace.pao.search)

    #: Each directive adds this share to a candidate's cost, since of two equal ones the simpler is the safer.
    directive_penalty_share: Share = 0.004
    #: Cache tiles without packing multiply the cost by this. They shorten the rows that prefetchers follow, which
    #: costs more on problems that are larger than estimated, as many are.
    unpacked_tile_ratio: Ratio = 1.15
    #: Each row of a register tile adds this share to its cost. It is one more stream for the first cache and TLB,
    #: and it widens triangular edges.
    row_penalty_share: Share = 0.015
    #: Each vector in a row counts as this many rows in that penalty.
    vector_penalty_weight: Weight = 0.5
    #: A search bias multiplies by this the cost of the schedules that it disfavours.
    search_bias_ratio: Ratio = 8.0
    #: A loop of this length fills vectors well, so it is not jammed around a vector loop with worse strides.
    long_loop_iterations: Count = 32

    # ---- Tile sizes (pace.pao.search.tiles, pace.pao.search.bands, pace.pao.search.reuse)

    #: The innermost side of a cache tile is at least this many cache lines long.
    least_tile_lines: Annotated[int, Range(1, 64, whole=True)] = 2
    #: Each other side has at least this many iterations.
    least_tile_iterations: TileSize = 4
    #: A loop is cut into blocks or strips only if it is about this many times as long as one of them, or longer.
    least_blocks_ratio: Ratio = 2
    #: A loop of a contraction gets no tile if it is known to be at most this many times as long as the tile.
    untiled_length_ratio: Ratio = 1.25
    #: The operand that is to stay in the second or the last cache, while others stream through, gets this share.
    resident_cache_share: CapacityShare = 0.5
    #: One thread counts on a last cache at most this many times as large as the second, since cores share it.
    last_cache_ratio: Ratio = 4
    #: The first cache is this many times as large as the packed rows of one register tile.
    packed_rows_ratio: Ratio = 3
    #: Without packing, the operands of one register tile get this share of the first cache.
    unpacked_cache_share: CapacityShare = 0.5
    #: Without packing, their rows get this share of the usable TLB.
    unpacked_tlb_share: CapacityShare = 0.25
    #: A factorization adds one term of its sums in each pass for every so many bytes of the first cache.
    reduction_term_bytes: Annotated[int, Range(16, 1 << 20, whole=True)] = 512
    #: The rows and columns beside a factorization's diagonal block are cut into strips of this length.
    panel_strip_iterations: TileSize = 128
    #: A time tile of a stencil has this many time steps.
    time_tile_iterations: TileSize = 32
    #: The innermost side of a time tile is this many times as long as its other sides.
    time_tile_aspect_ratio: Ratio = 32
    #: A row of at most this length stays whole in a time tile that has room for it.
    short_row_iterations: Count = 256
    #: Several passes over one matrix share strips of this many rows while those are in a near cache.
    shared_strip_rows: TileSize = 8
    #: A single loop with expanded scalars is distributed within strips of this length.
    private_strip_iterations: TileSize = 512
    #: In a deeper band with expanded scalars, the two innermost sides of a tile are multiples of this.
    private_step_iterations: TileSize = 96
    #: The other sides of such a tile have this length.
    private_outer_iterations: TileSize = 4

    # ---- Choices in lowering (pace.tao.vectorize, pace.tao.scalar.addresses)

    #: A loop with a constant trip count up to this is fully unrolled.
    full_unroll_iterations: Annotated[int, Range(0, 64, whole=True)] = 7
    #: It is fully unrolled only if all of its copies have at most this many instructions.
    full_unroll_instructions: Annotated[int, Range(0, 1000, whole=True)] = 100
    #: An outer loop that is unrolled at least this often gets a remainder loop with a third as many copies.
    unrolled_remainder_copies: Annotated[int, Range(6, 4096, whole=True)] = 8
    #: Without AVX-512, an innermost loop ends in a masked vector only if its vectors have at least this many lanes.
    masked_remainder_lanes: Annotated[int, Range(4, 4096, whole=True)] = 8
    #: A loop is peeled to align its stores only if it runs for at least this many vectors.
    peel_least_vectors: Annotated[int, Range(2, 4096, whole=True)] = 8
    #: It is peeled only if its body has at most this many instructions.
    peel_most_instructions: Count = 12
    #: A stride up to this is covered by contiguous vectors and shuffles. A longer one moves single elements.
    shuffled_stride_elements: Annotated[int, Range(1, 8, whole=True)] = 4
    #: A vector load is prefetched if its stride from one iteration to the next is at least this, or is unknown.
    prefetch_stride_bytes: Bytes = 2048
    #: It is prefetched this far ahead.
    prefetch_ahead_iterations: PositiveCount = 12
    #: A loop body that would need more prefetches than this gets none.
    most_prefetches: Count = 16


DEFAULT_COSTS = Costs()


def cost_ranges() -> dict[str, Range]:
    """Returns, for each field of `Costs`, the values that an override may have."""
    return {name: kind.__metadata__[0] for name, kind in get_type_hints(Costs, include_extras=True).items()}


def overridden(overrides: Mapping[str, float]) -> Costs:
    """Returns the default costs with these validated overrides. JSON may spell a whole number as 4.0."""
    ranges = cost_ranges() if overrides else {}
    changed = {name: int(value) if ranges[name].whole else value for name, value in overrides.items()}
    return Costs._make((Costs._field_defaults | changed).values())
