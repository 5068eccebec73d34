"""This module draws the page of `pace explain --html`: each nest's source, plan and generated C side by side."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pace.driver.bits import bits_of
from pace.report.kit.markup import Content, page, tag
from pace.report.kit.table import Table
from pace.report.nests.excerpts import CAUSE, Excerpts, Line
from pace.report.nests.index import NestIndex, NestSite
from pace.report.nests.sentences import GUARD, explanation, single_loops, summary
from pace.support.english import counted

_C_WORDS = (
    "break case char const continue default do double else float for goto if inline int long restrict return short "
    "signed sizeof static struct switch typedef unsigned void volatile while"
)
_NUMBER = r"(?P<number>(?<![\w./])\d[\w.]*)"
_C = re.compile(
    rf'"(?:[^"\\]|\\.)*"|(?P<comment>//.*|/\*.*?(?:\*/|$))|(?P<word>\b(?:{_C_WORDS.replace(" ", "|")})\b)|{_NUMBER}'
)
_PLAN = re.compile(rf'"(?:[^"\\]|\\.)*"|(?P<comment>#.*)|(?P<word>^ *[a-z-]+|\binside\b)|{_NUMBER}')


def as_html(index: NestIndex) -> str:
    excerpts, job, target = Excerpts(), index.job, index.job.target
    sites = [site for site in index.sites if not site.is_single_loop]
    compiler = f"{target.compiler} {target.compiler_major} on {target.architecture}"
    header = [
        tag("h1", f"{job.source}: {summary(index.sites)}"),
        tag("p", f"For {compiler}, with the machine's {job.machine.source} figures. {GUARD}"),
        tag("p", bits_of(target).text),
        *(tag("p", warning, class_="kept") for warning in index.result.warnings),
    ]
    main = [
        _contents(index, sites) if sites else None,
        *(tag("p", sentence) for sentence in single_loops(index.sites)),
        *(_section(index, excerpts, number, site) for number, site in enumerate(sites)),
        tag("details", tag("summary", "The whole plan, for --pace-plan"), _code(index.result.plan, _PLAN)),
    ]
    body = [tag("header", header), tag("main", main)]
    return page(f"{job.source}: pace explain", body, Path(__file__).with_suffix(".css"))


def _contents(index: NestIndex, sites: list[NestSite]) -> Content:
    rows = []
    for number, remark in enumerate(site.remark for site in sites):
        link = tag("a", remark.nest or remark.function, href=f"#nest{number}")
        verbs = remark.transforms[:1] if remark.is_loop else (one.verb for one in index.applied(remark).directives)
        short = remark.reason or ", ".join(dict.fromkeys(verbs))
        rows.append((link, remark.line, tag("span", remark.status, class_=remark.status), _prose(short)))
    return Table(("Where", "Line", "Status", "In short"), rows).html()


def _section(index: NestIndex, excerpts: Excerpts, number: int, site: NestSite) -> Content:
    remark = site.remark
    status, place = tag("span", remark.status, class_=remark.status), tag("small", f"{remark.file}:{remark.line}")
    sentences = tag("ul", (tag("li", _prose(sentence), class_=kind) for kind, sentence in explanation(index, site)))
    panes = [("source", "Source", _source(excerpts.of(site)))]
    if distant := excerpts.distant_cause(site):
        panes.append(("source", f"The cause, in {distant[0]}", _source([distant[1]])))
    if remark.plan:
        panes.append(("plan", "Plan", _code(remark.plan, _PLAN)))
    if remark.code:
        size = counted(len(remark.code.strip().splitlines()), "line")
        panes.append(("generated", f"Generated C: kernel and guard, {size}", _code(remark.code, _C)))
    return tag(
        "section",
        tag("div", tag("h2", site.title, " ", status, " ", place), sentences, class_="remark"),
        tag("div", (tag("div", tag("h3", title), code, class_=kind) for kind, title, code in panes), class_="panes"),
        id=f"nest{number}",
    )


def _source(lines: list[Line]) -> Content:
    if not lines:
        return _block(tag("span", "The file cannot be read."))
    digits, room = max(4, len(str(lines[-1].number))), max(len(line.tag) for line in lines)
    rows = []
    for line in lines:
        gutter = f"{line.number:{digits}} {line.tag.ljust(room)}  "
        rows.append(tag("span", _highlighted(line.text, _C), data_gutter=gutter, class_="cause" * (line.tag == CAUSE)))
    return _block(rows)


def _code(text: str, tokens: re.Pattern[str]) -> Content:
    return _block(tag("span", _highlighted(line, tokens)) for line in text.strip().split("\n"))


def _block(rows: Content) -> Content:
    return tag("pre", tag("code", rows), tabindex=0)


def _highlighted(line: str, tokens: re.Pattern[str]) -> Iterator[Content]:
    """Yields the line's pieces. A match of a named group of `tokens` gets the group's name as its class."""
    done = 0
    for token in (token for token in tokens.finditer(line) if token.lastgroup):
        yield line[done : token.start()], tag("span", token[0], class_=token.lastgroup)
        done = token.end()
    yield line[done:]


def _prose(text: str) -> Content:
    """Sets what stands between backquotes as code."""
    return [tag("samp", part) if at % 2 else part for at, part in enumerate(re.split("`([^`]+)`", text))]
