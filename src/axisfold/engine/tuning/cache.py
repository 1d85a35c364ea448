"""The schedules that tuning has found, in one file for each device and driver.

Format version 1 is JSON: `format`, `version`, `device`, `driver`, and `schedules`, which maps a
problem's description to the fields of its `Schedule`.
"""

import hashlib
import json
import stat
import threading
import warnings
from pathlib import Path
from typing import Any

from axisfold.engine.devices.device import Device, Hardware
from axisfold.operations.problem import Problem
from axisfold.operations.task import Task
from axisfold.planning.device.limits import MIB
from axisfold.planning.schedule.schedule import Schedule
from axisfold.runtimes.cache_folder import cache_folder, write_atomically
from axisfold.tensors.tensor import Tensor

FORMAT = "axisfold-tuning"
VERSION = 1
#: Some fifty thousand schedules.
MAX_FILE_BYTES = 16 * MIB
#: The file's spelling of the schedule's numbers.
_SIZES = {
    "workgroup_size": "workgroup_size",
    "lanes": "threads",
    "unroll": "unroll",
    "parts": "splits",
}

_loaded: dict[Path, dict[str, Schedule]] = {}
_saving = threading.Lock()


def tuned_schedule(device: Device, problem: Task) -> Schedule | None:
    path = cache_path(device.hardware)
    if path not in _loaded:
        _loaded[path] = _read(path, device.hardware)
    return _loaded[path].get(_describe(problem)) if _loaded[path] else None


def save_schedule(device: Device, problem: Task, schedule: Schedule) -> None:
    hardware, path = device.hardware, cache_path(device.hardware)
    with _saving:
        # Read again, to keep what another process has saved since.
        schedules = _loaded.get(path, {}) | _read(path, hardware) | {_describe(problem): schedule}
        _loaded[path] = schedules
        entries = {key: _entry(each) for key, each in schedules.items()}
        text = json.dumps(_header(hardware) | {"schedules": entries}, indent=1)
        try:
            write_atomically(path, text.encode())
        except OSError as error:
            message = (
                f"the tuned schedule lasts only for this process: cannot write {path} ({error})"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)


def cache_path(hardware: Hardware) -> Path:
    header = _header(hardware)
    digest = hashlib.sha256(f"{header['device']}\n{header['driver']}".encode()).hexdigest()[:16]
    return cache_folder() / "tuning" / f"v{VERSION}-{digest}.json"


def _header(hardware: Hardware) -> dict[str, Any]:
    device = f"{hardware.name.partition(':')[0]}: {hardware.description}"
    return {"format": FORMAT, "version": VERSION, "device": device, "driver": hardware.driver}


def _describe(problem: Task) -> str:
    if not isinstance(problem, Problem):
        tensors = ", ".join(map(_tensor, problem.tensors))
        return f"{problem.identity}: {tensors}"
    results = (
        f"{operation.name} to {result.dtype} {result.layout_name}"
        for operation, result in zip(problem.operations, problem.results, strict=True)
    )
    further = "".join(
        f", {each.name} {_tensor(each.tensor)} along {list(each.places)}"
        for each in problem.inputs[1:]
    )
    return f"{_tensor(problem.source)}{further} axes {list(problem.axes)}: {', '.join(results)}"


def _tensor(tensor: Tensor) -> str:
    return (
        f"{tensor.dtype} {tensor.layout_name} {list(tensor.shape)} strides {list(tensor.strides)} "
        f"offset {tensor.offset}"
    )


def _read(path: Path, hardware: Hardware) -> dict[str, Schedule]:
    try:
        stored = json.loads(_contents(path))
        if all(stored[key] == value for key, value in _header(hardware).items()):
            return {key: _schedule(**entry) for key, entry in stored["schedules"].items()}
        trouble = "it is for another device, driver or format version"
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        trouble = f"it is corrupt or unreadable ({type(error).__name__})"
    message = f"ignoring the tuning cache {path}: {trouble}; `axisfold tune` writes a new one"
    warnings.warn(message, RuntimeWarning, stacklevel=2)
    return {}


def _contents(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
        raise ValueError(path)  # Reading a pipe or a device might never end.
    return path.read_bytes()


def _schedule(tile: list[int], subgroups: bool, **sizes: int) -> Schedule:
    if not all(type(size) is int and size > 0 for size in (*tile, *sizes.values())):
        raise ValueError(sizes)
    fields: dict[str, Any] = {_SIZES[key]: size for key, size in sizes.items()}
    return Schedule(tuple(tile), subgroups=bool(subgroups), **fields)


def _entry(schedule: Schedule) -> dict[str, Any]:
    sizes = {key: getattr(schedule, field) for key, field in _SIZES.items()}
    return {"tile": schedule.tile, **sizes, "subgroups": schedule.subgroups}
