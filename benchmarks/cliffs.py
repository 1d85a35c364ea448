"""Looks for shapes on which axisfold falls far below the floor's speed, with results checked.

Several processes compile, upload and check a batch of problems at once. Then each problem is
timed on an otherwise idle device.
"""

import argparse
import contextlib
import dataclasses
import math
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from axisfold.cli.benchmarking.workloads import EVERY_FILE, Workload, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from harness.comparison import Comparison
from harness.floor import Floor
from harness.patterns import PATTERNS, in_each_pattern
from harness.problems import (
    floor_bytes,
    neighbourhoods,
    random_normalizations,
    random_orderings,
    random_problems,
)
from harness.reporting import MISSING, elapsed, machine, microseconds, names, print_table, progress
from harness.timekeeper import Row
from harness.workers import START_SECONDS, Worker, WorkerError, share_out

#: The read rate is measured on a sum this many times the least problem's size.
CALIBRATION_SCALE = 32
CLIFF_SHARE = 0.5
#: In seconds. It covers a problem's reference too, which can take 25 s with every core busy.
PATIENCE = 120
SLOWEST_SHOWN = 12
FAMILIES = {"plain": random_problems, "fused": random_normalizations, "ordered": random_orderings}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every batch")
    add("--devices", type=names, default=["vulkan", "webgpu"], help="default: vulkan,webgpu")
    add("--floor", type=Path, metavar="JSON", help="also count a run of compare.py on this card")
    add("--family", choices=FAMILIES, default="plain", help="fused is softmax and the norms")
    add("--count", type=int, default=200, help="random problems")
    add("--megabytes", type=float, default=32, help="the least size of a random problem")
    add("--seed", type=int, default=0)
    add("--processes", type=int, default=max((os.cpu_count() or 1) - 2, 1))
    add("--batch", type=int, default=42, help="problems held at once; each takes 0.4 GB a device")
    add("--patience", type=float, default=PATIENCE, help="seconds before one counts as hung")
    add("--deadline", type=float, default=math.inf, help="start no batch after this many seconds")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    given_floor = Comparison.load(arguments.floor).floor() if arguments.floor else None
    least_bytes = round(arguments.megabytes * 1e6)
    calibration = [
        Workload("small-kernel", "sum", "float32", (64, 4), (1,)),
        Workload("read-rate", "sum", "float32", (least_bytes * CALIBRATION_SCALE // 4,), (0,)),
    ]
    randoms = FAMILIES[arguments.family](arguments.count, least_bytes, arguments.seed)
    groups = neighbourhoods(least_bytes) if arguments.family == "plain" else {}
    if arguments.family == "ordered":
        built_in = load_workloads(built_in=EVERY_FILE)
        groups = {x.name: in_each_pattern(x) for x in built_in if x.family == "ordered"}
    rows = run(arguments, [*calibration, *randoms, *(w for ws in groups.values() for w in ws)])

    timed = [row for row in rows if row.get("correct")]
    for row in rows:
        if "failure" in row:
            print(f"- FAILED on {row['device']}: {_label(row)}: {row['failure']}")
    if timed:
        floor = Floor.measured((row["bytes"], row["us"]) for row in timed)
        if given_floor:
            launch_us = min(floor.launch_us, given_floor.launch_us)
            floor = Floor(launch_us, max(floor.gbps, given_floor.gbps))
        print(f"\nThe floor is {floor}.")
        if arguments.family == "plain":
            print_neighbours(timed, groups, arguments.devices)
        elif groups:
            print_patterns(timed, groups, arguments.devices)
        print_randoms(timed, randoms, arguments.devices, floor)
    return 0 if rows and len(timed) == len(rows) else 1


def run(arguments: argparse.Namespace, workloads: list[Workload]) -> list[Row]:
    rows: list[Row] = []
    with contextlib.ExitStack() as stack:
        # An empty cache, so that no tuned schedule stands in for the default planner's.
        os.environ["AXISFOLD_CACHE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        workers = []
        for _ in range(arguments.processes):
            workers.append(Worker("harness.timekeeper:Timekeeper", arguments.devices))
            stack.callback(workers[-1].close)
        try:
            devices = workers[0].ask("describe", seconds=START_SECONDS)
        except WorkerError as error:
            sys.exit(f"error: {error}")
        for name, description in devices.items():
            print(f"- {name}: {description}")
        for start in range(0, len(workloads), arguments.batch):
            if elapsed() > arguments.deadline:
                progress("out of time")
                break
            batch = workloads[start : start + arguments.batch]
            rows += run_batch(batch, workers, arguments.devices, arguments.patience)
            progress(f"{start + len(batch)} of {len(workloads)} problems")
            if arguments.json:
                write_json(arguments.json, {"machine": machine(), "devices": devices, "rows": rows})
    return rows


def run_batch(
    batch: list[Workload], workers: list[Worker], devices: list[str], patience: float
) -> list[Row]:
    def release(worker: Worker) -> None:
        with contextlib.suppress(WorkerError):
            worker.ask("release", seconds=patience)

    with ThreadPoolExecutor(len(workers)) as threads:
        list(threads.map(release, workers))
    prepared = share_out(workers, "prepare", batch, patience)
    rows = []
    for workload, (worker, failures) in zip(batch, prepared, strict=True):
        for device in devices:
            try:
                if isinstance(failures, WorkerError):
                    raise failures
                if device in failures:
                    raise WorkerError(failures[device])
                outcome = worker.ask("measure", workload.name, device, seconds=patience)
            except WorkerError as error:
                outcome = {"failure": str(error)}
            facts = {"device": device, "bytes": floor_bytes(workload)}
            rows.append(dataclasses.asdict(workload) | facts | outcome)
    return rows


def print_neighbours(
    rows: list[Row], groups: dict[str, list[Workload]], devices: list[str]
) -> None:
    def spread(group: list[Workload], device: str) -> str:
        costs = [row["us"] / row["bytes"] for row in _select(rows, group, device)]
        return f"{max(costs) / min(costs):.2f}" if len(costs) == len(group) else MISSING

    table = [[name, *(spread(group, each) for each in devices)] for name, group in groups.items()]
    print_table("Neighbours: the slowest over the fastest, per byte", ["Group", *devices], table)


def print_patterns(rows: list[Row], groups: dict[str, list[Workload]], devices: list[str]) -> None:
    def cells(group: list[Workload], device: str) -> list[str]:
        times = [row["us"] for row in _select(rows, group, device)]
        if len(times) < len(group):
            return [MISSING] * len(group)
        return [microseconds(times[0]), *(f"{each / times[0]:.2f}" for each in times[1:])]

    table = [
        [name, each, *cells(group, each)] for name, group in groups.items() for each in devices
    ]
    title = "Microseconds on random data, and the time on other data over that"
    print_table(title, ["Workload", "Device", *PATTERNS], table)


def print_randoms(
    rows: list[Row], randoms: list[Workload], devices: list[str], floor: Floor
) -> None:
    def share(row: Row) -> float:
        return floor.us(row["bytes"]) / float(row["us"])

    by_device = {device: sorted(_select(rows, randoms, device), key=share) for device in devices}
    slowest: list[list[Any]] = []
    totals = []
    for device, timed in by_device.items():
        slowest += [
            [_label(row), device, row["strategy"], microseconds(row["us"]), f"{share(row):.0%}"]
            for row in timed[:SLOWEST_SHOWN]
        ]
        if shares := [share(row) for row in timed]:
            cliffs = sum(each < CLIFF_SHARE for each in shares)
            median, count = statistics.median(shares), f"{len(shares)} of {len(randoms)}"
            totals.append([device, count, f"{median:.0%}", f"{shares[0]:.0%}", cliffs])
    print_table("The slowest problems", ["Problem", "Device", "Strategy", "µs", "Share"], slowest)
    headings = ["Device", "Timed and correct", "Median", "Lowest", f"Under {CLIFF_SHARE:.0%}"]
    print_table("Random problems: share of the floor's speed", headings, totals)


def _select(rows: list[Row], workloads: list[Workload], device: str) -> list[Row]:
    wanted = {workload.name for workload in workloads}
    return [row for row in rows if row["device"] == device and row["name"] in wanted]


def _label(row: Row) -> str:
    """As `axisfold explain` takes it."""
    given = {
        "shape": "x".join(map(str, row["shape"])),
        "axis": ",".join(map(str, row["axes"] or ())),
    }
    given |= {key: row[key] for key in ("dtype", "groups", "k", "bins")}
    return " ".join([row["op"], *(f"--{key} {value}" for key, value in given.items() if value)])


if __name__ == "__main__":
    sys.exit(main())
