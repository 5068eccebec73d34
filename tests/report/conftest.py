"""The reports are tested on one example file."""

import pytest

from pace.api import Source
from tests.optimizing import PRODUCT, section

#: The tests count on these line numbers.
TEXT = f"""\
void product(int n, int m, int p, double a[][80], double b[][80], double c[][80]) {{
{PRODUCT}
}}
void wave(int n, double a[n][n]) {{
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n - 1; j++)
            a[i][j] = (a[i - 1][j + 1] + a[i][j - 1]) / 2;
}}
void search(int n, double a[n][n], double *b) {{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {{
            if (a[i][j] < 0)
                break; /* </pre><script>alert("&")</script> */
            b[j] += b[j / 2];
        }}
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            a[i][j] = a[j][i];
}}
int old(n) {{
    while (n > 9) n /= 3;
    return n;
}}
"""


@pytest.fixture(scope="session")
def arguments(tmp_path_factory):
    """Returns the arguments for a file, with a plan that leaves nothing to the search."""
    folder = tmp_path_factory.mktemp("with space")
    directives = "set isa = generic; tile S1: j=64, k=32; unroll S1: i=2, j=3; vectorize S1: j"
    (folder / "a.c").write_text(TEXT)
    (folder / "a.plan").write_text(
        f"pace-plan 1\nfunction wave {{ set optimize = off }}\n{section(PRODUCT, directives, 'product')}"
    )
    return [str(folder / "a.c"), f"--pace-plan={folder / 'a.plan'}", "--pace-strict"]


@pytest.fixture(scope="session")
def source(arguments):
    return Source(arguments[0], arguments[1:])
