"""The NumPy-style reductions. NumPy in gives NumPy out; an `Array` in gives an `Array`, queued."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, Unpack, get_args

from axisfold.api.dispatch import reduce
from axisfold.api.options import (
    DEFAULTS,
    InitialOptions,
    MaskOptions,
    NormOptions,
    PositionOptions,
    SpreadOptions,
    StatsOptions,
    ValueOptions,
)
from axisfold.operations.checks import as_names, check_shared_initial
from axisfold.tensors.axes import AxisSpec

F = TypeVar("F", bound=Callable[..., Any])


def _with_options_spelled_out(function: F) -> F:
    """Let `help` and `inspect` show each option by name."""
    signature = inspect.signature(function)
    *leading, options = signature.parameters.values()
    (fields,) = get_args(options.annotation)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=DEFAULTS.get(name))
        for name in fields.__annotations__
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*leading, *keywords])
    return function


@_with_options_spelled_out
def stats(
    x: Any, names: Sequence[str], axis: AxisSpec = None, **options: Unpack[StatsOptions]
) -> tuple[Any, ...]:
    """Several reductions, such as `("min", "max")`, from one read of `x`.

    Each takes the options that it has. `out` is a tuple with an array for each. A single
    `initial` is for the minima and maxima; a dict gives one to each function that it names.
    """
    checked = as_names(names)
    check_shared_initial(checked, options.get("initial"))
    return tuple(reduce(checked, x, axis, {**options}))


@_with_options_spelled_out
def sum(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """The sum. Integers add exactly, in 64 bits."""
    return reduce(("sum",), x, axis, {**options})[0]


@_with_options_spelled_out
def prod(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """The product."""
    return reduce(("prod",), x, axis, {**options})[0]


@_with_options_spelled_out
def mean(x: Any, axis: AxisSpec = None, **options: Unpack[ValueOptions]) -> Any:
    """The mean; NaN for no elements."""
    return reduce(("mean",), x, axis, {**options})[0]


@_with_options_spelled_out
def average(
    x: Any, axis: AxisSpec = None, weights: Any = None, **options: Unpack[ValueOptions]
) -> Any:
    """The weighted mean; NaN where the weights sum to zero.

    Weights shaped like the reduced axes lie along them, and any others broadcast to `x`.
    """
    return reduce(("average",), x, axis, {**options, "weights": weights})[0]


@_with_options_spelled_out
def vecdot(x: Any, y: Any, axis: AxisSpec = -1, **options: Unpack[ValueOptions]) -> Any:
    """sum(x * y) along `axis`; the other axes broadcast. Integers are exact, in 64 bits."""
    return reduce(("vecdot",), x, axis, {**options, "other": y})[0]


@_with_options_spelled_out
def min(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """The least element, or NaN if there is one. `initial` takes part as one more."""
    return reduce(("min",), x, axis, {**options})[0]


@_with_options_spelled_out
def max(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """The greatest element, or NaN if there is one. `initial` takes part as one more."""
    return reduce(("max",), x, axis, {**options})[0]


@_with_options_spelled_out
def ptp(x: Any, axis: AxisSpec = None, **options: Unpack[MaskOptions]) -> Any:
    """The greatest element less the least. Integers wrap, as in NumPy."""
    return reduce(("ptp",), x, axis, {**options})[0]


@_with_options_spelled_out
def argmin(x: Any, axis: AxisSpec = None, **options: Unpack[PositionOptions]) -> Any:
    """The index of the first NaN or least element, flat over the reduced axes."""
    return reduce(("argmin",), x, axis, {**options})[0]


@_with_options_spelled_out
def argmax(x: Any, axis: AxisSpec = None, **options: Unpack[PositionOptions]) -> Any:
    """The index of the first NaN or greatest element, flat over the reduced axes."""
    return reduce(("argmax",), x, axis, {**options})[0]


@_with_options_spelled_out
def var(x: Any, axis: AxisSpec = None, **options: Unpack[SpreadOptions]) -> Any:
    """The variance, with `ddof` (or `correction`) fewer degrees of freedom than elements."""
    return reduce(("var",), x, axis, {**options})[0]


@_with_options_spelled_out
def std(x: Any, axis: AxisSpec = None, **options: Unpack[SpreadOptions]) -> Any:
    """The square root of `var`."""
    return reduce(("std",), x, axis, {**options})[0]


@_with_options_spelled_out
def any(x: Any, axis: AxisSpec = None, **options: Unpack[MaskOptions]) -> Any:
    """Whether some element is not zero."""
    return reduce(("any",), x, axis, {**options})[0]


@_with_options_spelled_out
def all(x: Any, axis: AxisSpec = None, **options: Unpack[MaskOptions]) -> Any:
    """Whether no element is zero."""
    return reduce(("all",), x, axis, {**options})[0]


@_with_options_spelled_out
def count_nonzero(x: Any, axis: AxisSpec = None, **options: Unpack[MaskOptions]) -> Any:
    """How many elements are not zero."""
    return reduce(("count_nonzero",), x, axis, {**options})[0]


@_with_options_spelled_out
def logsumexp(x: Any, axis: AxisSpec = None, **options: Unpack[ValueOptions]) -> Any:
    """log(sum(exp(x))), without overflow."""
    return reduce(("logsumexp",), x, axis, {**options})[0]


@_with_options_spelled_out
def sum_of_squares(x: Any, axis: AxisSpec = None, **options: Unpack[ValueOptions]) -> Any:
    """sum(x * x). Integers are exact, in 64 bits."""
    return reduce(("sum_of_squares",), x, axis, {**options})[0]


@_with_options_spelled_out
def vector_norm(x: Any, axis: AxisSpec = None, **options: Unpack[NormOptions]) -> Any:
    """The norm of order `ord`: any positive number, inf or -inf."""
    return reduce(("vector_norm",), x, axis, {**options})[0]


@_with_options_spelled_out
def nansum(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """`sum` of the elements that are not NaN."""
    return reduce(("nansum",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanprod(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """`prod` of the elements that are not NaN."""
    return reduce(("nanprod",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanmean(x: Any, axis: AxisSpec = None, **options: Unpack[ValueOptions]) -> Any:
    """`mean` of the elements that are not NaN."""
    return reduce(("nanmean",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanmin(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """`min` of the elements that are not NaN; NaN if there are none."""
    return reduce(("nanmin",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanmax(x: Any, axis: AxisSpec = None, **options: Unpack[InitialOptions]) -> Any:
    """`max` of the elements that are not NaN; NaN if there are none."""
    return reduce(("nanmax",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanargmin(x: Any, axis: AxisSpec = None, **options: Unpack[PositionOptions]) -> Any:
    """`argmin` that skips NaN. It waits for its result, to raise on an all-NaN slice."""
    return reduce(("nanargmin",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanargmax(x: Any, axis: AxisSpec = None, **options: Unpack[PositionOptions]) -> Any:
    """`argmax` that skips NaN. It waits for its result, to raise on an all-NaN slice."""
    return reduce(("nanargmax",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanvar(x: Any, axis: AxisSpec = None, **options: Unpack[SpreadOptions]) -> Any:
    """`var` of the elements that are not NaN."""
    return reduce(("nanvar",), x, axis, {**options})[0]


@_with_options_spelled_out
def nanstd(x: Any, axis: AxisSpec = None, **options: Unpack[SpreadOptions]) -> Any:
    """`std` of the elements that are not NaN."""
    return reduce(("nanstd",), x, axis, {**options})[0]
