"""Times NumPy in to NumPy out on the OpenCL CPU device against NumPy, by the wall clock."""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import axisfold as af
from axisfold.cli.benchmarking.measuring import Case
from axisfold.cli.benchmarking.workloads import Workload, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from axisfold.tensors.layouts import BUFFER
from harness.contestants.base import axis_argument
from harness.reporting import geometric_mean, machine, print_table, progress, ratio


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every workload")
    add("--device", help="default: the first OpenCL CPU device")
    add("--workloads", type=Path, help="a workloads file, as for `axisfold bench`")
    add("--only", action="append", default=[], metavar="PATTERN", help="only these workloads")
    add("--megabytes", type=float, default=9, help="leave out smaller workloads")
    add("--repeats", type=int, default=7)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    device = af.device(arguments.device) if arguments.device else find_cpu()
    rows: list[dict[str, Any]] = []
    for workload in load_workloads(arguments.workloads, arguments.only):
        if not workload.exists or workload.is_paired:
            progress(f"skipped {workload.name}: only reductions of one input are compared")
        elif (
            workload.layout == BUFFER and workload.problem.moved_bytes >= arguments.megabytes * 1e6
        ):
            rows.append(measure(workload, device, arguments.repeats))
            progress(f"{workload.name}: {rows[-1]['speedup']:.2f}")
            if arguments.json:
                document = {"machine": machine(), "device": device.description, "rows": rows}
                write_json(arguments.json, document)
    if not rows:
        sys.exit("error: no workload is large enough; lower --megabytes")
    print(
        f"{device.name}: {device.description}; {machine()['cores']} cores; NumPy {np.__version__}"
    )
    table = [
        [
            row["name"] + ("" if row["correct"] else " (WRONG)"),
            f"{row['bytes'] / 1e6:.1f}",
            f"{row['numpy_ms']:.2f}",
            f"{row['axisfold_ms']:.2f}",
            ratio(row["speedup"]),
        ]
        for row in rows
    ]
    speedups = [row["speedup"] for row in rows]
    table.append(["**Geometric mean**", "", "", "", ratio(geometric_mean(speedups))])
    table.append(["**Lowest**", "", "", "", ratio(min(speedups))])
    print_table("Milliseconds per call", ["Workload", "MB", "NumPy", "axisfold", "Speedup"], table)
    return 0 if all(row["correct"] for row in rows) else 1


def find_cpu() -> af.Device:
    for device in af.devices():
        if device.api == "opencl" and device.limits.device_class == "cpu":
            return device
    sys.exit("error: there is no OpenCL CPU device; install axisfold's `cpu` extra")


def measure(workload: Workload, device: af.Device, repeats: int) -> dict[str, Any]:
    case = Case(workload)
    options = {"axis": axis_argument(workload), "keepdims": workload.keepdims}
    ours = functools.partial(getattr(af, workload.op), *case.values, device=device, **options)
    function = logsumexp if workload.op == "logsumexp" else getattr(np, workload.op)
    numpys = functools.partial(function, *case.values, **options)
    correct = case.checker.judge(ours()).correct
    # They take turns, so that a busy moment of the machine slows both.
    turns = [(_milliseconds(numpys), _milliseconds(ours)) for _ in range(repeats)]
    numpy_ms, axisfold_ms = map(statistics.median, zip(*turns, strict=True))
    return {
        "name": workload.name,
        "bytes": workload.problem.moved_bytes,
        "numpy_ms": numpy_ms,
        "axisfold_ms": axisfold_ms,
        "speedup": numpy_ms / axisfold_ms,
        "correct": correct,
    }


def logsumexp(values: NDArray[Any], axis: int | tuple[int, ...], keepdims: bool) -> NDArray[Any]:
    """The stable form, as a NumPy user writes it."""
    peak = values.max(axis, keepdims=True)
    result = np.log(np.exp(values - peak).sum(axis, keepdims=True)) + peak
    return result if keepdims else result.squeeze(axis)


def _milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


if __name__ == "__main__":
    sys.exit(main())
