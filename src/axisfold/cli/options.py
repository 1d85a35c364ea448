"""The options that several commands share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import axisfold as af
from axisfold.api.spec import tensor_of
from axisfold.cli.operands import Operand
from axisfold.cli.parsing import parse_axes, parse_number, parse_quant
from axisfold.errors import InvalidValueError
from axisfold.operations.checks import default_axis
from axisfold.operations.definition import DEFINITIONS, OTHER, WEIGHTS, WHERE, X
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_problem
from axisfold.tensors.axes import Shape
from axisfold.tensors.layouts import BUFFER, PACKED_LAYOUTS
from axisfold.tensors.values import Values

DEFAULT_DTYPE = "float32"


def option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


OP_HELP = f"The reduction: {', '.join(DEFINITIONS)}."
DEVICE_HELP = "A name from `axisfold devices`, such as vulkan or opencl:1."

OpArgument = Annotated[str, typer.Argument(metavar="OP", help=OP_HELP)]
DeviceOption = Annotated[str | None, option("--device", "NAME", DEVICE_HELP)]
DevicesOption = Annotated[
    list[str] | None, option("--device", "NAME", f"{DEVICE_HELP} May repeat.")
]
ProfileOption = Annotated[
    str | None,
    option("--profile", "NAME", "Keep to the limits of a GPU family, such as mali or adreno."),
]
StrategyOption = Annotated[
    str | None, option("--strategy", "NAME", "Force serial, workgroup, subgroup or split.")
]
LayoutOption = Annotated[
    str | None,
    option("--layout", "NAME", f"The input's layout: {', '.join([BUFFER, *PACKED_LAYOUTS])}."),
]
OutLayoutOption = Annotated[
    str | None, option("--out-layout", "NAME", "The result's layout. Default: the input's.")
]
WorkloadsOption = Annotated[
    Path | None, option("--workloads", "FILE", "A JSON list of workloads. Default: the built-in.")
]
OnlyOption = Annotated[
    list[str] | None,
    option("--only", "PATTERN", "Only the workloads of this name, such as 'resnet*'. May repeat."),
]


def open_device(name: str | None, profile: str | None = None) -> af.Device:
    device = af.device(name)
    return device if profile is None else device.restricted(profile)


def open_devices(names: list[str] | None, profile: str | None) -> list[af.Device]:
    """Each of the named devices once, or else the default."""
    if not names:
        return [open_device(None, profile)]
    return list(dict.fromkeys(open_device(name, profile) for name in names))


@dataclass(frozen=True)
class Reduction:
    """How to reduce, as typed. A command that takes one of these has all of its options."""

    axis: Annotated[
        list[str] | None,
        option("--axis", "AXES", 'Such as 2,3 or "(2, 3)" or -1. Default: all; vecdot: -1.'),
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
    ddof: Annotated[
        str | None, option("--ddof", "N", "var, std: divide by the count less this.")
    ] = None
    ord: Annotated[str | None, option("--ord", "P", "vector_norm: any P > 0, inf or -inf.")] = None
    initial: Annotated[
        str | None, option("--initial", "VALUE", "sum, prod, min, max: one more value.")
    ] = None
    last: Annotated[
        bool, typer.Option("--last", help="argmin, argmax: the last index of a tie.")
    ] = False
    where: Annotated[
        str | None, option("--where", "FILE|SHAPE", "A bool mask of the elements that count.")
    ] = None
    where_dtype: Annotated[
        str | None,
        option("--where-dtype", "DTYPE", "bool makes every value of its file but zero true."),
    ] = None
    where_layout: Annotated[
        str | None, option("--where-layout", "NAME", "Its layout. Default: buffer.")
    ] = None
    weights: Annotated[str | None, option("--weights", "FILE|SHAPE", "average: the weights.")] = (
        None
    )
    weights_dtype: Annotated[
        str | None,
        option("--weights-dtype", "DTYPE", "Its dtype. Default: its file's, or the input's."),
    ] = None
    weights_layout: Annotated[
        str | None, option("--weights-layout", "NAME", "Its layout. Default: buffer.")
    ] = None
    other: Annotated[str | None, option("--other", "FILE|SHAPE", "vecdot: the second operand.")] = (
        None
    )
    other_dtype: Annotated[
        str | None,
        option("--other-dtype", "DTYPE", "Its dtype. Default: its file's, or the input's."),
    ] = None
    other_layout: Annotated[
        str | None, option("--other-layout", "NAME", "Its layout. Default: buffer.")
    ] = None
    strategy: StrategyOption = None
    profile: ProfileOption = None

    @property
    def operands(self) -> list[Operand]:
        """All that there can be, whether given or not."""
        return [
            Operand(WHERE, self.where, self.where_dtype, self.where_layout),
            Operand(WEIGHTS, self.weights, self.weights_dtype, self.weights_layout),
            Operand(OTHER, self.other, self.other_dtype, self.other_layout),
        ]

    def axes(self, ops: list[str]) -> tuple[int, ...] | int | None:
        """All that the `--axis` options name: `--axis 2 --axis 3` is `--axis 2,3`."""
        if not self.axis:
            return default_axis(ops)
        groups = [parse_axes(text) for text in self.axis]
        return None if None in groups else tuple(axis for group in groups for axis in group or ())

    def keywords(self) -> dict[str, Any]:
        """The functions' options, less the axes, the operands and whatever was not given."""
        given = {
            "keepdims": self.keepdims,
            "dtype": self.out_dtype,
            "out_layout": self.out_layout,
            "out_quant": parse_quant(self.out_quant),
            "ddof": parse_number(self.ddof, "--ddof"),
            "ord": parse_number(self.ord, "--ord"),
            "initial": parse_number(self.initial, "--initial"),
            "last": self.last or None,
            "strategy": self.strategy,
        }
        return {name: value for name, value in given.items() if value is not None}

    def problem(
        self,
        ops: list[str],
        shape: Shape,
        limits: Limits,
        files: Mapping[str, Values] | None = None,
    ) -> Problem:
        """The options checked, with nothing planned. `files` has the inputs that were read."""
        tensors = {
            name: tensor_of(spec) for name, spec in self._specs(ops, shape, files or {}).items()
        }
        options = self.keywords()
        options.pop("strategy", None)
        return pose_problem(ops, tensors.pop(X), self.axes(ops), limits, **options, **tensors)

    def plan(self, op: str, shape: Shape, device: str | None) -> af.Plan:
        """With a profile and no device, this needs no driver."""
        specs, options = self._specs([op], shape, {}), self.keywords()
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
        self, ops: list[str], shape: Shape, files: Mapping[str, Values]
    ) -> dict[str, af.Spec]:
        dtype = files[X].dtype if X in files else self.dtype or DEFAULT_DTYPE
        specs = {X: af.Spec(shape, dtype, self.layout or BUFFER, parse_quant(self.quant))}
        for operand in self.operands:
            if (values := files.get(operand.name)) is not None:
                specs[operand.name] = af.Spec(values.shape, values.dtype, operand.layout or BUFFER)
            elif operand.text is not None:
                specs[operand.name] = operand.spec(dtype)
            else:
                operand.check_absent()
        for op in ops:
            if op in DEFINITIONS and (name := DEFINITIONS[op].required_input) and name not in specs:
                raise InvalidValueError(f"{op} needs a second operand; give --{name}")
        return specs
