"""Run cases in a process of their own: python -m support.replay DEVICE JSON...

Each JSON holds the arguments of one `check`, or of the function that its "check" names. With
"limits", the device is restricted for any of those. A failed test prints this command.
"""

import json
import pkgutil
import sys

import axisfold as af
from support.checks import check


def _with_tuples(fields: dict) -> dict:
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }


def main(name: str, *cases: str) -> None:
    device = af.device(name)
    print(f"{device.description}\n{device.limits}", flush=True)
    for case in cases:
        # First, so that what a driver prints comes under the case that caused it.
        print("case", case, flush=True)
        arguments = json.loads(case, object_hook=_with_tuples)
        if "check" in arguments:
            restricted = device.restricted(**arguments.pop("limits", {}))
            pkgutil.resolve_name(arguments.pop("check"))(restricted, **arguments)
        else:
            check(device, **arguments)
    print(f"{len(cases)} passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
