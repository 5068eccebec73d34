"""`pace explain --html`: one page that needs no other file and runs no script."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape

from pace.driver.bits import bits_of
from pace.report.nests.index import Entry, NestIndex
from pace.report.nests.listing import CAUSE, Line, Listing, visible
from pace.report.nests.wording import GUARD, explanation, single_loops, summary
from pace.support.english import counted

_STYLE = """
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --dim: #5d6878; --rule: #d9dee6;
  --optimized: #14713d; --kept: #8a5300; --mark: #fff1cf; --word: #6b2fb3; --number: #0b5cad; }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --card: #1a2029; --ink: #dfe5ee; --dim: #98a4b5;
  --rule: #323c4a; --optimized: #5fd08c; --kept: #f0b44c; --mark: #40330f; --word: #c7a2ff; --number: #7db8ff; } }
* { box-sizing: border-box; }
body { margin: 0; padding: 24px; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
h1 { margin: 0; font-size: 22px; } h2 { margin: 0; font-size: 17px; }
h1, h2, li, p, td { overflow-wrap: anywhere; }
h2 small, header p { color: var(--dim); font-weight: normal; } header p { margin: 4px 0; }
h3 { margin: 0; padding: 6px 16px; font-size: 13px; color: var(--dim); border-bottom: 1px solid var(--rule); }
a { color: var(--number); }
table { margin: 16px 0; border-collapse: collapse; }
th, td { padding: 3px 24px 3px 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--rule); }
td a, td.optimized, td.kept, td.line { white-space: nowrap; }
.optimized { color: var(--optimized); font-weight: 600; } .kept { color: var(--kept); font-weight: 600; }
section, details { margin: 20px 0; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
section:target { outline: 2px solid var(--number); }
.verdict { padding: 12px 16px; } .verdict ul { margin: 6px 0 0; padding-left: 20px; }
.advice { color: var(--number); }
summary { padding: 10px 16px; cursor: pointer; font-weight: 600; }
.panes { display: flex; border-top: 1px solid var(--rule); }
.panes > div { flex: 4 1 0; min-width: 0; } .panes > .plan { flex-grow: 3; } .panes > .generated { flex-grow: 5; }
.panes > div + div { border-left: 1px solid var(--rule); }
pre { margin: 0; padding: 10px 0; max-height: 30em; overflow: auto; font: 12.5px/1.5 ui-monospace, monospace; }
code { display: block; width: max-content; min-width: 100%; font: inherit; }
code > span { display: block; padding: 0 16px; min-height: 1.5em; }
.plan code { width: auto; white-space: pre-wrap; } .plan code > span { padding-left: 48px; text-indent: -32px; }
code > [data-gutter] { padding-left: 4px; }
[data-gutter]::before { content: attr(data-gutter); color: var(--dim); }
.cause { background: var(--mark); }
.word { color: var(--word); } .number { color: var(--number); } .comment { color: var(--dim); }
@media (max-width: 900px) { body { padding: 12px; } .panes { display: block; }
  .panes > div + div { border-left: 0; border-top: 1px solid var(--rule); } }
"""
_C_WORDS = (
    "break case char const continue default do double else float for goto if inline int long restrict return short "
    "signed sizeof static struct switch typedef unsigned void volatile while"
)
_NUMBER = r"(?P<number>(?<![\w./])\d[\w.]*)"
_C = re.compile(
    rf'"(?:[^"\\]|\\.)*"|(?P<comment>//.*|/\*.*?(?:\*/|$))|(?P<word>\b(?:{_C_WORDS.replace(" ", "|")})\b)|{_NUMBER}'
)
_PLAN = re.compile(rf'"(?:[^"\\]|\\.)*"|(?P<comment>#.*)|(?P<word>^ *[a-z-]+|\binside\b)|{_NUMBER}')


def as_html(survey: NestIndex) -> str:
    listing, name = Listing(), _text(survey.job.source)
    entries = [entry for entry in survey.entries if not entry.is_single_loop]
    job, target = survey.job, survey.job.target
    setting = f"For {target.compiler} {target.compiler_major} on {target.architecture}"
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{name}: pace explain</title><style>{_STYLE}</style></head><body>",
        f"<header><h1>{name}: {summary(survey.entries)}</h1>",
        f"<p>{setting}, with the machine's {job.machine.source} figures. {GUARD}</p>",
        f"<p>{_text(bits_of(target).text)}</p>",
        *(f'<p class="kept">{_text(warning)}</p>' for warning in survey.outcome.warnings),
        "</header><main>",
        *(_index(survey, entries) if entries else ()),
        *(f"<p>{_text(sentence)}</p>" for sentence in single_loops(survey.entries)),
        *(part for number, entry in enumerate(entries) for part in _section(survey, listing, number, entry)),
        f"<details><summary>The whole plan, for --pace-plan</summary>{_code(survey.outcome.plan, _PLAN)}</details>",
        "</main></body></html>\n",
    ]
    return "\n".join(parts)


def _index(survey: NestIndex, entries: list[Entry]) -> Iterator[str]:
    yield "<table><tr><th>Where</th><th>Line</th><th>Verdict</th><th>In short</th></tr>"
    for number, entry in enumerate(entries):
        remark = entry.remark
        short = remark.reason or ", ".join(dict.fromkeys(one.verb for one in survey.chosen(remark).directives))
        yield (
            f'<tr><td><a href="#nest{number}">{_text(remark.nest or remark.function)}</a></td>'
            f'<td class="line">{remark.line}</td><td class="{remark.status}">{remark.status}</td>'
            f"<td>{_prose(short)}</td></tr>"
        )
    yield "</table>"


def _section(survey: NestIndex, listing: Listing, number: int, entry: Entry) -> Iterator[str]:
    remark = entry.remark
    yield f'<section id="nest{number}"><div class="verdict">'
    yield f'<h2>{_text(entry.title)} <span class="{remark.status}">{remark.status}</span>'
    yield f"<small>{_text(remark.file)}:{remark.line}</small></h2><ul>"
    yield from (f'<li class="{kind}">{_prose(sentence)}</li>' for kind, sentence in explanation(survey, entry))
    yield '</ul></div><div class="panes">'
    yield f'<div class="source"><h3>Source</h3>{_source(listing.of(entry))}</div>'
    if distant := listing.distant_cause(entry):
        yield f'<div class="source"><h3>The cause, in {_text(distant[0])}</h3>{_source([distant[1]])}</div>'
    if remark.plan:
        yield f'<div class="plan"><h3>Plan</h3>{_code(remark.plan, _PLAN)}</div>'
    if remark.code:
        size = counted(len(remark.code.strip().splitlines()), "line")
        yield f'<div class="generated"><h3>Generated C: kernel and guard, {size}</h3>{_code(remark.code, _C)}</div>'
    yield "</div></section>"


def _source(lines: list[Line]) -> str:
    if not lines:
        return _block(["<span>The file cannot be read.</span>"])
    digits, tags = max(4, len(str(lines[-1].number))), max(len(line.tag) for line in lines)
    rows = []
    for number, tag, text in lines:
        gutter, mark = _text(f"{number:{digits}} {tag.ljust(tags)}  "), ' class="cause"' * (tag == CAUSE)
        rows.append(f'<span data-gutter="{gutter}"{mark}>{_coloured(text, _C)}</span>')
    return _block(rows)


def _code(text: str, tokens: re.Pattern[str]) -> str:
    return _block(f"<span>{_coloured(line, tokens)}</span>" for line in text.strip().split("\n"))


def _block(rows: Iterable[str]) -> str:
    return f'<pre tabindex="0"><code>{"".join(rows)}</code></pre>'


def _coloured(line: str, tokens: re.Pattern[str]) -> str:
    parts, done = [], 0
    for token in (token for token in tokens.finditer(line) if token.lastgroup):
        parts += [_text(line[done : token.start()]), f'<span class="{token.lastgroup}">{_text(token[0])}</span>']
        done = token.end()
    return "".join(parts) + _text(line[done:])


def _prose(text: str) -> str:
    return re.sub("`([^`]+)`", r"<samp>\1</samp>", _text(text))


def _text(text: str) -> str:
    return escape(visible(text))
