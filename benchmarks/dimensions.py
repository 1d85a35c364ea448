"""Times what a bundle gives up by knowing neither its shape nor its GPU, with results checked.

Each workload has three plans: the device's own for the exact shape, the device's with the largest
extent made a dimension, and that of the API's baseline profile for the exact shape. Several
processes compile, upload and check them at once. Then they take turns on an idle device.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from axisfold.cli.benchmarking.workloads import EVERY_FILE, Workload, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from harness.extents import shrunk
from harness.reporting import (
    MISSING,
    geometric_mean,
    machine,
    microseconds,
    names,
    print_table,
    progress,
    ratio,
)
from harness.rivals import BASELINE, DIMENSION, EXACT, PLANS
from harness.timekeeper import Row
from harness.workers import START_SECONDS, Worker, WorkerError, share_out

#: In seconds. It covers a workload's reference too, which can take a minute with every core busy.
PATIENCE = 150
WORST_SHOWN = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, with each plan as it prints")
    add("--devices", type=names, default=["vulkan"], help="default: vulkan; each takes 25 GB")
    add("--workloads", type=Path, help="a workloads file, as for `axisfold bench`")
    add("--only", action="append", default=[], metavar="PATTERN", help="only these workloads")
    add("--reach", type=int, default=4, help="the dimension's bound over the extent (default: 4)")
    add("--innermost", action="store_true", help="of equal extents, open the last, not the first")
    add("--elements", type=int, metavar="N", help="shrink each workload to at most so many")
    add("--processes", type=int, default=max((os.cpu_count() or 1) - 2, 1))
    add("--patience", type=float, default=PATIENCE, help="seconds before one counts as hung")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    workloads = load_workloads(arguments.workloads, arguments.only, EVERY_FILE)
    if arguments.elements:
        workloads = [shrunk(each, arguments.elements) for each in workloads]
    with tempfile.TemporaryDirectory() as cache:
        # An empty cache, so that no tuned schedule stands in for the default planner's.
        os.environ["AXISFOLD_CACHE_DIR"] = cache
        devices, rows, lost = run(arguments, workloads)
        if lost:
            progress(f"again, for {len(lost)} that were lost with their process")
            rows |= run(arguments, lost)[1]
    table = [
        {"name": each.name, "device": device, "shape": each.shape, **rows[each.name, device]}
        for device in devices
        for each in workloads
    ]
    if arguments.json:
        write_json(arguments.json, {"machine": machine(), "devices": devices, "rows": table})
    for device, description in devices.items():
        print_device(f"{device}: {description}", [row for row in table if row["device"] == device])
    return int(any("failure" in row[plan] for row in table for plan in PLANS))


def run(
    arguments: argparse.Namespace, workloads: list[Workload]
) -> tuple[dict[str, str], dict[tuple[str, str], Row], list[Workload]]:
    """The devices, the plans of each workload on each, and those that could not be timed."""
    with contextlib.ExitStack() as stack:
        settings = arguments.devices, arguments.reach, arguments.innermost
        workers = [
            stack.enter_context(contextlib.closing(Worker("harness.rivals:Rivals", *settings)))
            for _ in range(min(arguments.processes, len(workloads)))
        ]
        try:
            devices = workers[0].ask("describe", seconds=START_SECONDS)
        except WorkerError as error:
            sys.exit(f"error: {error}")
        # The slowest references start first.
        order = sorted(workloads, key=lambda each: (each.family == "plain", -each.size))
        prepared = share_out(workers, "prepare", order, arguments.patience)
        progress("checked")
        rows, lost = {}, []
        for workload, (worker, answer) in zip(order, prepared, strict=True):
            for device in devices:
                if isinstance(answer, WorkerError):
                    rows[workload.name, device] = {plan: {"failure": str(answer)} for plan in PLANS}
                    continue
                row = rows[workload.name, device] = answer[device]
                if not add_times(row, worker, workload, device, arguments.patience):
                    lost.append(workload)
        progress("timed")
    return devices, rows, list(dict.fromkeys(lost))


def add_times(row: Row, worker: Worker, workload: Workload, device: str, patience: float) -> bool:
    if "refusal" in row[EXACT]:
        return True
    try:
        for plan, us in worker.ask("measure", workload.name, device, seconds=patience).items():
            row[plan]["us"] = us
    except WorkerError as error:
        for plan in PLANS:
            row[plan].setdefault("failure", str(error))
        return False
    return True


def print_device(title: str, rows: list[Row]) -> None:
    slowdowns = {
        plan: {
            row["name"]: row[plan]["us"] / row[EXACT]["us"]
            for row in rows
            if row[plan].get("us") and row[EXACT].get("us")
        }
        for plan in (DIMENSION, BASELINE)
    }
    table = [
        [
            row["name"],
            *(microseconds(row[plan].get("us")) for plan in PLANS),
            *(ratio(x[row["name"]]) if row["name"] in x else MISSING for x in slowdowns.values()),
        ]
        for row in rows
    ]
    means = [ratio(geometric_mean(each.values())) for each in slowdowns.values()]
    headings = ["Workload", *(f"{plan.capitalize()}, µs" for plan in PLANS)]
    headings += [f"{plan.capitalize()} over exact" for plan in slowdowns]
    print_table(title, headings, [*table, ["**Geometric mean**", "", "", "", *means]])
    print()
    for plan, found in slowdowns.items():
        worst = sorted(found, key=found.__getitem__, reverse=True)[:WORST_SHOWN]
        listed = ", ".join(f"{name} {ratio(found[name])}" for name in worst)
        print(f"- {plan}: {len(found)} of {len(rows)} timed; the worst are {listed or MISSING}")
    for kind, label in ("refusal", "refused"), ("failure", "FAILED"):
        for row in rows:
            for plan in (plan for plan in PLANS if kind in row[plan]):
                print(f"- {label}: {row['name']}, {plan}: {row[plan][kind]}")


if __name__ == "__main__":
    sys.exit(main())
