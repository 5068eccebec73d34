"""This module describes plan files to the codec. It is apart from the parser, so that reading one needs no lark."""

from pace.support.codec import Format

PLAN = Format("plan", "pace-plan", (1, 2), "pace plan FILE.c")
