"""Times plain Python loops by the wall clock: as they are, in a batch, replayed, and in PyTorch.

Each library has the GPU to itself, in a process of its own, since another's context would hold
NVIDIA's clock up.
"""

import argparse
import contextlib
import dataclasses
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from axisfold.cli.benchmarking.measuring import Case
from axisfold.cli.benchmarking.workloads import Workload, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from axisfold.tensors.layouts import BUFFER
from harness.problems import SIZE_SPREAD, random_problems
from harness.reporting import (
    geometric_mean,
    machine,
    microseconds,
    names,
    print_table,
    progress,
    ratio,
)
from harness.workers import Worker, WorkerError

PATIENCE_SECONDS = 120.0
LEAST_BYTES, MOST_BYTES = 50e3, 200e6
TORCH = "torch"
#: A loop should take a call's device time and this much more, or else the host's own time.
ALLOWED_US = 4
HOST_US = {"webgpu": 15}
USUAL_HOST_US = 12
ALLOWED_REPLAY = 1.05

#: Microseconds by workload, and then by what was timed.
Rows = dict[str, dict[str, float]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every library")
    add("--devices", type=names, default=["vulkan", "webgpu", "opencl"])
    add("--no-torch", action="store_true")
    add("--only", type=names, default=[], help="patterns of the workloads' names")
    add("--random", type=int, default=16, help="how many random problems, from 50 KB to 200 MB")
    add("--light-seconds", type=float, default=8, help="of light load, on the first device")
    add("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    workloads = [each for each in load_workloads(None, arguments.only) if each.layout == BUFFER]
    problems = workloads + spread_problems(arguments.random, arguments.seed)
    results: dict[str, Rows] = {}
    with tempfile.TemporaryDirectory(prefix="axisfold-loop-") as folder:
        run = Run(problems, Path(folder))
        run.compile(arguments.devices)
        for library in [*arguments.devices, *[TORCH] * (not arguments.no_torch)]:
            results[library] = run.measure(library)
            if arguments.json:
                write_json(arguments.json, {"machine": machine(), "us": results})
    theirs = results.pop(TORCH, {})
    for device, rows in results.items():
        print_rows(device, problems, rows, theirs)
    for title, chosen in ("Workloads", workloads), ("Random", problems[len(workloads) :]):
        if chosen and results:
            columns = [summary(each, chosen, rows, theirs) for each, rows in results.items()]
            lines = [[name, *(column[name] for column in columns)] for name in columns[0]]
            print_table(title, ["Measure", *results], lines)
    if arguments.light_seconds and arguments.devices:
        run.report_light_load(arguments.devices[0], arguments.light_seconds)
    for failure in run.failures:
        print(f"- {failure}")
    return 1 if run.failures else 0


def spread_problems(count: int, seed: int) -> list[Workload]:
    """Their sizes rise by equal factors."""
    step = (MOST_BYTES / SIZE_SPREAD / LEAST_BYTES) ** (1 / max(count - 1, 1))
    drawn = (random_problems(1, int(LEAST_BYTES * step**n), seed * count + n) for n in range(count))
    return [dataclasses.replace(each, name=f"random-{n}") for n, (each,) in enumerate(drawn)]


class Run:
    """Inputs are made once, and reach the workers as files."""

    def __init__(self, problems: Sequence[Workload], folder: Path) -> None:
        def prepare(workload: Workload) -> tuple[Workload, Path, Any]:
            case, file = Case(workload), folder / workload.name
            case.values.tofile(file)
            return workload, file, case.checker

        with ThreadPoolExecutor(os.cpu_count()) as threads:
            self.cases = list(threads.map(prepare, problems))
        self.failures: list[str] = []
        progress("inputs made")

    def compile(self, devices: Sequence[str]) -> None:
        """Fill the caches on disk with every core, before anything is timed."""
        shares = max((os.cpu_count() or 1) // max(len(devices), 1), 1)

        def compile_share(device: str, share: int) -> None:
            with contextlib.closing(Worker("harness.loops:Ours", device)) as worker:
                for workload, file, _ in self.cases[share::shares]:
                    with contextlib.suppress(WorkerError):  # Measuring reports it.
                        worker.ask("compile", workload, file, seconds=PATIENCE_SECONDS)

        with ThreadPoolExecutor(shares * max(len(devices), 1)) as threads:
            for device in devices:
                threads.map(compile_share, [device] * shares, range(shares))
        progress("compiled")

    def measure(self, library: str) -> Rows:
        is_ours = library != TORCH
        factory = ("harness.loops:Ours", library) if is_ours else ("harness.loops:Torch",)
        with contextlib.closing(Worker(*factory)) as worker:
            with contextlib.suppress(WorkerError):
                print(f"- {library}: {worker.ask('describe', seconds=PATIENCE_SECONDS)}")
            rows = self._go_through(worker, library, "measure")
            if is_ours:  # Last, since timing on the device holds NVIDIA's clock up from then on.
                for name, row in self._go_through(worker, library, "device_times").items():
                    rows.setdefault(name, {}).update(row)
        progress(f"{library} timed")
        return rows

    def report_light_load(self, device: str, seconds: float) -> None:
        lines = []
        with contextlib.closing(Worker("harness.loops:Ours", device)) as worker:
            for holds, name in enumerate(("As it is", "With an OpenCL device open")):
                try:
                    row = worker.ask("after_light_load", seconds, holds, seconds=PATIENCE_SECONDS)
                    lines.append([name, *map(microseconds, row.values())])
                except WorkerError as error:
                    print(f"- {name}: did not run: {error}")
        headings = ["Program", "Warm", f"After {seconds:g} s of light load"]
        print_table(f"A loop of 67 MB sums on {device}, µs a call", headings, lines)

    def _go_through(self, worker: Worker, library: str, method: str) -> Rows:
        rows = {}
        for workload, file, checker in self.cases:
            try:
                row = worker.ask(method, workload, file, seconds=PATIENCE_SECONDS)
                verdict = checker.judge(row.pop("result"))
                failure = None if verdict.correct else verdict.message
            except (WorkerError, ValueError) as error:
                failure = str(error)
            if failure is None:
                rows[workload.name] = row
            elif library != TORCH:  # which lacks some of these, or computes them otherwise
                self.failures.append(f"{workload.name} on {library}: {failure}")
        return rows


def print_rows(device: str, problems: Sequence[Workload], rows: Rows, theirs: Rows) -> None:
    columns = {
        "Device": "device",
        "Loop": "loop",
        "Batch": "batch",
        "Replay": "replay",
    }
    lines = [
        [
            each.name,
            f"{each.problem.moved_bytes / 1e6:.2f}",
            *(microseconds(rows.get(each.name, {}).get(key)) for key in columns.values()),
            microseconds(theirs.get(each.name, {}).get("loop")),
        ]
        for each in problems
    ]
    print_table(f"{device}, µs a call", ["Problem", "MB", *columns, "PyTorch's loop"], lines)


def summary(device: str, problems: Sequence[Workload], rows: Rows, theirs: Rows) -> dict[str, str]:
    timed = [
        rows[each.name] | {TORCH: theirs.get(each.name, {}).get("loop", 0.0)}
        for each in problems
        if {"loop", "device"} <= rows.get(each.name, {}).keys()
    ]
    contested = [row for row in timed if row[TORCH]]
    host_us = HOST_US.get(device.partition(":")[0], USUAL_HOST_US)

    def mean(over: str, under: str, among: Sequence[dict[str, float]] = timed) -> str:
        return ratio(geometric_mean(row[over] / row[under] for row in among))

    def count(holds: Callable[[Any], bool], among: Sequence[dict[str, float]] = timed) -> str:
        return f"{sum(map(holds, among))} of {len(among)}"

    return {
        "Loop's speedup over PyTorch's loop": mean(TORCH, "loop", contested),
        "Replay's speedup over PyTorch's loop": mean(TORCH, "replay", contested),
        "PyTorch's loop is faster than ours": count(lambda r: r[TORCH] < r["loop"], contested),
        "Loop over device time": mean("loop", "device"),
        f"Loop within {ALLOWED_US} µs of it, or the host's limit": count(
            lambda row: row["loop"] <= max(row["device"] + ALLOWED_US, host_us)
        ),
        "Batch over loop": mean("batch", "loop"),
        "Replay over its device time": mean("replay", "graph"),
        "Replay within 5% of it": count(lambda row: row["replay"] <= ALLOWED_REPLAY * row["graph"]),
    }


if __name__ == "__main__":
    sys.exit(main())
