"""The reductions of a formula that can run side by side, with the arithmetic around them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from axisfold.formulas.formula import Formula
from axisfold.formulas.records import MOST_WORDS, RECORDS
from axisfold.formulas.ufuncs import settled
from axisfold.reducers.costs import Costs, LoopCost
from axisfold.reducers.fused import MASK_OPTION, SOURCE, FusedReducers
from axisfold.reducers.items import Item, State
from axisfold.reducers.numbers import Number
from axisfold.syntax.cost import instruction_count
from axisfold.syntax.expressions import WORD_VECTORS, placeholder, to_bits
from axisfold.tensors.dtypes import FLOAT32, FLOAT64, DType
from axisfold.tensors.storage import ceil_div


@dataclass(frozen=True)
class Stage(FusedReducers):
    """An item holds an element of each operand, and the results of the stages before."""

    formula: Formula
    steps: tuple[int, ...]  # one for each member
    varying: frozenset[str]  # the operands that change along the reduced axes

    neutral = None

    @property
    def title(self) -> str:
        return self.formula.title

    @property
    def inner_trips(self) -> int:
        return self.formula.inner_trips

    @cached_property
    def operands(self) -> list[int]:
        return [each for number in self.steps for each in self.formula.steps[number].operands]

    def items_for(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        each_members = [self._items(item) for item in items]
        return list(zip(*each_members, strict=True))

    def reduced(self, state: State) -> dict[str, Number]:
        """Each member's result, by its name in the formula."""
        names = map(self.formula.reduced_name, self.steps)
        return {name: FusedReducers.finish(self, state, n, {}) for n, name in enumerate(names)}

    def finish(self, state: State, position: int, closing: Mapping[str, Number]) -> Number:
        wanted = self.formula.outputs[position]
        return self.formula.evaluate([wanted], {**closing, **self.reduced(state)})[0]

    def costs(self, in_order: bool = False) -> Costs:
        own = super().costs(in_order)
        each, once = instructions(self.formula, tuple(self.operands), self.varying)
        accumulating, folding = (LoopCost(x.element + each, x.trip) for x in own[:2])
        _, closing = instructions(self.formula, self.formula.outputs, self.varying)
        is_last = self.formula.depths[self.steps[0]] == max(self.formula.depths)
        return Costs(accumulating, folding, own.combine, own.finish + once + closing * is_last)

    def _items(self, item: Item) -> list[Item]:
        numbers = self.formula.evaluate(self.operands, {SOURCE: item.number, **item.others})
        values, items = dict(zip(self.operands, map(_settled, numbers), strict=True)), []
        for step in map(self.formula.steps.__getitem__, self.steps):
            x, *rest = (values[each] for each in step.operands)
            others, valid = dict(zip(step.detail.further, rest, strict=True)), item.valid
            if MASK_OPTION in others:
                valid &= others.pop(MASK_OPTION).is_nonzero()
            items.append(Item(x, valid, item.position, others))
        return items


def stages_of(formula: Formula, varying: frozenset[str]) -> tuple[Stage, ...]:
    """Each needs only those before it."""
    firsts, stages = sorted(set(formula.reductions.values())), []
    for depth in range(1, max(formula.depths) + 1):
        steps = tuple(number for number in firsts if formula.depths[number] == depth)
        members = tuple(formula.steps[number].detail.reducer for number in steps)
        stages.append(Stage(members, formula, steps, varying))
    return tuple(stages)


@lru_cache(maxsize=1024)
def instructions(
    formula: Formula, wanted: tuple[int, ...], varying: frozenset[str]
) -> tuple[int, int]:
    """Those that these steps take for each element, and those that all of a row's share."""
    dtypes: dict[str, DType] = {}
    for number, step in enumerate(formula.steps):
        if step.op in ("load", "reduce"):
            name = step.detail.operand if step.op == "load" else formula.reduced_name(number)
            dtypes[name] = step.dtype if step.detail.word is None else RECORDS[MOST_WORDS]

    def count(elements: int) -> int:
        roots = []
        for element in range(elements):
            known = {
                name: Number(
                    dtype,
                    placeholder(
                        f"{name}_{element * (name in varying)}",
                        WORD_VECTORS[ceil_div(dtype.bits, 32)],
                    ),
                )
                for name, dtype in dtypes.items()
            }
            roots += [each.bits for each in formula.evaluate(wanted, known)]
        return instruction_count(roots)

    each = count(2) - count(1)
    return each, count(1) - each


def _settled(number: Number) -> Number:
    if number.dtype not in (FLOAT32, FLOAT64) or number.bits.op != "to_bits":
        return number
    return Number(number.dtype, to_bits(settled(number.bits.operands[0])))
