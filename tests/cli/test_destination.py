"""A command overwrites its own pages, also those of earlier releases, and no other page."""

from argparse import Namespace

import pytest

from pace.cli import partition, profile
from pace.report.kit.markup import page
from pace.support.errors import UsageError

EARLIER = '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">\n<title>{}</title><style></style></html>\n'
CHECKS = {
    "pace partition": lambda path: partition._check_destinations(Namespace(html=path, output=None, emit=None)),
    "./app input: pace profile": lambda path: profile._check_destination("html", path),
}


@pytest.mark.parametrize("title", CHECKS)
def test_a_page_is_recognized_by_its_title(tmp_path, title):
    path = tmp_path / "a.html"
    for text in (EARLIER.format(title), page(title, None)):
        path.write_text(text)
        CHECKS[title](str(path))
    path.write_text(page("Mine", title))
    with pytest.raises(UsageError, match="did not write"):
        CHECKS[title](str(path))
