"""Statements, the memory that they touch, and whole programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from axisfold.syntax.expressions import U32, U32X4, U64, Expr, Type, constant, walk
from axisfold.syntax.names import Name
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import OUR_FORM, Storage, TextureForm

ITEM_BITS = (8, 16, 32, 64)


@dataclass(frozen=True, eq=False)
class Memory:
    """A bound buffer or texture, or else `shared_words` of workgroup memory."""

    name: str
    element: Type = U32
    storage: Storage = Storage.BUFFER
    component: DType | None = None
    writable: bool = False
    atomic: bool = False
    shared_words: int = 0
    halves: bool = False  # a buffer that is only written, 16 bits at a time
    form: TextureForm = OUR_FORM

    def __getitem__(self, index: Expr) -> Expr:
        return Expr("atomic_load" if self.atomic else "load", self.element, (index,), self)

    def after(self, first: Expr, offset: int) -> Expr:
        """The element at `first + offset`, with the promise that the sum does not wrap."""
        return (
            Expr("load_after", self.element, (first, constant(offset)), self)
            if offset
            else self[first]
        )

    def item(self, bits: int, first: Expr, index: Expr) -> Expr:
        """As `after`, but counting items of so many bits, whatever the memory's elements are."""
        return Expr(f"load_item{bits}", U64 if bits == 64 else U32, (first, index), self)

    def update(self, op: Literal["add", "exchange"], index: Expr, value: Expr) -> Expr:
        """Changes a word atomically each time that it is evaluated, and is what the word held."""
        return Expr(f"atomic_{op}", self.element, (index, value), self)

    def fetch(self, coordinates: Sequence[Expr]) -> Expr:
        """The texel at (x, y, z), each component widened to 32 bits."""
        return Expr("fetch", U32X4, tuple(coordinates), self)


@dataclass(frozen=True)
class Statement:
    """What `op` does with its fields:

    | op                    | subject    | operands         |
    |-----------------------|------------|------------------|
    | let, variable, assign | the name   | value            |
    | store, atomic_...     | the memory | index, value     |
    | store_item...         | the memory | first, index, value |
    | publish, store_half   | the memory | index, value     |
    | store_texel           | the memory | x, y, z, value   |
    | if, while             |            | condition        |
    | return                |            | value            |
    | comment               | the text   |                  |
    | barrier, before_...   |            |                  |
    | vectorize...          |            |                  |

    `publish` is a store that other workgroups may read within the same dispatch. `vectorize`
    promises that the turns of the loop after it may run side by side.
    """

    op: str
    subject: Name | str | Memory | None = None
    operands: tuple[Expr, ...] = ()
    body: tuple["Statement", ...] = ()

    @property
    def sets_name(self) -> bool:
        return self.op in ("let", "variable", "assign")


@dataclass(frozen=True)
class Program:
    """A kernel. `header` is the comment that opens its source."""

    header: tuple[str, ...]
    workgroup_size: int
    bindings: tuple[Memory, ...]
    shared: tuple[Memory, ...]
    body: tuple[Statement, ...]

    @property
    def arguments(self) -> dict[str, Type]:
        """The arguments that it reads, in the order of their block."""
        return {node.detail: node.type for node in nodes(self.body) if node.op == "argument"}


def flatten(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        yield from flatten(statement.body)


def nodes(body: Sequence[Statement]) -> Iterator[Expr]:
    return walk([operand for statement in flatten(body) for operand in statement.operands])


def names_read(expressions: Sequence[Expr]) -> set[Name | str]:
    return {node.detail for node in walk(expressions) if node.op in ("name", "variable")}


def without_unused(body: Sequence[Statement]) -> tuple[Statement, ...]:
    """Drop the names that nothing needs, so that kernels may compute what only some use."""
    needs: dict[object, set[Name | str]] = {}
    for statement in flatten(body):
        owner = statement.subject if statement.sets_name else None
        needs.setdefault(owner, set()).update(names_read(statement.operands))
    used: set[object] = set()
    pending: list[object] = [None]
    while pending:
        if (name := pending.pop()) not in used:
            used.add(name)
            pending.extend(needs.get(name, ()))

    def kept(statements: Sequence[Statement]) -> tuple[Statement, ...]:
        return tuple(
            replace(statement, body=kept(statement.body)) if statement.body else statement
            for statement in statements
            if not statement.sets_name or statement.subject in used
        )

    return kept(body)
