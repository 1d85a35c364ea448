"""About how many instructions a GPU needs for some expressions."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from axisfold.syntax.expressions import F64, U64, Expr, placeholder, walk
from axisfold.syntax.functions import Function
from axisfold.syntax.numbering import ValueNumbers
from axisfold.syntax.statements import flatten
from axisfold.syntax.wide import WIDE_OPERATIONS

#: Any other operation is one instruction. Those of 0 only rename registers, or are modifiers of
#: the instruction that uses them. Half floats are widened as they are unpacked.
_INSTRUCTIONS = {
    **dict.fromkeys(("constant", "name", "variable", "argument", "builtin"), 0),
    **dict.fromkeys(("component", "vector", "to_bits", "from_bits", "not", "negate", "carry"), 0),
    **dict.fromkeys(("from_low_half", "from_high_half"), 0),
    **dict.fromkeys(("divide", "exp", "log", "sqrt"), 2),
}
_BITWISE = ("and", "or", "xor")
#: One instruction does an operation together with one of these among its operands.
_FUSES_WITH = {
    "add": ("multiply", "shift_left", "carry"),
    "subtract": ("multiply", "carry"),
    **dict.fromkeys(_BITWISE, (*_BITWISE, "less", "greater", "equal", "unequal")),
}
#: An H100 does float64 arithmetic at half the rate; most other GPUs are far slower still.
FLOAT64_SLOWDOWN = 2


def instruction_count(roots: Sequence[Expr]) -> int:
    """Equal expressions count once, and the body of a loop as one trip."""
    numbers = ValueNumbers().of(walk(roots))
    distinct = {number: node for node, number in numbers.items()}.values()
    uses = Counter(numbers[each] for node in distinct for each in node.operands)
    uses.update(numbers[root] for root in roots)
    total, fused = 0, set()
    for node in distinct:
        total += _instructions(node)
        inner = (each for each in node.operands if each.op in _FUSES_WITH.get(node.op, ()))
        if node.type is not U64 and any(
            uses[numbers[each]] == 1 and numbers[each] not in fused for each in inner
        ):
            total -= _slowdown(node)
            fused.add(numbers[node])
    return total


def _instructions(node: Expr) -> int:
    if node.op == "call":
        return _of_function(node.detail)
    if node.op in WIDE_OPERATIONS and node.operands[-1].type is U64:
        parameters = (placeholder(str(n), each.type) for n, each in enumerate(node.operands))
        return instruction_count([WIDE_OPERATIONS[node.op](*parameters)])
    return _INSTRUCTIONS.get(node.op, 1) * _slowdown(node)


def _slowdown(node: Expr) -> int:
    return FLOAT64_SLOWDOWN if node.type is F64 else node.type.words


@cache
def _of_function(function: Function) -> int:
    return instruction_count([value for each in flatten(function.body) for value in each.operands])
