"""`axisfold devices`."""

import dataclasses
import json
from typing import Annotated

import typer

import axisfold as af
from axisfold.cli.terminal import plain, say, show_table
from axisfold.engine.devices.discovery import faults, unavailable

FEATURES = ("subgroups", "int64", "float64")


def devices(
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with each device's limits.")
    ] = False,
) -> None:
    """List the devices, and say why any API is missing and how to get it."""
    found = af.devices()
    try:
        default, no_default = af.device().name, None
    except af.Error as error:  # a bad AXISFOLD_DEVICE is when this list is needed most
        default, no_default = None, error
    if as_json:
        listed = [
            {
                "name": device.name,
                "api": device.api,
                "description": device.description,
                "is_gpu": device.is_gpu,
                "is_default": device.name == default,
                "limits": dataclasses.asdict(device.limits),
            }
            for device in found
        ]
        document = {"devices": listed, "unavailable": unavailable(), "faults": faults()}
        say(json.dumps(document, indent=1))
        return
    show_table(
        ["name", "kind", "features", "description"],
        (
            [
                device.name,
                device.limits.device_class,
                " ".join(name for name in FEATURES if getattr(device.limits, name)) or "-",
                device.description,
            ]
            for device in found
        ),
    )
    say()
    if default:
        say(f"The default is {default}. Choose another with --device or AXISFOLD_DEVICE.")
    else:
        say(f"There is no default: {plain(no_default)}")
    for api, reason in unavailable().items():
        say(f"{api} is unavailable: {plain(reason)}")
    for fault in faults():
        say(plain(fault))
