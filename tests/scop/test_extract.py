"""Each accepted form is modelled as a whole, and its nest does what the source does."""

import pytest

from tests.scop.extracting import A, Trial

IJ = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"
HELPERS = """
static double dot(const double *v, const double *w, int count) {
    double sum = 0;
    while (count--) sum += *v++ * *w++;
    return sum;
}
static int clamp(int v, int end) { if (v < 0) return 0; if (v >= end) return end - 1; return v; }
static double bend(double v) { if (v > 0) { if (v > 0.5) return 1; v *= 2; } return v * v; }
static void both(double v, double *low, double *high) { *low = v - 1; *high = v + 1; }
static double cell(int w, double t[][w], int i, int j) { return t[i][j]; }
static double entry(struct matrix one, int i, int j) { return one.data[i * one.cols + j]; }
static struct body moved(struct body one, double by) { return (struct body){one.x + by, one.hits + 1}; }
static int width(const struct matrix *one) { return one->cols; }
"""

FORMS = {
    "accumulator": f"{IJ} {{ double t = 0; for (int k = 0; k < p; k++) t += a[i*p+k] * b[k*m+j]; c[i*m+j] = t; }}",
    "accumulator beside its target": f"{IJ} {{ double t = 0; for (int k = 0; k < p; k++) t += a[k]; c[i*m+j] += t; }}",
    "accumulator that reads its target": f"{IJ} {{ double t = 0; for (int k = 0; k < m; k++) t += c[i*m+k]; "
    "c[i*m+j] = t; }",
    "accumulator stored sometimes": f"{IJ} {{ double t = 0; for (int k = 0; k < p; k++) t += a[k]; "
    "if (j > 1) c[i*m+j] = t; }",
    "factorization": "double w; for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) { w = a[i*n+j]; "
    "for (int k = 0; k < j; k++) w -= a[i*n+k] * a[k*n+j]; a[i*n+j] = w / a[j*n+j]; }",
    "temporary whose source changes": "for (int i = 0; i < n; i++) { double t = a[i*m]; "
    "for (int j = 0; j < m; j++) a[i*m+j] += t; }",
    "exchange": f"{IJ} {{ double t = a[i*m+j]; a[i*m+j] = b[i*m+j]; b[i*m+j] = t; }}",
    "recurrence": "for (int i = 0; i < n; i++) { double y = 0, z = 1; "
    "for (int j = 0; j < m; j++) { c[i*m+j] = y + z; z = y; y = a[i*m+j]; } }",
    "variable-length rows": f"if (m < 1) return; double (*t)[m + 1] = (void *)a; {IJ} t[i][j] += t[i][j + 1];",
    "live afterwards": "int i = -7, j = -9; double t = 42; for (j = 0; j < m; j++) for (i = 0; i < n; i++) "
    "{ t = b[i*m+j] * 3; a[i*m+j] += t; } note(i); note(j); see(t);",
    "live after a triangle": "int i, j = 5, k = 6; double t = 1; for (i = 0; i < n; i++) for (j = i + 1; j < m; j++) "
    "for (k = 0; k < j; k++) a[j] += t = b[k]; note(i); note(j); note(k); see(t);",
    "live after a condition": f"double t = 3; int at = -1; {IJ} if (a[i*m+j] > 0.5) t = b[j], at = j; "
    "see(t); note(at);",
    "live after a branch around a loop": "double t = 3; for (int i = 0; i < n; i++) if (a[i] > 0) "
    "for (int j = 0; j < m; j++) c[j] += t = b[i*m+j]; see(t);",
    "sum": f"double t = 0.5; {IJ} t += a[i*m+j]; see(t);",
    "struct": "for (int i = 0; i < g->rows; i++) for (int j = 0; j < g->cols; j++) g->data[i*g->cols+j] *= g->alpha;",
    "array of structs": "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) { s[j].x += s[i].y; s[j].hits++; }",
    "row pointers": f"{IJ} r[i][j] += r[0][j] * r[j][i];",
    "row pointer in a variable": "for (int i = 0; i < n; i++) { double *row = r[i]; "
    "for (int j = 0; j < m; j++) if (a[j] > 0) row[j] = 0; }",
    "walking pointers": f"double *to = c; {IJ} *to++ = a[j]; note(to - c);",
    "walking to an end": "for (double *row = a; row < a + n*m; row += m) "
    "for (double *at = row, *end = row + m; at != end; ++at) *at += 1;",
    "running index": f"int at = 0; {IJ} c[at++] = a[j*n+i]; note(at);",
    "down": "for (int i = n - 1; i >= 0; --i) for (int j = m; j-- > 0;) a[i*m+j] += a[i*m+m-1-j];",
    "unsigned down": "for (size_t i = n - 1; i < (size_t)n; i--) for (unsigned j = m; j--;) a[i*m+j] += b[j];",
    "steps": "for (int i = 1; i <= n; i += 2) for (long j = m; j > 0; j -= 3) a[i*9+j] += b[j];",
    "variable step": "if (p < 1) return; for (int i = 0; i < n; i += p) for (int j = 0; j < m; j++) a[i*m+j] += 1;",
    "remainder loop": "for (int i = 0; i < n; i++) { int j = 0; for (; j + 2 <= m; j += 2) a[i*m+j] += a[i*m+j+1]; "
    "for (; j < m; j++) a[i*m+j] = 0; }",
    "narrow": "for (unsigned char i = 0; i < n; i++) for (short j = 0; j < m; j++) a[i*m+j] += (unsigned char)(i - 2);",
    "while": "int i = 0; while (i < n) { int j = m; while (j) { j--; a[i*m+j] += i; } i++; } note(i);",
    "two limits": "for (int i = 0; i < n; i++) for (int j = 0; j < m && j <= i; j++) a[i*m+j] += 1;",
    "blocks": "for (int t = 0; t < n; t += 4) for (int i = t; i < (t + 4 < n ? t + 4 : n); i++) a[i] += b[t];",
    "flat range": "for (int i = 0; i < n; i++) for (int k = i*m; k < (i + 1)*m; k++) a[k] += b[i];",
    "product bound": "for (int t = 0; t < p; t++) for (int k = 0; k < n*m; k++) a[k] += b[t*n*m + k];",
    "division": f"{IJ} if ((i + j - 3) % 2 == -1) a[i*m+j] += b[(j - 3) / 2] + b[i >> 1] + b[(j - 1) & 3];",
    "periodic": f"{IJ} c[i*m+j] = a[(i + 1) % n * m + j] + a[i*m + (j + m - 1) % m];",
    "clamped": f"{IJ} for (int d = -1; d <= 1; d++) c[i*m+j] += a[clamp(i + d, n)*m + clamp(j - d, m)];",
    "padded": f"{IJ} c[i*m+j] = (j > 0 ? a[i*m+j-1] : 0) + (i + 1 < n && a[(i+1)*m+j] > 0);",
    "pitch in bytes": f"long pitch = x[0] * 0 + 8L * m; {IJ} ((double *)((char *)a + i * pitch))[j] += 1;",
    "continue": f"{IJ} {{ if (i == j) continue; if (a[j] > 0) {{ if (b[i] > 0) continue; c[j] = 0; }} c[j] += 1; }}",
    "skip": "for (int i = 0; i < n; i++) { if (a[i] < 0) continue; a[i] = -1; for (int j = 0; j < m; j++) c[j] += i; }",
    "else around loops": "for (int i = 0; i < n; i++) { double t; if (a[i] < 0) { t = 0; "
    "for (int j = 0; j < m; j++) t += b[j]; } else t = 2; c[i] = t; }",
    "invariant branch": "double f = b[0]; for (int i = 0; i < n; i++) if (f > 9) for (int j = 0; j < m; j++) c[j] = 0; "
    "else if (p) for (int j = 0; j < m; j++) c[j] += i;",
    "optional array": f"if (p == 2) b = 0; {IJ} a[i*m+j] += b ? b[j] : 1;",
    "chosen array": f"{IJ} {{ const double *from = p > 2 ? a : b; c[i*m+j] = from[j]; }}",
    "guarded division": f"{IJ} if (x[j]) u[i*m+j] /= x[j];",
    "local array": f"{IJ} {{ double t[3] = {{1, 2}}; for (int k = 0; k < 3; k++) t[k] += a[j+k]; "
    "c[j] += t[0] * t[2]; }",
    "local struct": f"{IJ} {{ struct body t = s[j]; t.x += t.hits; c[i*m+j] = t.x; }}",
    "helper with a loop": "for (int i = 0; i < n; i++) c[i] = dot(a + i*(m > 0 ? m : 0), b, m > 0 ? m : 0);",
    "helper with returns": f"{IJ} c[i*m+j] = bend(a[i*m+j]);",
    "helper with results": f"{IJ} {{ double low, high; both(a[j], &low, &high); c[i*m+j] = low * high; }}",
    "helper with rows": f"{IJ} c[j*n+i] = cell(m, (void *)a, i, j);",
    "helper that takes a struct": f"{IJ} c[j*n+i] = entry(*g, i, j);",
    "helper that returns a struct": f"{IJ} s[j] = moved(moved(s[j], a[i]), 1);",
    "rows under a condition": f"{IJ} if (r[i][j] > 0 && r[j][i] > 0) r[i][j] = r[j][0];",
    "helper in a bound": "for (int i = 0; i < n; i++) for (int j = 0; j < width(g); j++) c[j] += a[i];",
    "swap": "for (int t = 0; t < p; t++) { for (int j = 1; j < m; j++) b[j] = a[j-1] + a[j] + t; "
    "double *old = a; a = b; b = old; } see(a[1]); see(b[1]);",
    "rotation": "for (int t = 0; t < p + n; t++) { for (int j = 1; j < m; j++) c[j] = b[j-1] - a[j]; "
    "double *old = a; a = b; b = c; c = old; } see(a[1]); see(b[1]); see(c[1]);",
    "member on both sides": f"{IJ} if (a[j] > 0) g->data[i*m+j] = 1; else g->data[i*m+j] = 2;",
    "member that is loaded later": f"{IJ} {{ if (a[j] > 0) g->data[i*m+j] = 1; c[j] += g->data[i*m+j]; }}",
    "hash": f"{IJ} c[i*m+j] = a[(i * 0x9E3779B97F4A7C15ul + j) & 63];",
    "known stride": f"int half = n / 2; double *to = c; {IJ} {{ *to = a[j]; to += half; }}",
    "gather": f"{IJ} c[i*m+j] += a[x[i]*m + j];",
    "scatter": f"{IJ} {{ int bin = x[i]; c[bin] += a[j]; }}",
    "table": f"{IJ} c[i*m+j] = a[u[i*m+j]] + (b[j] > 0 ? 1 : 2);",
    "table under a condition": f"{IJ} if (a[u[j] & 7] > 0) c[i*m+j] = b[u[i] >> 5];",
    "modulus": f"{IJ} c[i*m+j] = a[i * j % n];",
    "packed triangle": "for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) c[i] += a[i*(i+1)/2 + j];",
    "neighbours": f"{IJ} a[i*m+j] += 1; {IJ} b[i*m+j] += a[i*m+j];",
}


@pytest.mark.parametrize("form", FORMS)
def test_form(form):
    trial = Trial(FORMS[form], HELPERS)
    (candidate,) = trial.candidates
    assert candidate.nest, candidate.declined
    trial.nests = {candidate.nest.span.start: candidate.nest}
    assert trial.run(5, 4, 3) == 1
    for sizes in ((4, 5, 2), (0, 3, 1), (3, 0, 0), (1, 1, 1), (-2, 2, -1)):
        trial.run(*sizes)
    trial.run(3, 3, 3, b=A + 8, c=A + 16)
