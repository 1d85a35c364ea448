"""Write statements in the order that they run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count

from axisfold.syntax.expressions import Expr, walk
from axisfold.syntax.statements import Memory, Statement, names_read, without_unused

#: An expression of more nodes than this gets a line of its own, which keeps lines readable.
LONGEST_INLINE = 14


class Body:
    """A function's statements.

    An expression is evaluated by the statement that uses it, so one that reads a variable sees
    its value at that point; `let` fixes a value earlier.
    """

    def __init__(self, taken_names: Sequence[str] = ()) -> None:
        self._statements: list[Statement] = []
        self._names = set(taken_names)

    def statements(self) -> tuple[Statement, ...]:
        return without_unused(self._statements)

    def let(self, name: str, value: Expr) -> Expr:
        return self.let_all([name], [value])[0]

    def let_all(self, names: Sequence[str], values: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(
            self._declare("let", name, value) if value.operands or value.op == "variable" else value
            for name, value in zip(names, self._settle(values), strict=True)
        )

    def variable(self, name: str, value: Expr) -> Expr:
        return self._declare("variable", name, *self._settle([value]))

    def assign(self, variable: Expr, value: Expr) -> None:
        self.assign_all([variable], [value])

    def assign_all(self, variables: Sequence[Expr], values: Sequence[Expr]) -> None:
        """Every value is read before any variable changes."""
        changed: set[str] = set()
        assignments = []
        for variable, value in zip(variables, self._settle(values), strict=True):
            if value is not variable:
                if names_read([value]) & changed:
                    value = self._declare("let", f"next_{variable.detail}", value)
                changed.add(variable.detail)
                assignments.append(Statement("assign", variable.detail, (value,)))
        self._statements += assignments

    def emit(self, op: str, memory: Memory | None = None, *operands: Expr) -> None:
        settled = self._settle(operands)
        self._statements.append(Statement(op, memory, settled))

    def store(self, memory: Memory, index: Expr, value: Expr) -> None:
        self.emit("store", memory, index, value)

    def barrier(self) -> None:
        """Every invocation of the workgroup must reach it."""
        self.emit("barrier")

    def broadcast(self, name: str, shared: Memory, index: Expr) -> Expr:
        """A barrier, and then a word that all read alike, so later barriers may depend on it."""
        self.emit("before_broadcast")
        return self.let(name, Expr("broadcast", shared.element, (index,), shared))

    def comment(self, text: str) -> None:
        self._statements.append(Statement("comment", text))

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        if condition.is_constant(True):
            yield
        else:
            with self._block("if", *self._settle([condition])):
                yield

    @contextmanager
    def while_(self, condition: Expr) -> Iterator[None]:
        with self._block("while", condition):
            yield

    @contextmanager
    def _block(self, op: str, condition: Expr) -> Iterator[None]:
        outer, self._statements = self._statements, []
        yield
        outer.append(Statement(op, None, (condition,), tuple(self._statements)))
        self._statements = outer

    def _declare(self, op: str, name: str, value: Expr) -> Expr:
        numbered = (f"{name}_{number}" for number in count(2))
        name = next(each for each in chain([name], numbered) if each not in self._names)
        self._names.add(name)
        self._statements.append(Statement(op, name, (value,)))
        return Expr("name" if op == "let" else "variable", value.type, detail=name)

    def _settle(self, roots: Sequence[Expr]) -> tuple[Expr, ...]:
        """Give a line of its own to each part that has a hint, is long, or is used twice."""
        order = list(walk(roots))
        uses = Counter([*roots, *(operand for node in order for operand in node.operands)])
        settled: dict[Expr, Expr] = {}
        lengths: dict[Expr, int] = {}
        for node in order:
            if not node.operands:
                settled[node] = node
                continue
            operands = tuple(settled[operand] for operand in node.operands)
            value = Expr(node.op, node.type, operands, node.detail)
            is_plain_read = node.op == "component" and operands[0].op == "name"
            lengths[value] = sum(lengths.get(each, 1) for each in operands) + (not is_plain_read)
            is_long = lengths[value] > LONGEST_INLINE and node not in roots
            if node.hint or is_long or (uses[node] > 1 and not is_plain_read):
                value = self._declare("let", node.hint or "value", value)
            settled[node] = value
        return tuple(settled[root] for root in roots)
