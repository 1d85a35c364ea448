"""Times axisfold on each runtime beside its peers, on the same inputs, with results checked.

Each contestant has a process of its own. For each workload they all upload and compile at once,
and then take turns on an otherwise idle device.
"""

import argparse
import contextlib
import importlib.util
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from axisfold.cli.benchmarking.measuring import Case
from axisfold.cli.benchmarking.workloads import EVERY_FILE, Workload, load_workloads
from axisfold.cli.files.writing import check_writable
from axisfold.engine.verify.checking import Checker
from axisfold.errors import Error
from axisfold.tensors.layouts import BUFFER
from harness.comparison import Comparison, buffer_twin, is_contested
from harness.contestants.base import Timing
from harness.reporting import elapsed, machine, microseconds, names, progress
from harness.roster import AXISFOLD, PEERS, RUNTIMES, enters
from harness.summary import print_summary
from harness.workers import START_SECONDS, Worker, WorkerError

CORES = os.cpu_count() or 1
MAX_COMPILERS = 8
PRECOMPILE_SECONDS = 60.0
WARM_UP = Workload("warm-up", "sum", "float32", (3, 5), (1,))
#: The smallest and the largest of the plain workloads, which are enough to measure the floor.
FLOOR_WORKLOADS = ("mobilenetv3-se-nchw", "full-sum")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every workload")
    add("--from", type=Path, dest="saved", metavar="JSON", help="report a saved run; needs no GPU")
    add("--chart", type=Path, metavar="SVG", help="draw the chart here")
    add("--devices", type=names, default=RUNTIMES, help=f"of {','.join(RUNTIMES)}, or none")
    add("--peers", type=names, default=list(PEERS), help=f"of {','.join(PEERS)}, or none")
    add("--workloads", type=Path, help="a workloads file, as for `axisfold bench`")
    add("--only", action="append", default=[], metavar="PATTERN", help="only these workloads")
    add("--patience", type=float, default=25, help="seconds before a contestant counts as hung")
    add("--deadline", type=float, default=np.inf, help="start no workload after this many seconds")
    arguments = parser.parse_args()
    if unknown := set(arguments.peers) - set(PEERS):
        parser.error(f"unknown peer {min(unknown)}; use {','.join(PEERS)} or none")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    run = Comparison.load(arguments.saved) if arguments.saved else compare(arguments)
    print_summary(run)
    if arguments.chart:
        from harness.chart import draw_chart

        draw_chart(run, arguments.chart)
    ours = [row for row in run.rows if row["contestant"] in run.ours]
    return 0 if run.rows and all(row.get("correct") for row in ours) else 1


