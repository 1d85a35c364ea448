"""All that axisfold knows of an operation, in one place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from axisfold.operations.samples import Sampler, ordinary
from axisfold.reducers.base import Reducer
from axisfold.tensors.dtypes import FLOAT32, INT64, UINT64, DType
from axisfold.tensors.quant import Quant
from axisfold.tensors.values import Values

if TYPE_CHECKING:
    from axisfold.operations.reference import Reference

R = TypeVar("R", bound=Reducer)

#: The inputs that a call may have. Each but the first is named after its option.
INPUT_NAMES = ("x", "where", "weights", "other", "weight", "bias")
X, WHERE, WEIGHTS, OTHER, WEIGHT, BIAS = INPUT_NAMES


@dataclass(frozen=True)
class Operation:
    """One reduction, with its options checked against the inputs' dtypes."""

    name: str
    dtype: DType  # of the result
    quant: Quant | None = None  # of the result
    ddof: float = 0.0
    ord: float = 2.0
    last: bool = False
    initial: bytes | None = None  # one element

    @property
    def definition(self) -> "Definition":
        return DEFINITIONS.get(self.name) or UNLISTED[self.name]

    def initial_dtype(self, source: DType) -> DType:
        return source if self.definition.compares_initial else self.dtype


@dataclass(frozen=True)
class Request:
    """What a definition chooses its reducer by."""

    operation: Operation
    source: DType  # as a kernel loads it
    quantized: bool
    masked: bool
    others: Mapping[str, DType]
    count: int  # the elements for each output
    initial_argument: str

    @property
    def skips_nan(self) -> bool:
        return self.operation.definition.skips_nan and self.source.is_float

    @property
    def is_integral(self) -> bool:
        """Whether the result is a plain integer or bool."""
        return not (self.operation.dtype.is_float or self.quantized)

    def build(self, kind: type[R], **own: Any) -> R:
        """A reducer of this kind, with what all kinds are told."""
        operation = self.operation
        return kind(
            name=operation.name,
            source=self.source,
            result=operation.dtype,
            skips_nan=self.skips_nan,
            quantized=self.quantized,
            masked=self.masked,
            initial=None if operation.initial is None else self.initial_argument,
            others=tuple(self.others.items()),
            **own,
        )


@dataclass(frozen=True)
class Definition:
    name: str
    #: Beyond those that all have. A further input is an option too.
    options: tuple[str, ...]
    #: The result's dtype, from those of `x` and of any further input but the mask.
    dtype: Callable[..., DType]
    reducer: Callable[[Request], Reducer]
    #: The result in NumPy, before its one rounding.
    numpy: Callable[["Reference"], Values]
    #: How far a float result may be from that, which is given. `None` where it must be the same.
    error: Callable[["Reference", Values], Values | None] = lambda reference, exact: None
    #: Whether `dtype=` may ask these inputs for this operation's dtype, which is no float.
    casts_to: Callable[..., bool] = lambda operation, *dtypes: False
    #: Whether no elements are an error, where there is no `initial`. Otherwise the reducer's
    #: identity gives the result.
    needs_elements: Callable[[Operation], bool] = lambda operation: False
    #: Whether `initial` is one more element of the input, and not a start in the result's dtype.
    compares_initial: bool = False
    required_input: str | None = None
    default_axis: int | None = None
    skips_nan: bool = False
    gives_index: bool = False
    takes_quantized: bool = False
    #: Whether quantized input goes through float arithmetic, and so has `error` too.
    is_inexact_on_quantized: bool = False
    samples: Sampler = ordinary

    def skipping_nan(self, name: str) -> "Definition":
        return replace(self, name=name, skips_nan=True)


DEFINITIONS: dict[str, Definition] = {}
#: Those that only the tracer makes, from a pattern of others.
UNLISTED: dict[str, Definition] = {}


def define(definition: Definition) -> Definition:
    DEFINITIONS[definition.name] = definition
    return definition


def always(operation: Operation, *dtypes: DType) -> bool:
    return True


def unchanged(dtype: DType) -> DType:
    return dtype


def widened(dtype: DType) -> DType:
    return dtype if dtype.is_float else UINT64 if dtype.kind == "unsigned" else INT64


def floating(dtype: DType) -> DType:
    return dtype if dtype.is_float else FLOAT32
