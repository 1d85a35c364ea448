"""Typed expressions. Python's operators build them, and fold what is already known."""

import enum
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")


class Type(enum.Enum):
    """Integers are unsigned and wrap. `U64` is a vector of two words, low first, on every API."""

    BOOL = "bool"
    U32 = "u32"
    U64 = "u64"
    U32X4 = "u32x4"
    F32 = "f32"
    F64 = "f64"

    @property
    def words(self) -> int:
        return 4 if self is Type.U32X4 else 2 if self in (Type.U64, Type.F64) else 1

    @property
    def is_float(self) -> bool:
        return self in (Type.F32, Type.F64)

    @property
    def mask(self) -> int:
        return (1 << 32 * self.words) - 1


BOOL, U32, U64, U32X4, F32, F64 = Type
WORD_VECTORS = {1: U32, 2: U64, 4: U32X4}


def _binary(op: str, swapped: bool = False) -> Callable[["Expr", "Operand"], "Expr"]:
    def method(self: "Expr", other: "Operand") -> "Expr":
        left, right = _alike(self, other)
        return _apply(op, right, left) if swapped else _apply(op, left, right)

    return method


@dataclass(frozen=True, eq=False, slots=True)
class Expr:
    """`detail` is a constant's value, a name, a component's position, a function or a memory.

    An expression with a `hint` gets a line of its own under that name.
    """

    op: str
    type: Type
    operands: tuple["Expr", ...] = ()
    detail: Any = None
    hint: str | None = None

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swapped=True)
    __mul__ = __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swapped=True)
    __floordiv__, __mod__ = _binary("divide"), _binary("remainder")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rlshift__ = _binary("shift_left"), _binary("shift_left", swapped=True)
    __rshift__ = _binary("shift_right")
    __lt__, __gt__ = _binary("less"), _binary("greater")
    __le__, __ge__ = _binary("at_most"), _binary("at_least")
    equals, differs = _binary("equal"), _binary("unequal")

    def __invert__(self) -> "Expr":
        if self.op == "constant":
            return constant(not self.detail if self.type is BOOL else ~self.detail, self.type)
        return Expr("not", self.type, (self,))

    def __neg__(self) -> "Expr":
        return Expr("negate", self.type, (self,)) if self.type.is_float else 0 - self

    def __getitem__(self, position: int) -> "Expr":
        """One word of a vector. A single word is its own word 0."""
        if self.type is U32:
            return self
        if self.op == "vector":
            return self.operands[position]
        if self.op == "constant":
            return constant(self.detail >> 32 * position)
        return Expr("component", U32, (self,), position)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value until the kernel runs")

    def named(self, hint: str) -> "Expr":
        return replace(self, hint=hint) if self.operands else self

    def is_constant(self, value: float) -> bool:
        return self.op == "constant" and bool(self.detail == value)


Operand = Expr | int | float


def constant(value: float, type: Type = U32) -> Expr:
    if type is BOOL:
        return Expr("constant", type, detail=bool(value))
    return Expr("constant", type, detail=float(value) if type.is_float else int(value) & type.mask)


TRUE, FALSE = constant(True, BOOL), constant(False, BOOL)


def builtin(name: str) -> Expr:
    return Expr("builtin", U32, detail=name)


def placeholder(name: str, type: Type) -> Expr:
    """A value from outside the expression, such as a function's parameter."""
    return Expr("name", type, detail=name)


def argument(name: str, type: Type = U32) -> Expr:
    """A value that the host supplies. The wide types arrive as two words."""
    if type.words == 1:
        return Expr("argument", type, detail=name)
    return from_words([argument(f"{name}_low"), argument(f"{name}_high")], type)


def select(condition: Expr, if_true: Operand, if_false: Operand) -> Expr:
    """Both sides are evaluated."""
    yes, no = _alike(if_true, if_false)
    if condition.op == "constant":
        return yes if condition.detail else no
    return Expr("select", yes.type, (condition, yes, no))


def minimum(a: Operand, b: Operand) -> Expr:
    return _apply("minimum", *_alike(a, b))


def maximum(a: Operand, b: Operand) -> Expr:
    return _apply("maximum", *_alike(a, b))


