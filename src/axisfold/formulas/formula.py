"""What a kernel computes, as steps that each use earlier ones."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from axisfold.formulas.casts import cast
from axisfold.formulas.records import field_of, record_of, words_in
from axisfold.formulas.ufuncs import UFUNCS, apply
from axisfold.reducers.base import Reducer
from axisfold.reducers.numbers import Number, bits_type
from axisfold.syntax.expressions import F32, F64, argument, constant, select, to_words
from axisfold.syntax.floats import opaque
from axisfold.tensors.dtypes import DType

#: A float constant between these is written out. Compilers would fold any other away wrongly.
_PLAIN_MAGNITUDES = (2.0**-126, 2.0**127)
#: Of a ufunc whose result no compiler may join with a later sum.
ROUNDED = "rounded"


class Step(NamedTuple):
    """What `op` does with its fields:

    | op             | operands             | detail                 |
    |----------------|----------------------|------------------------|
    | load           |                      | a `Load`               |
    | scalar         |                      | its argument's name    |
    | constant       |                      | its bits               |
    | reduce         | x, then any further  | a `Reduce`             |
    | where          | condition, yes, no   |                        |
    | cast, record   | the values           |                        |
    | a ufunc's name | its operands         | `ROUNDED`, or None     |
    """

    op: str
    operands: tuple[int, ...]
    dtype: DType
    detail: Any = None


class Load(NamedTuple):
    operand: Any  # its name in the shader; while it is being planned, its site
    word: int | None = None  # at which the value starts, in an operand of records


class Reduce(NamedTuple):
    reducer: Reducer
    further: tuple[str, ...]  # the options that the operands after the first stand for
    word: int | None = None  # at which the value starts, where the reducer gives a record


@dataclass(frozen=True)
class Formula:
    title: str
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    native: bool = False  # whether the device's built-ins follow IEEE

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.steps, self.outputs))

    @cached_property
    def depths(self) -> list[int]:
        """For each step, the most reductions on any way to it."""
        depths: list[int] = []
        for step in self.steps:
            below = max((depths[each] for each in step.operands), default=0)
            depths.append(below + (step.op == "reduce"))
        return depths

    @cached_property
    def reductions(self) -> dict[int, int]:
        """For each step that reduces, the first that has the same reducer and operands."""
        firsts: dict[object, int] = {}
        return {
            number: firsts.setdefault((step.detail.reducer, step.operands), number)
            for number, step in enumerate(self.steps)
            if step.op == "reduce"
        }

    @cached_property
    def inner_trips(self) -> int:
        """The most that the loops within its ufuncs take, for one element."""
        ufuncs = (step for step in self.steps if step.op in UFUNCS)
        return sum(UFUNCS[step.op].trips[words_in(step.dtype) - 1] for step in ufuncs)

    def needed(self, wanted: Iterable[int], through_reductions: bool = True) -> list[int]:
        """These steps and all that they use, in order."""
        found = set(wanted)
        for number in range(max(found, default=-1), -1, -1):
            if number in found and (through_reductions or self.steps[number].op != "reduce"):
                found.update(self.steps[number].operands)
        return sorted(found)

    def loads(self, wanted: Iterable[int], through_reductions: bool = True) -> list[Any]:
        """The operands that these steps read, each once."""
        steps = (self.steps[number] for number in self.needed(wanted, through_reductions))
        return list(dict.fromkeys(step.detail.operand for step in steps if step.op == "load"))

    def giving(self, outputs: Sequence[int]) -> "Formula":
        """With other outputs, and only the steps that those need."""
        numbers = {old: new for new, old in enumerate(self.needed(outputs))}
        steps = tuple(
            step._replace(operands=tuple(numbers[each] for each in step.operands))
            for step in map(self.steps.__getitem__, numbers)
        )
        return replace(self, steps=steps, outputs=tuple(numbers[each] for each in outputs))

    def replacing(self, changes: Mapping[int, Step]) -> "Formula":
        steps = tuple(changes.get(number, step) for number, step in enumerate(self.steps))
        return replace(self, steps=steps).giving(self.outputs)

    def evaluate(self, wanted: Sequence[int], known: Mapping[str, Number]) -> list[Number]:
        """`known` has an element of each operand, and each reduction under its `reduced_name`."""
        values: dict[int, Number] = {}
        for number in self.needed(wanted, through_reductions=False):
            step = self.steps[number]
            if step.op in ("load", "reduce"):
                is_load = step.op == "load"
                value = known[step.detail.operand if is_load else self.reduced_name(number)]
                if step.detail.word is not None:
                    value = field_of(value, step.detail.word, step.dtype)
            else:
                value = self._computed(step, [values[each] for each in step.operands])
            if value.place is None and value.dtype.bits < 32 and not value.dtype.is_float:
                value = replace(value, place=(value.bits, 0))  # Reducers find its bits by that.
            values[number] = value
        return [values[number] for number in wanted]

    def reduced_name(self, number: int) -> str:
        return f"reduced{self.reductions[number]}"

    def _computed(self, step: Step, operands: list[Number]) -> Number:
        match step.op:
            case "scalar":
                return Number.unpack(
                    step.dtype, to_words(argument(step.detail, bits_type(step.dtype))), 0
                )
            case "constant":
                return _constant(step.detail, step.dtype)
            case "cast":
                return cast(operands[0], step.dtype, self.native)
            case "record":
                return record_of(operands)
            case "where":
                yes, no = (each.cast(step.dtype).bits for each in operands[1:])
                return Number(step.dtype, select(operands[0].is_nonzero(), yes, no))
        result = apply(step.op, operands, step.dtype, self.native)
        if step.detail == ROUNDED:
            return Number.real(opaque(result.to_real(F64 if step.dtype.bits == 64 else F32)))
        return result


def _constant(bits: int, dtype: DType) -> Number:
    words = constant(bits, bits_type(dtype))
    if not dtype.is_float:
        sign = -(1 << dtype.bits) if dtype.kind == "signed" and bits >> dtype.bits - 1 else 0
        return Number(dtype, constant(bits + sign, words.type))
    real, code = (F64, "<d") if dtype.bits == 64 else (F32, "<f")
    (value,) = struct.unpack(code, bits.to_bytes(dtype.itemsize, "little"))
    if _PLAIN_MAGNITUDES[0] <= abs(value) <= _PLAIN_MAGNITUDES[1]:
        return Number.real(constant(value, real))
    return Number.real(opaque(Number(dtype, words).to_real(real)))
