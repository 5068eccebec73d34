"""The IR consists of immutable typed trees: C functions (`source`), affine nests (`nest`), and their parts."""
