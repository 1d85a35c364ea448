"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

import axisfold as af
from axisfold.operations.definition import DEFINITIONS
from axisfold.operations.named import NAMED
from axisfold.tensors.layouts import BUFFER, PACKED_LAYOUTS


def option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


OP_HELP = f"The function: {', '.join([*DEFINITIONS, *NAMED])}."
DEVICE_HELP = "A name from `axisfold devices`, such as vulkan or opencl:1."

OpArgument = Annotated[str, typer.Argument(metavar="OP", help=OP_HELP)]
DeviceOption = Annotated[str | None, option("--device", "NAME", DEVICE_HELP)]
KeyOption = Annotated[
    str | None, option("--key", "NAME", "Which array of a file that has several.")
]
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
