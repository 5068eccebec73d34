"""This module pads the rows of arrays, and of all the parameters that they are passed to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pace.aap.facts.index import Index
from pace.aap.facts.layouts import Key, Layouts, Member, extent_brackets
from pace.aap.facts.rewriting import Replacement
from pace.tao.emit import declarations

#: A node pairs a member with its file's name, or with "" if it has external linkage.
_Node = tuple[str, Key]


class Group(NamedTuple):
    """A group holds the arrays and parameters that must share one layout, as each file declares them."""

    members: list[tuple[str, Member]]
    #: This says why the layout must stay as it is, or is "".
    obstacle: str

    @property
    def is_private(self) -> bool:
        return all(member.is_static for _, member in self.members)

    @property
    def arrays(self) -> list[tuple[str, Member]]:
        return [(file, member) for file, member in self.members if member.position < 0 and member.is_defined]


def groups_of(files: Mapping[str, Layouts]) -> Iterator[Group]:
    """Yields the connected components of the graph that links each array to the parameters that it is passed to.

    A group that is not private is safe to pad only if the program has no files besides these.
    """
    views: dict[_Node, list[tuple[str, Member]]] = {}
    linked: dict[_Node, list[_Node]] = {}
    users: dict[str, set[str]] = {}
    for file, layouts in files.items():
        nodes = {(one.name, one.position): (file * one.is_static, (one.name, one.position)) for one in layouts.members}
        for member in layouts.members:
            views.setdefault(nodes[member.name, member.position], []).append((file, member))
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
        obstacles = [member.obstacle for _, member in members]
        obstacles += [
            _external_obstacle(name, views[file, (name, position)], users)
            for file, (name, position) in found
            if not file
        ]
        if len({(member.element, member.extents) for _, member in members}) > 1:
            obstacles.append(f"{members[0][1].name}: its declarations do not agree")
        yield Group(members, next(filter(None, obstacles), ""))


def _external_obstacle(name: str, views: list[tuple[str, Member]], users: Mapping[str, set[str]]) -> str:
    if sum(member.is_defined for _, member in views) != 1:
        return f"{name}: it does not have just one definition"
    others = sorted(users.get(name, set()) - {file for file, _ in views})
    return f"{name}: {others[0]} declares it in another way" if others else ""


def padded(index: Index, members: Iterable[Member], amounts: Sequence[int]) -> Iterator[Replacement]:
    """Yields the replacements that add the amounts to the extents in every declaration of the members."""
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
    """Returns the suffix for the member's symbol, so that objects which disagree on the layout do not link."""
    extents = (extent + amount for extent, amount in zip(member.extents, amounts, strict=True))
    return declarations.padded_suffix(None if member.position < 0 else member.position, extents)
