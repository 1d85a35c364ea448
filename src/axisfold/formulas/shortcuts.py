"""Reductions that need an earlier one, but can come from the same read as it does."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

from axisfold.formulas.formula import Formula, Reduce, Step
from axisfold.formulas.records import record_dtype, record_of, words_in
from axisfold.reducers.base import Reducer
from axisfold.reducers.extremes import Extreme
from axisfold.reducers.items import Field, Item, State, masked_join
from axisfold.reducers.means import Mean
from axisfold.reducers.moments import Variance
from axisfold.reducers.numbers import Number
from axisfold.reducers.rescaled import LogSumExp
from axisfold.reducers.totals import Sum
from axisfold.syntax.expressions import U32, Expr, constant, maximum, select
from axisfold.syntax.floats import exp, is_finite, opaque
from axisfold.syntax.reals import choose

R = TypeVar("R", bound=Reducer)


class PeakAndExponentials(LogSumExp):
    """max(x) and sum(exp(x - max(x))), as a record."""

    @property
    def fields(self) -> tuple[Field, ...]:
        return (*super().fields, *[Field("has_any", U32)] * self.masked)

    def identity(self) -> State:
        return (*super().identity(), *[constant(0)] * self.masked)

    def _term(self, value: Expr, peak: Expr) -> Expr:
        return exp(opaque(value - peak))

    def fold(self, items: Sequence[Item]) -> State:
        has_any = masked_join(maximum, items, [constant(1)] * len(items))
        return (*super().fold(items), *[has_any] * self.masked)

    def combine(self, a: State, b: State) -> State:
        return (*super().combine(a, b), *map(maximum, a[2:], b[2:]))

    def finish(self, state: State) -> Number:
        peak = self._peak(state[0])
        total = choose(~is_finite(peak), float("nan"), state[1])
        if self.masked:
            total = select(state[2].equals(0), 0, total)
        return record_of([Number.real(peak), Number.real(total)])


def with_shortcuts(formula: Formula, ddof: float) -> Formula:
    """`ddof` is the argument of that name, which all of a kernel's variances share."""
    changes: dict[int, Step] = {}
    for number in formula.reductions:
        step = formula.steps[number]
        if found := _centred(formula, step, "exp", Sum, Extreme):
            centre, x = found
            if formula.steps[centre].detail.reducer.greatest:
                result = record_dtype([step.dtype] * 2)
                both = _like(x.detail.reducer, PeakAndExponentials, result=result)
                further = step.detail.further
                changes[centre] = x._replace(detail=Reduce(both, further, 0))
                total = Reduce(both, further, words_in(step.dtype))
                changes[number] = step._replace(operands=x.operands, detail=total)
        elif not ddof and (found := _centred(formula, step, "square", Mean, Mean)):
            _, x = found
            variance = step.detail._replace(reducer=_like(x.detail.reducer, Variance))
            changes[number] = step._replace(operands=x.operands, detail=variance)
    return formula.replacing(changes)


def _centred(
    formula: Formula, step: Step, term: str, outer: type[Reducer], inner: type[Reducer]
) -> tuple[int, Step] | None:
    """Where it is `outer(term(x - inner(x)))`, both under the same mask: the inner step."""
    terms = formula.steps[step.operands[0]]
    if not (_is_plain(step, outer) and terms.op == term):
        return None
    difference = formula.steps[terms.operands[0]]
    if difference.op != "subtract":
        return None
    x, number = difference.operands
    centre = formula.steps[number]
    is_match = (
        _is_plain(centre, inner)
        and centre.operands == (x, *step.operands[1:])
        and centre.dtype is step.dtype is difference.dtype
    )
    return (number, centre) if is_match else None


def _is_plain(step: Step, kind: type[Reducer]) -> bool:
    reducer = step.detail.reducer if step.op == "reduce" else None
    return type(reducer) is kind and reducer.source.is_float and not reducer.skips_nan


def _like(reducer: Reducer, kind: type[R], **changes: Any) -> R:
    shared = {field.name: getattr(reducer, field.name) for field in fields(Reducer)}
    return replace(kind(**shared), **changes)
