"""Lengthens the rows of arrays, and of all the parameters that they are passed to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pace.aap.facts.index import Index
from pace.aap.facts.layouts import Key, Layouts, Member, extent_brackets
from pace.aap.facts.rewriting import Replacement
from pace.tao.emit import declarations

#: A file's name, or "" for what has external linkage.
_Node = tuple[str, Key]


class Group(NamedTuple):
    """Arrays and parameters that must have one layout, as each file sees them."""

    members: list[tuple[str, Member]]
    #: Why the layout must stay, or "".
    fault: str

    @property
    def is_private(self) -> bool:
        return all(member.is_static for _, member in self.members)

    @property
    def arrays(self) -> list[tuple[str, Member]]:
        return [(file, member) for file, member in self.members if member.place < 0 and member.is_defined]


def groups_of(files: Mapping[str, Layouts]) -> Iterator[Group]:
    """For a group that is not private, the verdict holds only if there are no other files."""
    views: dict[_Node, list[tuple[str, Member]]] = {}
    linked: dict[_Node, list[_Node]] = {}
    users: dict[str, set[str]] = {}
    for file, layouts in files.items():
        nodes = {(one.name, one.place): (file * one.is_static, (one.name, one.place)) for one in layouts.members}
        for member in layouts.members:
            views.setdefault(nodes[member.name, member.place], []).append((file, member))
        for one, other in layouts.links:
            linked.setdefault(nodes[one], []).append(nodes[other])
            linked.setdefault(nodes[other], []).append(nodes[one])
        for name in layouts.externals:
            users.setdefault(name, set()).add(file)
    seen: set[_Node] = set()
    for start in (node for node in views if node not in seen):
        found = [start]
        seen.add(start)
        for node in found:
            fresh = [other for other in dict.fromkeys(linked.get(node, ())) if other not in seen]
            seen.update(fresh)
            found += fresh
        members = [view for node in found for view in views[node]]
        faults = [member.fault for _, member in members]
        faults += [_outside_fault(name, views[file, (name, place)], users) for file, (name, place) in found if not file]
        if len({(member.element, member.extents) for _, member in members}) > 1:
            faults.append(f"{members[0][1].name}: its declarations do not agree")
        yield Group(members, next(filter(None, faults), ""))


def _outside_fault(name: str, views: list[tuple[str, Member]], users: Mapping[str, set[str]]) -> str:
    if sum(member.is_defined for _, member in views) != 1:
        return f"{name}: it does not have just one definition"
    others = sorted(users.get(name, set()) - {file for file, _ in views})
    return f"{name}: {others[0]} declares it in another way" if others else ""


def padded(index: Index, members: Iterable[Member], amounts: Sequence[int]) -> Iterator[Replacement]:
    for member in members:
        for item in index.declaring[member.name]:
            brackets, spans = extent_brackets(item, member), item.tokens.spans
            assert brackets is not None
            for opening, amount in zip(brackets, amounts, strict=True):
                if amount:
                    start, end = spans[opening][1], spans[item.tokens.partner[opening]][0]
                    before, after = declarations.around_padded_extent(amount)
                    yield from (Replacement(start, start, before), Replacement(end, end, after))


def name_suffix(member: Member, amounts: Sequence[int]) -> str:
    """It goes into the symbol's name, so that objects which disagree on the layout do not link."""
    extents = (extent + amount for extent, amount in zip(member.extents, amounts, strict=True))
    return declarations.padded_suffix(None if member.place < 0 else member.place, extents)
