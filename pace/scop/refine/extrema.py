"""This pass gives a running minimum or maximum in a scalar the form that later stages recognize.

    if (e < x) x = e      =>      x = e < x ? e : x

The source may skip a store to an array, so only variables are rewritten.
"""

from pace.ir.expr import Assign, Call, IfThen, Instruction, Select, Var, walk
from pace.ir.updates import operation
from pace.scop.tree import Nodes, map_statements
from pace.support.records import replace


def as_selects(nodes: Nodes) -> Nodes:
    return map_statements(nodes, lambda statement: [replace(statement, body=tuple(map(_rewritten, statement.body)))])


def _rewritten(instruction: Instruction) -> Instruction:
    match instruction:
        case IfThen(condition, (Assign(Var() as target, value),), ()):
            update = Assign(target, Select(condition, value, target, target.type))
            if operation(update) in ("min", "max") and not any(isinstance(node, Call) for node in walk(value)):
                return update
        case IfThen(condition, then, otherwise):
            return IfThen(condition, tuple(map(_rewritten, then)), tuple(map(_rewritten, otherwise)))
    return instruction
