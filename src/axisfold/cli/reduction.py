"""A function and its options, as the commands take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

import axisfold as af
from axisfold.api.spec import tensor_of
from axisfold.cli.dimensions import parse_named_extents
from axisfold.cli.files.contents import Stored
from axisfold.cli.operands import Operands
from axisfold.cli.options import (
    LayoutOption,
    OutLayoutOption,
    ProfileOption,
    StrategyOption,
    option,
)
from axisfold.cli.parsing import parse_axis_options, parse_number, parse_numbers, parse_quant
from axisfold.errors import InvalidValueError
from axisfold.operations.checks import default_axis
from axisfold.operations.definition import DEFINITIONS, X
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_task
from axisfold.tensors.axes import Shape
from axisfold.tensors.layouts import BUFFER

DEFAULT_DTYPE = "float32"
_NEEDED_OPTIONS = {
    "bincount": "length",
    "group_norm": "groups",
    "percentile": "q",
    "quantile": "q",
    "top_k": "k",
}


@dataclass(frozen=True)
class _Tensors:
    axis: Annotated[
        list[str] | None,
        option("--axis", "AXES", 'Such as 2,3 or "(2, 3)" or -1. Default: as in Python.'),
    ] = None
    keepdims: Annotated[
        bool, typer.Option("--keepdims", help="Keep each reduced axis, with extent 1.")
    ] = False
    dtype: Annotated[
        str | None, option("--dtype", "DTYPE", "The input's dtype. Default: its own, or float32.")
    ] = None
    out_dtype: Annotated[
        str | None, option("--out-dtype", "DTYPE", "The result's dtype. Default: NumPy's.")
    ] = None
    layout: LayoutOption = None
    out_layout: OutLayoutOption = None
    quant: Annotated[
        str | None, option("--quant", "SCALE,ZERO", "The input is quantized, such as 0.05,-128.")
    ] = None
    out_quant: Annotated[
        str | None, option("--out-quant", "SCALE,ZERO", "The result's quantization.")
    ] = None
    strategy: StrategyOption = None
    profile: ProfileOption = None


def _flag(flag: str, help: str) -> Any:
    return typer.Option(flag, help=help)


@dataclass(frozen=True)
class _FunctionOptions:
    ddof: Annotated[
        str | None, option("--ddof", "N", "var, std: divide by the count less this.")
    ] = None
    ord: Annotated[
        str | None, option("--ord", "P", "vector_norm, normalize: any P > 0, inf or -inf.")
    ] = None
    initial: Annotated[
        str | None, option("--initial", "VALUE", "sum, prod, min, max: one more value.")
    ] = None
    last: Annotated[bool, _flag("--last", "argmin, argmax: the last index of a tie.")] = False
    eps: Annotated[str | None, option("--eps", "X", "The norms: their epsilon.")] = None
    groups: Annotated[str | None, option("--groups", "N", "group_norm: of the channels.")] = None
    channel_axis: Annotated[
        str | None, option("--channel-axis", "AXIS", "group_norm: 1 by default.")
    ] = None
    reverse: Annotated[bool, _flag("--reverse", "cumsum, cumprod: from the end.")] = False
    exclusive: Annotated[bool, _flag("--exclusive", "cumsum, cumprod: before each element.")] = (
        False
    )
    bins: Annotated[
        str | None, option("--bins", "N|EDGES", "histogram: such as 256 or 0,1,10.")
    ] = None
    range: Annotated[str | None, option("--range", "LOW,HIGH", "histogram: of N bins.")] = None
    density: Annotated[bool, _flag("--density", "histogram: with an integral of 1.")] = False
    length: Annotated[str | None, option("--length", "N", "bincount: the bins.")] = None
    q: Annotated[str | None, option("--q", "Q", "quantile, percentile: such as 0.1,0.9.")] = None
    method: Annotated[
        str | None, option("--method", "NAME", "quantile, percentile: linear by default.")
    ] = None
    k: Annotated[str | None, option("--k", "N", "top_k: how many.")] = None
    smallest: Annotated[bool, _flag("--smallest", "top_k: the least elements.")] = False

    def _function_options(self, dims: Mapping[str, int]) -> dict[str, Any]:
        numbers = ("ddof", "ord", "initial", "eps", "groups", "channel_axis", "length")
        flags = ("last", "reverse", "exclusive", "density")
        return {
            **{x: parse_number(getattr(self, x), f"--{x.replace('_', '-')}") for x in numbers},
            **{x: parse_numbers(getattr(self, x), f"--{x}") for x in ("bins", "range", "q")},
            **{x: getattr(self, x) or None for x in flags},
            "method": self.method,
            "k": dims.get(self.k or "") or parse_number(self.k, "--k"),
            "largest": False if self.smallest else None,
        }


@dataclass(frozen=True)
class Reduction(Operands, _FunctionOptions, _Tensors):
    """What to compute, as typed. A command that takes one of these has all of its options."""

    def named_extents(self, shape: str | None, texts: Sequence[str] | None) -> dict[str, int]:
        return parse_named_extents(texts, [shape, self.k, *(each.text for each in self.operands)])

    def axes(self, ops: list[str]) -> tuple[int, ...] | int | None:
        return parse_axis_options(self.axis) if self.axis else default_axis(ops)

    @property
    def lacks_edges(self) -> bool:
        return self.range is None and not isinstance(parse_numbers(self.bins, "--bins"), tuple)

    def keywords(self, dims: Mapping[str, int] | None = None) -> dict[str, Any]:
        """The functions' options, less the axes, the operands and whatever was not given."""
        given = {
            "keepdims": self.keepdims or None,
            "dtype": self.out_dtype,
            "out_layout": self.out_layout,
            "out_quant": parse_quant(self.out_quant),
            **self._function_options(dims or {}),
            "strategy": self.strategy,
        }
        return {name: value for name, value in given.items() if value is not None}

    def problem(
        self,
        ops: list[str],
        shape: Shape,
        limits: Limits,
        files: Mapping[str, Stored] | None = None,
        dims: Mapping[str, int] | None = None,
        **found: Any,
    ) -> Task:
        """The options checked, with nothing planned. `files` has the inputs that were read.

        `found` has options that follow from their values, in place of any that were typed.
        """
        tensors = {
            name: tensor_of(spec)
            for name, spec in self._specs(ops, shape, files or {}, dims).items()
        }
        options = self.keywords(dims) | found
        options.pop("strategy", None)
        return pose_task(ops, tensors.pop(X), self.axes(ops), limits, **options, **tensors)

    def plan(
        self, op: str, shape: Shape, device: str | None, dims: Mapping[str, int] | None = None
    ) -> af.Plan:
        """With a profile and no device, this needs no driver."""
        specs, options = self._specs([op], shape, {}, dims), self.keywords(dims)
        source = specs.pop(X)
        options |= {"out_dtype": options.pop("dtype", None), "device": device, **specs}
        return af.plan(
            op,
            shape,
            source.dtype,
            self.axes([op]),
            layout=source.layout,
            quant=source.quant,
            profile=self.profile,
            **options,
        )

    def _specs(
        self,
        ops: list[str],
        shape: Shape,
        files: Mapping[str, Stored],
        dims: Mapping[str, int] | None,
    ) -> dict[str, af.Spec]:
        dtype = files[X].dtype if X in files else self.dtype or DEFAULT_DTYPE
        specs = {X: af.Spec(shape, dtype, self.layout or BUFFER, parse_quant(self.quant))}
        for operand in self.operands:
            if (values := files.get(operand.name)) is not None:
                specs[operand.name] = af.Spec(values.shape, values.dtype, operand.layout or BUFFER)
            elif operand.text is not None:
                specs[operand.name] = operand.spec(dtype, dims)
            else:
                operand.check_absent()
        for op in ops:
            if op in DEFINITIONS and (name := DEFINITIONS[op].required_input) and name not in specs:
                raise InvalidValueError(f"{op} needs a second operand; give --{name}")
            if op == "histogram" and self.lacks_edges:
                raise InvalidValueError("histogram needs --range LOW,HIGH, or the edges as --bins")
            if (name := _NEEDED_OPTIONS.get(op.removeprefix("nan"))) and not getattr(self, name):
                raise InvalidValueError(f"{op} needs --{name}")
        return specs
