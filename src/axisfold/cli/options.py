"""The options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import axisfold as af
from axisfold.cli.parsing import parse_axes, parse_number, parse_quant
from axisfold.operations.definition import DEFINITIONS
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_problem
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import BUFFER, PACKED_LAYOUTS, as_layout
from axisfold.tensors.tensor import Tensor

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
        option("--axis", "AXES", 'The axes to reduce: 2,3 or "(2, 3)" or -1. Default: all.'),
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
        str | None, option("--initial", "VALUE", "min, max: one more value to compare.")
    ] = None
    last: Annotated[
        bool, typer.Option("--last", help="argmin, argmax: the last index of a tie.")
    ] = False
    strategy: StrategyOption = None
    profile: ProfileOption = None

    @property
    def axes(self) -> tuple[int, ...] | None:
        """All that the `--axis` options name: `--axis 2 --axis 3` is `--axis 2,3`."""
        groups = [parse_axes(text) for text in self.axis or ["all"]]
        return None if None in groups else tuple(axis for group in groups for axis in group or ())

    def keywords(self) -> dict[str, Any]:
        """The functions' keyword arguments, less whatever was not given."""
        given = {
            "axis": self.axes,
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
        self, ops: list[str], shape: Shape, limits: Limits, dtype: object = None
    ) -> Problem:
        """The options checked, with nothing planned. `dtype` is a file's own."""
        options = self.keywords()
        options.pop("strategy", None)
        axis = options.pop("axis", None)
        return pose_problem(ops, self._source(shape, dtype), axis, limits, **options)

    def plan(self, op: str, shape: Shape, device: str | None) -> af.Plan:
        """With a profile and no device, this needs no driver."""
        source, options = self._source(shape), self.keywords()
        options |= {"out_dtype": options.pop("dtype", None), "device": device}
        return af.plan(
            op,
            shape,
            source.dtype,
            layout=source.layout_name,
            quant=source.quant,
            profile=self.profile,
            **options,
        )

    def _source(self, shape: Shape, dtype: object = None) -> Tensor:
        element = as_dtype(dtype or self.dtype or DEFAULT_DTYPE)
        layout = as_layout(self.layout or BUFFER)
        return Tensor.whole(shape, element, layout, parse_quant(self.quant))