def intrinsic(op: str, *operands: Expr, type: Type | None = None) -> Expr:
    """An operation from the dialects' tables, of its first operand's type unless told."""
    return Expr(op, type or operands[0].type, operands)


def shift_right_signed(word: Expr, amount: int) -> Expr:
    return intrinsic("shift_right_signed", word, constant(amount)) if amount else word


def convert(value: Expr, type: Type) -> Expr:
    """The same number in another type. A float that becomes an integer must be in its range."""
    if value.op == "constant":
        return constant(value.detail, type)
    return value if value.type is type else Expr("convert", type, (value,))


def vector(words: Sequence[Expr]) -> Expr:
    return words[0] if len(words) == 1 else Expr("vector", WORD_VECTORS[len(words)], tuple(words))


def to_bits(value: Expr) -> Expr:
    if not value.type.is_float:
        return value
    if value.op == "from_bits":
        return value.operands[0]
    return Expr("to_bits", WORD_VECTORS[value.type.words], (value,))


def from_bits(bits: Expr, type: Type) -> Expr:
    if not type.is_float:
        return bits
    return bits.operands[0] if bits.op == "to_bits" else Expr("from_bits", type, (bits,))


def to_words(value: Expr) -> list[Expr]:
    bits = to_bits(value)
    return [bits[position] for position in range(value.type.words)]


def from_words(words: Sequence[Expr], type: Type) -> Expr:
    return from_bits(vector(words), type)


def pairwise(join: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Join items in a balanced tree: rounding errors grow with its depth, not its size."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return join(pairwise(join, items[:half]), pairwise(join, items[half:]))


def walk(roots: Sequence[Expr]) -> Iterator[Expr]:
    """Each distinct node once, after its operands."""
    seen: set[Expr] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending.extend((operand, False) for operand in reversed(node.operands))


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "less": operator.lt,
    "greater": operator.gt,
    "at_most": operator.le,
    "at_least": operator.ge,
    "equal": operator.eq,
    "unequal": operator.ne,
}
_ON_INTEGERS: dict[str, Callable[[Any, Any], Any]] = _COMPARISONS | {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.floordiv,
    "remainder": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "minimum": min,
    "maximum": max,
}
_COMMUTATIVE = ("add", "multiply", "and", "or", "xor")


def _alike(a: Operand, b: Operand) -> tuple[Expr, Expr]:
    """Python numbers take the type of the expression beside them."""
    type = a.type if isinstance(a, Expr) else b.type if isinstance(b, Expr) else U32
    left, right = (x if isinstance(x, Expr) else constant(x, type) for x in (a, b))
    if left.type is not right.type:
        raise TypeError(f"operands of types {left.type.value} and {right.type.value}")
    return left, right


def _apply(op: str, left: Expr, right: Expr) -> Expr:
    type = BOOL if op in _COMPARISONS else left.type
    if left is right and op in ("less", "greater"):
        return FALSE  # C compilers warn of it
    if left.op == right.op == "constant" and op in ("minimum", "maximum"):
        # Floats too: wgpu rejects a built-in function of nothing but float64 constants.
        return left if (left.detail < right.detail) == (op == "minimum") else right
    if not left.type.is_float:
        if left.op == right.op == "constant":
            return constant(_ON_INTEGERS[op](left.detail, right.detail), type)
        if left.op == "constant" and op in _COMMUTATIVE:
            left, right = right, left
        if right.op == "constant" and (simpler := _with_constant(op, left, right)) is not None:
            return simpler
    return Expr(op, type, (left, right))


def _are_one_and_zero(a: Expr, b: Expr) -> bool:
    return a.is_constant(1) and b.is_constant(0)


def _with_constant(op: str, left: Expr, right: Expr) -> Expr | None:
    all_set = True if left.type is BOOL else left.type.mask
    if right.detail == 0:
        if op == "unequal" and left.op == "select" and _are_one_and_zero(*left.operands[1:]):
            return left.operands[0]
        if op in ("add", "subtract", "or", "xor", "shift_left", "shift_right"):
            return left
        if op in ("multiply", "and"):
            return right
    if right.detail == 1 and op in ("multiply", "divide"):
        return left
    if right.detail == 1 and op == "remainder":
        return constant(0)
    if right.detail == all_set and op in ("and", "or"):
        return left if op == "and" else right
    return None
