"""These tests check the page of `pace-characterize --html`."""

import re
from xml.etree import ElementTree

from pace.characterize.describe import describe
from pace.machine.queried import queried_description
from pace.report.machine.page import PLOTS, as_html
from pace.report.machine.tables import as_text
from tests.characterize.support import recorded


def test_report_plots_every_curve_and_the_roofline(tmp_path):
    page = as_html(describe(recorded(), queried_description(str(tmp_path))))
    charts = {svg.get("aria-label"): svg for svg in map(ElementTree.fromstring, re.findall("<svg.*?</svg>", page))}
    assert set(charts) == {"Roofline", *(plot.name for plot in PLOTS.values())}
    assert len(charts["Caches"].findall("circle")) == len(recorded().curve("capacity"))
    assert len(charts["Caches"].findall("line[@class='fit']")) == 4
    assert not re.search("<script|src=|href=", page)


def test_foreign_text_stays_text_and_broken_curves_are_left_out(tmp_path):
    curves = {"capacity": {"points": [[0, 1], ["<b>", 2], None, [4096, 1.5]], "steps": 3}, "line": "?"}
    description = {
        **queried_description(str(tmp_path)),
        "cpu": "<script>\x1b[2J\ud800",
        "notes": ["<img>"],
        "curves": curves,
    }
    page = as_html(description).encode().decode()
    assert page.count("<circle") == 1 and "&lt;script&gt;" in page and "<img" not in page
    assert "\x1b" not in as_text(description)
