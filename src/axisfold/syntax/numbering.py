"""Value numbering: expressions with the same number are sure to have the same value."""

from collections.abc import Hashable, Iterable
from itertools import count

from axisfold.syntax.expressions import Expr
from axisfold.syntax.statements import Memory


class ValueNumbers:
    def __init__(self) -> None:
        self._fresh = count()
        self._by_form: dict[Hashable, int] = {}
        self._lets: dict[Hashable, int] = {}
        self._variables: dict[Hashable, int] = {}

    def of(self, nodes: Iterable[Expr]) -> dict[Expr, int]:
        """Their numbers at this point of the program. Each node comes after its operands."""
        numbers: dict[Expr, int] = {}
        for node in nodes:
            if node.op in ("name", "variable"):
                known = self._lets if node.op == "name" else self._variables
                numbers[node] = known.setdefault(node.detail, next(self._fresh))
            elif _may_differ_each_time(node):
                numbers[node] = next(self._fresh)
            else:
                # As text, 0.0 and -0.0 differ.
                detail = repr(node.detail) if node.op == "constant" else node.detail
                form = (node.op, node.type, detail, *(numbers[each] for each in node.operands))
                numbers[node] = self._by_form.setdefault(form, next(self._fresh))
        return numbers

    def bind(self, name: Expr, number: int) -> None:
        self._lets[name.detail] = number

    def forget(self, variable: Expr) -> None:
        self._variables.pop(variable.detail, None)

    def forget_variables(self) -> None:
        self._variables.clear()


def _may_differ_each_time(node: Expr) -> bool:
    if isinstance(node.detail, Memory):
        return node.detail.writable or node.detail.shared_words > 0
    return node.op.startswith("subgroup")
