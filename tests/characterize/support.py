"""The samples were recorded on a virtual AMD Zen 3 (32 KiB 8-way L1, 512 KiB L2, TLBs of 64 and 2048 entries)."""

import json
from pathlib import Path

from pace.characterize.samples import Samples


def recorded(name="zen3_huge_pages"):
    return Samples(json.loads((Path(__file__).parent / "recorded" / f"{name}.json").read_text()))
