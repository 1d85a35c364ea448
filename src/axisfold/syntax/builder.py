"""Write statements in the order that they run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from axisfold.syntax.expressions import Expr, constant, walk
from axisfold.syntax.names import Name, noun_for, spell
from axisfold.syntax.numbering import ValueNumbers
from axisfold.syntax.statements import Memory, Statement, flatten, names_read, without_unused

#: An expression of more nodes than this gets a line of its own, which keeps lines readable.
LONGEST_INLINE = 10


class Body:
    """A function's statements.

    An expression is evaluated by the statement that uses it, so one that reads a variable sees
    its value at that point; `let` fixes a value earlier. A value that has a name already is never
    worked out again.
    """

    def __init__(self, taken_names: Sequence[str] = ()) -> None:
        self._statements: list[Statement] = []
        self._taken_names = taken_names
        self._numbers = ValueNumbers()
        self._in_scope: dict[int, Expr] = {}  # names, by the numbers of their values

    def statements(self) -> tuple[Statement, ...]:
        body = without_unused(self._statements)
        names = (each.subject for each in flatten(body))
        spell(dict.fromkeys(name for name in names if isinstance(name, Name)), self._taken_names)
        return body

    def let(self, name: str, value: Expr) -> Expr:
        return self.let_all([name], [value])[0]

    def let_all(self, names: Sequence[str], values: Sequence[Expr]) -> tuple[Expr, ...]:
        return self._settle(values, names)

    def variable(self, name: str, value: Expr) -> Expr:
        return self._declare("variable", name, *self._settle([value]))

    def assign(self, variable: Expr, value: Expr) -> None:
        self.assign_all([variable], [value])

    def assign_all(self, variables: Sequence[Expr], values: Sequence[Expr]) -> None:
        """Every value is read before any variable changes."""
        changes: dict[Expr, Expr] = {}
        for variable, value in zip(variables, self._settle(values), strict=True):
            if value is not variable:
                if names_read([value]) & {each.detail for each in changes}:
                    value = self.let(f"next_{variable.detail.stem}", value)
                changes[variable] = value
        for variable, value in changes.items():
            self._statements.append(Statement("assign", variable.detail, (value,)))
            self._numbers.forget(variable)

    def emit(self, op: str, memory: Memory | None = None, *operands: Expr) -> None:
        settled = self._settle(operands)
        self._statements.append(Statement(op, memory, settled))

    def store(self, memory: Memory, index: Expr, value: Expr) -> None:
        self.emit("store", memory, index, value)

    def store_item(self, memory: Memory, bits: int, first: Expr, index: Expr, value: Expr) -> None:
        """Where `Memory.item` would read it."""
        self.emit(f"store_item{bits}", memory, first, index, value)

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
        self._numbers.forget_variables()  # An earlier trip may have changed any of them.
        with self._block("while", condition):
            yield

    @contextmanager
    def in_vectors(self, count: Expr, masked_from: Expr | None = None) -> Iterator[Expr]:
        """A loop whose turns may run side by side.

        Masks slow every vector of a loop, so the lanes that need them get a copy of it.
        """
        lane = self.variable("lane", constant(0))
        self.emit("vectorize")
        with self.while_(lane < (count if masked_from is None else masked_from)):
            yield lane
            self.assign(lane, lane + 1)
        if masked_from is not None:
            copy = replace(self._statements[-1], operands=(lane < count,))
            self._statements += [Statement("vectorize_with_masks"), copy]

    @contextmanager
    def _block(self, op: str, condition: Expr) -> Iterator[None]:
        outer, self._statements = self._statements, []
        in_scope = dict(self._in_scope)
        yield
        outer.append(Statement(op, None, (condition,), tuple(self._statements)))
        self._statements, self._in_scope = outer, in_scope

    def _declare(self, op: str, stem: str, value: Expr) -> Expr:
        name = Name(stem)
        self._statements.append(Statement(op, name, (value,)))
        return Expr("name" if op == "let" else "variable", value.type, detail=name)

    def _settle(self, roots: Sequence[Expr], names: Sequence[str] = ()) -> tuple[Expr, ...]:
        """Give a line of its own to each part that has a name, is long, or is used twice."""
        numbers = self._numbers.of(walk(roots))
        distinct = {number: node for node, number in numbers.items()}
        needed = (node for number, node in distinct.items() if number not in self._in_scope)
        uses = Counter(numbers[each] for node in needed for each in node.operands)
        uses.update(ends := [numbers[root] for root in roots])
        asked = dict(zip(ends, names, strict=False))
        hints = {number: node.hint for node, number in numbers.items() if node.hint} | asked
        settled: dict[int, Expr] = {}
        lengths: dict[Expr, int] = {}
        for node, number in numbers.items():
            if number in settled:
                continue
            if not node.operands and not (node.op == "variable" and number in asked):
                settled[number] = node
            elif number in self._in_scope:
                settled[number] = self._in_scope[number]
            else:
                operands = tuple(settled[numbers[each]] for each in node.operands)
                value = Expr(node.op, node.type, operands, node.detail)
                is_read = node.op == "component" and operands[0].op == "name"
                lengths[value] = sum(lengths.get(each, 1) for each in operands) + (not is_read)
                is_long = lengths[value] > LONGEST_INLINE and number not in ends
                if number in hints or is_long or (uses[number] > 1 and not is_read):
                    value = self._declare("let", hints.get(number) or noun_for(node), value)
                    self._in_scope[number] = value
                    self._numbers.bind(value, number)
                settled[number] = value
        return tuple(settled[number] for number in ends)
