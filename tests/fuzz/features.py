"""The features of a program, and the random choices that depend on them.

Each program switches on only a few features and uses those often. That keeps most programs within the optimizer's
reach, and still brings every pair of features together.
"""

import random

from tests.fuzz.flags import flags_for

#: The share of programs that may use each feature.
FEATURES = {
    **dict.fromkeys(("imperfect", "in_place", "offsets", "accumulator"), 0.45),
    **dict.fromkeys(("triangular", "mixed_types", "counter_types", "loop_forms", "outliving_counters"), 0.22),
    **dict.fromkeys(("temporaries", "live_scalars", "affine_if", "data_if", "select", "second_nest"), 0.14),
    **dict.fromkeys(("pivot", "truth_values", "extremes", "hiding", "widening", "guarded"), 0.14),
    **dict.fromkeys(("vla", "fixed", "static", "global", "struct", "rows", "strided", "fields", "interleaved"), 0.09),
    **dict.fromkeys(("index", "row", "helper", "walks", "steps", "bounds", "libm", "division", "time_loop"), 0.09),
    **dict.fromkeys(("skip", "invariant_if", "reversed", "window", "remote_sizes", "counter_values"), 0.09),
    **dict.fromkeys(("named", "functions", "tables", "state"), 0.07),
    **dict.fromkeys(("periodic", "clamped", "halved", "remainder", "indirect", "ragged"), 0.04),
    **dict.fromkeys(("cursor", "optional", "local", "high_rank", "openmp", "reduction", "short_loops"), 0.04),
    **dict.fromkeys(("signed_zeros", "libm_of_counters"), 0.04),
    "elementwise": 0.05,
    "unordered_effects": 0.02,
    **dict.fromkeys(("skipped_loops", "overwritten"), 0.09),
}
#: The shares where directives take effect.
_UNDER_OPENMP = {"openmp": 0.4, "reduction": 0.45}
#: What a feature needs in order to show.
_NEEDS = {
    "hiding": ("named", "functions"),
    "widening": ("elementwise",),
    "guarded": ("elementwise",),
    "tables": ("functions",),
    "unordered_effects": ("state",),
    "libm_of_counters": ("short_loops",),
    "reduction": ("openmp",),
}
#: With these, C allows several results. The right one is that of the native build at the same flags.
UNSPECIFIED = frozenset({"signed_zeros", "libm_of_counters", "unordered_effects"})


class Chooser:
    def __init__(self, seed, without):
        self.random = random.Random(seed)
        shares = FEATURES | (_UNDER_OPENMP if flags_for(seed).openmp else {})
        drawn = {name for name, share in shares.items() if self.chance(share)} - set(without)
        self.features = frozenset(drawn.union(*(_NEEDS.get(name, ()) for name in drawn)) - set(without))
        self.names = 0

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def uses(self, feature, share=0.5):
        return feature in self.features and self.chance(share)

    def one_of(self, features, otherwise, share=0.5):
        enabled = [feature for feature in features if feature in self.features]
        return self.pick(*enabled) if enabled and self.chance(share) else otherwise

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"
