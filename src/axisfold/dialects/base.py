"""From a kernel tree to text. A dialect adds tables of spellings and the declarations."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from axisfold.dialects.shader import Shader, Slot
from axisfold.syntax.expressions import BOOL, F32, F64, U32, U64, Expr, Type
from axisfold.syntax.functions import Function
from axisfold.syntax.items import load_from_words, store_in_words
from axisfold.syntax.statements import Memory, Program, Statement
from axisfold.syntax.wide import WIDE_OPERATIONS, WORD_OPERATIONS
from axisfold.tensors.storage import VECTOR_BYTES, Storage, round_up

INDENT = "    "
LINE_WIDTH = 100

#: An operation's spelling is looked up as "op.type" (its last operand's) and then as "op". In a
#: spelling, {0} is an operand, {type} the result's type and {all} every operand.
INFIX = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "remainder": "{0} % {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "shift_left": "{0} << {1}",
    "shift_right": "{0} >> {1}",
    "less": "{0} < {1}",
    "greater": "{0} > {1}",
    "at_most": "{0} <= {1}",
    "at_least": "{0} >= {1}",
    "equal": "{0} == {1}",
    "unequal": "{0} != {1}",
    "not": "~{0}",
    "not.bool": "!{0}",
    "negate": "-{0}",
}
COMMON = INFIX | {
    "minimum": "min({all})",
    "maximum": "max({all})",
    "sqrt": "sqrt({all})",
    "exp": "exp({all})",
    "log": "log({all})",
    "floor": "floor({all})",
    "vector": "{type}({all})",
    "convert": "{type}({all})",
    "load": "{memory}[{all}]",
    "atomic_load": "{memory}[{all}]",
    "load_after": "{memory}[{0} + {1}]",
    "broadcast": "{memory}[{0}]",
}
HALF_OPERATIONS = {"from_low_half", "from_high_half"}
SUBGROUP_OPERATIONS = {
    "subgroup_add": "subgroupAdd({all})",
    "subgroup_minimum": "subgroupMin({all})",
    "subgroup_maximum": "subgroupMax({all})",
    "subgroup_shuffle": "subgroupShuffleXor({all})",
    "subgroup_read": "subgroupShuffle({all})",
}
C_STATEMENTS = {
    "let": "{type} {name} = {0};",
    "variable": "{type} {name} = {0};",
    "assign": "{name} = {0};",
    "store": "{name}[{0}] = {1};",
    "if": "if ({0}) {{",
    "while": "while ({0}) {{",
    "return": "return {0};",
    "comment": "// {name}",
    **dict.fromkeys(("vectorize", "vectorize_with_masks"), "// The lanes are independent."),
}
#: An operator within another gets parentheses: the languages disagree on precedence.
OPERATOR_STARTS = ("{0}", "~", "!", "-")
#: Larger integers are bit patterns, and read better in hexadecimal.
LARGEST_DECIMAL = 30_000


class Dialect(ABC):
    """Writes one program, and notes on the way what its preamble must declare."""

    entry: ClassVar[str] = "main"
    types: ClassVar[Mapping[Type, str]]
    builtins: ClassVar[Mapping[str, str]]
    expressions: ClassVar[Mapping[str, str]]
    statements: ClassVar[Mapping[str, str]]
    float_suffixes: ClassVar[Mapping[Type, str]]
    has_wide_integers: ClassVar[bool] = False  # or else they are pairs of words

    def __init__(self, program: Program) -> None:
        self.program = program
        self.arguments = program.arguments
        self.argument_bytes = round_up(max(4 * len(self.arguments), 1), VECTOR_BYTES)
        self.push_constants = False
        self.used: set[str] = set()  # operations, built-ins and types
        self._functions: dict[Function, list[str]] = {}

    @abstractmethod
    def preamble(self) -> list[str]:
        """Directives, bindings and the argument block."""

    @abstractmethod
    def entry_opening(self) -> list[str]: ...

    @abstractmethod
    def fetch(self, texture: Memory, coordinates: Sequence[str]) -> str: ...

    @abstractmethod
    def store_texel(self, texture: Memory, coordinates: Sequence[str], components: str) -> str: ...

    def function_opening(self, function: Function) -> str:
        parameters = ", ".join(f"{self.type(p.type)} {p.detail}" for p in function.parameters)
        return f"{self.type(function.returns)} {function.name}({parameters}) {{"

    def address_space(self, memory: Memory) -> str:
        return ""

    def component(self, vector: str, node: Expr) -> str:
        return f"{vector}.{'xyzw'[node.detail]}"

    def shader(self) -> Shader:
        body = list(self._lines(self.program.body))
        sections = [
            [f"// {line}".rstrip() for line in self.program.header],
            self.preamble(),
            *self._functions.values(),
            [*self.entry_opening(), *body, "}"],
        ]
        features = {"float64"} if F64.value in self.used else set()
        if any(name.startswith("subgroup") for name in self.used):
            features.add("subgroups")
        return Shader(
            self.first_line() + "\n\n".join(_fitted(lines) for lines in sections) + "\n",
            self.entry,
            self.program.workgroup_size,
            tuple(
                Slot(m.name, m.storage, m.writable, m.component, m.form)
                for m in self.program.bindings
            ),
            self.argument_bytes,
            self.push_constants,
            frozenset(features),
        )

    def first_line(self) -> str:
        """What must come even before the header comment."""
        return ""

    def argument_fields(self) -> list[tuple[str, str]]:
        """Names and types, padded to the size of the block."""
        spare = self.argument_bytes // 4 - len(self.arguments)
        fields = [*self.arguments.items(), *((f"unused{n}", U32) for n in range(spare))]
        return [(name, self.type(type)) for name, type in fields]

    def type(self, type: Type) -> str:
        self.used.add(type.value)
        return self.types[type]

    def _lines(self, body: Sequence[Statement], depth: int = 1) -> Iterator[str]:
        for statement in body:
            subject = statement.subject
            if statement.op not in self.statements and statement.op.startswith("store_item"):
                assert isinstance(subject, Memory)
                first, index, value = statement.operands
                bits = int(statement.op.removeprefix("store_item"))
                yield from self._lines(store_in_words(subject, bits, first + index, value), depth)
                continue
            self.used.add(statement.op)
            operands = [self._text(operand) for operand in statement.operands]
            if statement.op == "store_texel" and isinstance(subject, Memory):
                line = self.store_texel(subject, _coordinates(subject, operands), operands[-1])
            else:
                line = self.statements[statement.op].format(
                    *operands,
                    name=subject.name if isinstance(subject, Memory) else subject,
                    space=isinstance(subject, Memory) and self.address_space(subject),
                    type=self.type(statement.operands[0].type) if operands else None,
                )
            if statement.op == "comment" and statement is not body[0]:
                yield ""
            yield INDENT * depth + line
            if statement.op in ("if", "while"):
                yield from self._lines(statement.body, depth + 1)
                yield INDENT * depth + "}"

    def _text(self, node: Expr, nested: bool = False) -> str:
        node = self._emulated(node)
        self.used.update((node.op, node.type.value))
        match node.op:
            case "constant":
                text = self._literal(node)
                return f"({text})" if nested and text.startswith("-") else text
            case "name" | "variable":
                return str(node.detail)
            case "argument":
                return f"args.{node.detail}"
            case "builtin":
                self.used.add(node.detail)
                return self.builtins[node.detail]
            case "component":
                return self.component(self._text(node.operands[0], nested=True), node)
            case "call":
                self._define(node.detail)
                return f"{node.detail.name}({', '.join(self._argument_list(node))})"
            case "fetch":
                return self.fetch(node.detail, _coordinates(node.detail, self._argument_list(node)))
        typed = node if node.op == "vector" else node.operands[-1]
        spelling = self.expressions.get(f"{node.op}.{typed.type.value}")
        spelling = spelling or self.expressions[node.op]
        if spelling.startswith(OPERATOR_STARTS):
            text = spelling.format(*(self._text(operand, nested=True) for operand in node.operands))
            return f"({text})" if nested else text
        operands = self._argument_list(node)
        return spelling.format(
            *operands,
            all=", ".join(operands),
            type=self.types[node.type],
            memory=node.detail and node.detail.name,
            space=node.detail and self.address_space(node.detail),
        )

    def _argument_list(self, node: Expr) -> list[str]:
        # In WGSL, a bare `a < b, c > d` would open a template list.
        return [self._text(operand, nested=operand.op == "less") for operand in node.operands]

    def _emulated(self, node: Expr) -> Expr:
        is_wide = node.op in WIDE_OPERATIONS and node.operands[-1].type is U64
        if is_wide and not self.has_wide_integers:
            return WIDE_OPERATIONS[node.op](*node.operands)
        if node.op.startswith("load_item") and node.op not in self.expressions:
            first, index = node.operands
            bits = int(node.op.removeprefix("load_item"))
            return load_from_words(node.detail, bits, first + index)
        if node.op in WORD_OPERATIONS and node.op not in self.expressions:
            return WORD_OPERATIONS[node.op](*node.operands)
        return node

    def _literal(self, node: Expr) -> str:
        value = node.detail
        if node.type is BOOL:
            return "true" if value else "false"
        if node.type.is_float:
            digits = str(np.float32(value) if node.type is F32 else value)
            return digits + self.float_suffixes[node.type]
        if node.type is U32:
            return f"{value}u" if value <= LARGEST_DECIMAL else f"{value:#x}u"
        return self._text(Expr("vector", U64, (node[0], node[1])), nested=True)

    def _define(self, function: Function) -> None:
        if function not in self._functions:
            body = list(self._lines(function.body))  # This defines its callees first.
            summary = [f"// {function.summary}"] if function.summary else []
            self._functions[function] = [*summary, self.function_opening(function), *body, "}"]


def _fitted(lines: Sequence[str]) -> str:
    """As one text, with the long ones wrapped. No line but a directive minds where it breaks."""
    wrapped = []
    for line in "\n".join(lines).strip("\n").split("\n"):
        if len(line) > LINE_WIDTH and not line.startswith("#"):
            margin = " " * (len(line) - len(line.lstrip()))
            margin += "// " if line.lstrip().startswith("//") else INDENT
            line = textwrap.fill(line, LINE_WIDTH, subsequent_indent=margin, break_long_words=False)
        wrapped.append(line)
    return "\n".join(wrapped)


def _coordinates(texture: Memory, operands: Sequence[str]) -> Sequence[str]:
    return operands[: 2 if texture.storage is Storage.TEXTURE_2D else 3]


def component_class(texture: Memory) -> int:
    """0, 1 or 2 for float, signed and unsigned components: the order of the dialects' tables."""
    assert texture.component is not None
    kind = "float" if texture.form.is_normalized else texture.component.kind
    return ("float", "signed", "unsigned").index(kind)
