"""Times NumPy in to NumPy out on the OpenCL CPU device, against NumPy and PyTorch.

Times are the wall clock's. PyTorch is left out where it is not installed, or lacks the op for a
dtype.
"""

import argparse
import functools
import importlib.util
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import axisfold as af
from axisfold.cli.benchmarking.measuring import Case, plan_workload
from axisfold.cli.benchmarking.workloads import EVERY_FILE, Workload, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from axisfold.tensors.layouts import BUFFER
from harness.contestants.numpy_functions import as_rows, numpy_function
from harness.problems import random_problems
from harness.reporting import geometric_mean, machine, print_table, progress, ratio

#: With `SIZE_SPREAD`, random problems cover 8 to 200 MB.
LEAST_BYTES = (8_000_000, 23_000_000, 66_000_000)
#: PyTorch's threads spin for some milliseconds after a call, and would slow whatever came next.
SETTLING_SECONDS = 0.02
PEERS = ("NumPy", "PyTorch")

Call = Callable[[], object]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every workload")
    add("--device", help="default: the first OpenCL CPU device")
    add("--workloads", type=Path, help="a workloads file, as for `axisfold bench`")
    add("--only", action="append", default=[], metavar="PATTERN", help="only these workloads")
    add("--family", choices=("plain", "fused", "ordered"), default="plain", help="of the workloads")
    add("--random", type=int, metavar="N", help="so many seeded random problems instead")
    add("--seed", type=int, default=0)
    add("--megabytes", type=float, default=8, help="leave out smaller workloads")
    add("--repeats", type=int, default=7)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    device = af.device(arguments.device) if arguments.device else find_cpu()
    if arguments.random:
        workloads = seeded_problems(arguments.random, arguments.seed)
    else:
        workloads = load_workloads(arguments.workloads, arguments.only, EVERY_FILE)
        workloads = [each for each in workloads if each.family == arguments.family]
    rows: list[dict[str, Any]] = []
    for workload in workloads:
        if workload.layout == BUFFER and workload.problem.moved_bytes >= arguments.megabytes * 1e6:
            rows.append(measure(workload, device, arguments.repeats))
            progress(f"{workload.name}: {_speedup(rows[-1], 'NumPy'):.2f}")
            if arguments.json:
                document = {"machine": machine(), "device": device.description, "rows": rows}
                write_json(arguments.json, document)
    if not rows:
        sys.exit("error: no workload is large enough; lower --megabytes")
    print(
        f"{device.name}: {device.description}; {machine()['cores']} cores; NumPy {np.__version__}"
    )
    report(rows)
    return 0 if all(row["correct"] for row in rows) else 1


def seeded_problems(count: int, seed: int) -> list[Workload]:
    problems = []
    for number in range(count):
        least_bytes = LEAST_BYTES[number % len(LEAST_BYTES)]
        (drawn,) = random_problems(1, least_bytes, seed * 1_000_000 + number)
        name = f"{drawn.op} {drawn.dtype} {'x'.join(map(str, drawn.shape))} over {drawn.axes}"
        problems.append(Workload(name, drawn.op, drawn.dtype, drawn.shape, drawn.axes))
    return problems


def report(rows: list[dict[str, Any]]) -> None:
    table = [
        [
            row["name"] + ("" if row["correct"] else " (WRONG)"),
            f"{row['bytes'] / 1e6:.1f}",
            f"{row['milliseconds']['axisfold']:.2f}",
            *(ratio(_speedup(row, peer)) for peer in PEERS),
        ]
        for row in rows
    ]
    speedups = [
        [_speedup(row, peer) for row in rows if peer in row["milliseconds"]] for peer in PEERS
    ]
    for label, summary in (("**Geometric mean**", geometric_mean), ("**Lowest**", min)):
        table.append([label, "", "", *(ratio(summary(each or [math.nan])) for each in speedups)])
    columns = ["Workload", "MB", "axisfold, ms", *(f"Speedup over {peer}" for peer in PEERS)]
    print_table("Time per call", columns, table)


def find_cpu() -> af.Device:
    for device in af.devices():
        if device.api == "opencl" and device.limits.device_class == "cpu":
            return device
    sys.exit("error: there is no OpenCL CPU device; install axisfold's `cpu` extra")


def measure(workload: Workload, device: af.Device, repeats: int) -> dict[str, Any]:
    case = Case(workload)
    names = [each.name for each in workload.problem.inputs]
    given = dict(zip(names, case.values, strict=True))
    ours = functools.partial(plan_workload(workload, device), **given)
    correct = case.checker.judge(ours()).correct
    calls = {"axisfold": ours, "NumPy": functools.partial(numpy_function(workload), *case.values)}
    if workload.family == "plain" and (theirs := pytorch_call(workload, *case.values)):
        calls["PyTorch"] = theirs
    # They take turns, so that a busy moment of the machine slows all.
    turns = [list(map(_milliseconds, calls.values())) for _ in range(repeats)]
    medians = map(statistics.median, zip(*turns, strict=True))
    return {
        "name": workload.name,
        "bytes": workload.problem.moved_bytes,
        "milliseconds": dict(zip(calls, medians, strict=True)),
        "correct": correct,
    }


def pytorch_call(workload: Workload, values: NDArray[Any]) -> Call | None:
    if not importlib.util.find_spec("torch") or values.dtype.kind not in "fiu":
        return None
    import torch

    tensor, axes, op = torch.from_numpy(values), workload.axes, workload.op
    function = getattr(torch, {"min": "amin", "max": "amax"}.get(op, op))
    options = {"correction": 0} if op == "var" else {}

    def call() -> object:
        if op == "argmax":
            return as_rows(torch.movedim, tensor, axes).argmax(-1)
        return function(tensor, axes, keepdim=workload.keepdims, **options)

    try:
        call()
    except (RuntimeError, NotImplementedError):
        return None
    return call


def _speedup(row: dict[str, Any], peer: str) -> float:
    times = row["milliseconds"]
    return times.get(peer, math.nan) / times["axisfold"]


def _milliseconds(call: Call) -> float:
    time.sleep(SETTLING_SECONDS)
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


if __name__ == "__main__":
    sys.exit(main())
