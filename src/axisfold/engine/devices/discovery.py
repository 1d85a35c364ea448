"""Finding devices, and choosing the default."""

import functools
import importlib
import os
import re
import warnings

from axisfold.engine.devices.counters import Counters
from axisfold.engine.devices.device import Device, Hardware
from axisfold.engine.devices.forks import note_driver_use
from axisfold.engine.numpy.backend import NUMPY_LIMITS, NumpyBackend
from axisfold.engine.run.compiled import DriverBackend
from axisfold.errors import DeviceError, Error, UnknownDeviceError
from axisfold.planning.device.profiles import with_detected_profile
from axisfold.runtimes.base import Adapter
from axisfold.runtimes.interrupts import Section
from axisfold.runtimes.skipping import cause_of, noting_skips, skipping

#: For one GPU, the earlier API is the default: calls cost the host least there.
APIS = ("vulkan", "webgpu", "opencl", "opengl")
_NO_DRIVER = (
    "axisfold found no working driver, so it runs on NumPy. Install your GPU's Vulkan or OpenCL "
    "driver, or `pip install 'pyopencl[pocl]'` for the CPU; `axisfold devices` has the details"
)

_NUMPY = Hardware("numpy", "NumPy on the host", "", False, NumpyBackend).device(NUMPY_LIMITS)
_found: dict[str, list[Device] | str] = {}
#: By API or device, what went wrong beside the devices that work.
_faults: dict[str, list[str]] = {}
_searching = Section()


def devices() -> list[Device]:
    """Every device of every API; the `numpy` device only if there is no other."""
    return [device for api in APIS for device in devices_of(api)] or [_NUMPY]


def unavailable() -> dict[str, str]:
    """For each API with no device, why, and how to fix it."""
    return {api: str(_found[api]) for api in APIS if not devices_of(api)}


def faults() -> list[str]:
    """Why devices of the available APIs were skipped, or did not open when they were tried."""
    return [fault for each in list(_faults.values()) for fault in each]


def device(name: str | Device | None = None) -> Device:
    """The device called `name`, such as "vulkan" or "opencl:1", or else the default.

    The default is `AXISFOLD_DEVICE`, else a real GPU, an OpenCL CPU, or a software rasteriser.
    """
    if isinstance(name, Device):
        return name
    if name is not None:
        return _named(name, "")
    if name := os.environ.get("AXISFOLD_DEVICE", "").strip():
        return _named(name, " in AXISFOLD_DEVICE")
    return _best()


def parse_name(name: object, origin: str = "") -> tuple[str, int]:
    """A device's API and number, found without loading a driver."""
    parts = (
        re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", name.strip().lower())
        if isinstance(name, str)
        else None
    )
    if not parts or parts[1] not in (*APIS, "numpy"):
        raise UnknownDeviceError(
            f"unknown device {name!r}{origin}; use {', '.join(APIS)} or numpy, "
            "with a number if need be, as in 'opencl:1'"
        )
    return parts[1], int(parts[2] or 0)


def _named(name: object, origin: str) -> Device:
    api, number = parse_name(name, origin)
    choices = [_NUMPY] if api == "numpy" else devices_of(api)
    if not choices:
        raise UnknownDeviceError(f"device {name!r}{origin} is not available: {_found[api]}")
    if number >= len(choices):
        names = ", ".join(choice.name for choice in choices)
        raise UnknownDeviceError(f"there is no device {name!r}{origin}; this machine has {names}")
    return choices[number]


@functools.cache
def _best() -> Device:
    seen: list[Device] = []
    for api in APIS:
        seen += devices_of(api)
        if any(each.limits.device_class == "discrete" and opens(each) for each in seen):
            break  # Nothing better can come, so the other drivers stay unloaded.
    seen.sort(key=lambda each: each.limits.preference)
    if best := next(filter(opens, seen), None):
        return best
    warnings.warn(_NO_DRIVER, RuntimeWarning, stacklevel=3)
    return _NUMPY


def opens(candidate: Device) -> bool:
    try:
        return candidate.hardware.backend is not None
    except Exception as error:
        _faults[candidate.name] = [f"{candidate.name} does not open: {cause_of(error)}"]
        return False


def devices_of(api: str) -> list[Device]:
    if api not in _found:
        note_driver_use()
        with _searching:
            if api not in _found:
                _found[api] = _search(api)
    found = _found[api]
    return [] if isinstance(found, str) else found


def _search(api: str) -> list[Device] | str:
    found: list[Device] = []
    reason = "it has no usable device"
    with noting_skips() as skips:
        try:
            for adapter in importlib.import_module(f"axisfold.runtimes.{api}").find_adapters():
                with skipping(adapter.description):
                    found.append(device_for(f"{api}:{len(found)}", adapter))
        except Exception as error:  # whatever one API does, the others are still searched
            reason = _why_missing(error)
    if not found:
        return "; ".join([*skips, reason])
    _faults[api] = skips
    return found


def _why_missing(error: Exception) -> str:
    if isinstance(error, DeviceError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name == "pyopencl":
        return "pyopencl is not installed; run `pip install pyopencl`, which may need a compiler"
    if isinstance(error, ImportError | OSError):
        return f"its Python package does not load ({error}); reinstall axisfold's dependencies"
    return f"its driver failed ({cause_of(error)}); update or remove that driver"


def device_for(name: str, adapter: Adapter) -> Device:
    def open_backend(counters: Counters) -> DriverBackend:
        note_driver_use()
        try:
            return DriverBackend(adapter.open(), counters)
        except Error:
            raise
        except Exception as error:
            raise DeviceError(f"the driver of {name} failed ({cause_of(error)})") from error

    limits, profile = with_detected_profile(adapter.limits, adapter.description)
    hardware = Hardware(name, adapter.description, adapter.driver, limits.is_gpu, open_backend)
    return hardware.device(limits, profile)