def compare(arguments: argparse.Namespace) -> Comparison:
    if arguments.json:
        check_writable(arguments.json)
    run = planned_run(load_workloads(arguments.workloads, arguments.only, EVERY_FILE))
    if not run.workloads:
        return run
    with contextlib.ExitStack() as stack:
        # An empty cache, so that no tuned schedule stands in for the default planner's.
        os.environ["AXISFOLD_CACHE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        threads = stack.enter_context(ThreadPoolExecutor(len(PEERS) + len(arguments.devices)))
        workers = {device: Worker(AXISFOLD, device) for device in arguments.devices}
        for name in arguments.peers:
            if importlib.util.find_spec(PEERS[name].package):
                workers[name] = Worker(PEERS[name].factory)
            else:
                run.absent[name] = "it is not installed"
        for worker in workers.values():
            stack.callback(worker.close)
        checkers = warm_up(run, workers)
        for workload in run.workloads:
            if elapsed() > arguments.deadline:
                progress(f"out of time before {workload.name}")
                break
            entrants = run.contestants if is_contested(workload) else run.ours
            chosen = {name: workers[name] for name in entrants if enters(name, workload)}
            run.rows += race(workload, chosen, checkers[workload.name], threads, arguments.patience)
            if arguments.json:
                run.save(arguments.json)
    return run


def planned_run(workloads: list[Workload]) -> Comparison:
    run = Comparison(machine(), [])
    for workload in workloads:
        try:
            _ = workload.problem
        except Error as error:
            run.skipped[workload.name] = str(error)
            continue
        run.workloads += [workload] + [buffer_twin(workload)] * (workload.layout != BUFFER)
    if any(map(is_contested, run.workloads)) and not run.contested:
        run.workloads[:0] = load_workloads(patterns=FLOOR_WORKLOADS)
    return run


def warm_up(run: Comparison, workers: dict[str, Worker]) -> dict[str, Checker]:
    """Do at once all the host's slow work, so that none of it runs beside a measurement."""
    with ThreadPoolExecutor(1) as compiling, ThreadPoolExecutor(max(CORES // 2, 1)) as checking:
        if "compile" in workers:
            compiling.submit(
                precompile,
                [each for each in run.workloads if is_contested(each) and enters("compile", each)],
                workers["compile"],
            )
        checkers = list(checking.map(lambda workload: Case(workload).checker, run.workloads))
        progress("references computed")
    for name, worker in workers.items():
        try:
            run.contestants[name] = worker.ask("describe", seconds=START_SECONDS)
        except WorkerError as error:
            run.absent[name] = str(error)
        progress(f"{name}: {run.contestants.get(name) or run.absent[name]}")
    return {each.name: checker for each, checker in zip(run.workloads, checkers, strict=True)}


def precompile(workloads: list[Workload], contestant: Worker) -> None:
    """Share torch.compile's graphs among several processes. Its cache passes them on."""
    count = max(min(MAX_COMPILERS, CORES // 2, len(workloads)), 1)
    extras = [Worker(PEERS["compile"].factory) for _ in range(count)]
    # The contestant only warms up: it would keep kernels that were tuned on a busy device.
    shares = [[WARM_UP], *(workloads[first::count] for first in range(count))]

    def compile_share(share: list[Workload], worker: Worker) -> None:
        try:
            worker.ask("precompile", share, seconds=PRECOMPILE_SECONDS)
        except WorkerError as error:
            progress(f"precompiling failed: {error}")

    with ThreadPoolExecutor(len(shares)) as threads:
        list(threads.map(compile_share, shares, [contestant, *extras]))
    for worker in extras:
        worker.close()


def race(
    workload: Workload,
    workers: dict[str, Worker],
    checker: Checker,
    threads: ThreadPoolExecutor,
    patience: float,
) -> list[dict[str, Any]]:
    """One row for each contestant."""
    prepared = {
        name: threads.submit(worker.ask, "prepare", workload, seconds=patience)
        for name, worker in workers.items()
    }
    failures = {name: future.exception() for name, future in prepared.items()}
    rows: list[dict[str, Any]] = []
    for name, worker in workers.items():
        try:
            if failure := failures[name]:
                raise failure
            outcome = judged(worker.ask("measure", seconds=patience), workload, checker)
        except WorkerError as error:
            outcome = {"failure": str(error)}
        rows.append({"name": workload.name, "contestant": name, **outcome})
    times = " ".join(microseconds(row.get("us")) for row in rows)
    progress(f"{workload.name}: {times}")
    return rows


def judged(timing: Timing, workload: Workload, checker: Checker) -> dict[str, Any]:
    if not timing.seconds > 0:
        return {"failure": "its clock gave no time"}
    # Peers have their own result types, such as 32-bit indices.
    results = timing.result if isinstance(timing.result, list) else [timing.result]
    pairs = zip(results, workload.problem.results, strict=True)
    verdict = checker.judge([np.asarray(each, own.dtype.numpy) for each, own in pairs])
    outcome = {"us": timing.seconds * 1e6, "correct": verdict.correct, **timing.details}
    return outcome if verdict.correct else outcome | {"mismatch": verdict.message}


if __name__ == "__main__":
    sys.exit(main())
