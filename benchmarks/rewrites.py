"""Times models on ONNX Runtime's WebGPU provider, before and after `axisfold optimize`.

It also shows the provider's wrong answers and their repairs, and times shapes on each side of the
flags of `axisfold inspect`. It needs the `onnx` extra and the wheel onnxruntime-ep-webgpu.
"""

import argparse
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import axisfold as af
from axisfold.cli.benchmarking.workloads import Workload, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from axisfold.engine.tuning.timing import hold_clock_up
from harness.provider_faults import FAULTS
from harness.reporting import MISSING, machine, microseconds, names, print_table, progress, ratio
from harness.workers import Worker, WorkerError

FLOAT16_STEP = 2**-10

#: A workload, and the operator to use if it is not the usual one.
Row = tuple[Workload, str | None]
Results = dict[str, dict[str, Any]]


def _row(op: str, shape: tuple[int, ...], axes: tuple[int, ...], kind: str | None = None) -> Row:
    name = f"{kind or op} {'x'.join(map(str, shape))} over {','.join(map(str, axes))}"
    return Workload(name, op, "float32", shape, axes, keepdims=bool(kind)), kind


#: Those of a group have about as many elements, and the first has no flag.
FLAG_ROWS = [
    *(_row("mean", (rows, 262144), (0,)) for rows in (128, 129)),
    *(_row("sum", (rows, (1 << 24) // rows), (1,)) for rows in (4096, 256, 16, 1)),
    *(_row("argmax", (rows, (1 << 20) // rows), (1,)) for rows in (4096, 256, 1)),
    *(
        _row("mean", (1, 4096 // scale**2, 32 * scale, 32 * scale), (2, 3), "GlobalAveragePool")
        for scale in (1, 4, 32)
    ),
    _row("softmax", (4096, 1024), (1,)),
    _row("softmax", (1024, 4096), (0,)),
    _row("softmax", (4, 1 << 20), (1,)),
    *(_row("cumsum", (rows, (1 << 18) // rows), (1,)) for rows in (1024, 16)),
    _row("sum", (4, 1_000_003), (1,)),
    _row("argmax", (1, 50257), (1,)),
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every few rows")
    add("--parts", type=names, default=["faults", "workloads", "flags"])
    add("--only", type=names, default=[], help="patterns of the workloads' names")
    add("--workers", type=int, default=7, help="how many rows are prepared at once")
    add("--seconds", type=float, default=1.5, help="of timing for each row, at most")
    add("--patience", type=float, default=40, help="seconds after which a row has hung")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    hold_clock_up(af.device())  # for the workers too, as it is the whole GPU's
    workers = [Worker("harness.rewriting:Pair") for _ in range(arguments.workers)]
    run: dict[str, Any] = {"machine": machine(), "faults": {}, "workloads": {}, "flags": {}}
    run["runtime"] = workers[0].ask("describe", seconds=arguments.patience)

    def ask(worker: Worker, *request: Any) -> dict[str, Any]:
        try:
            return dict(worker.ask(*request, seconds=arguments.patience))
        except WorkerError as error:
            return {"error": str(error)}

    if "faults" in arguments.parts:
        run["faults"] = {name: ask(workers[0], "reproduce", name) for name in FAULTS}
    parts = {"workloads": [(each, None) for each in load_workloads(None, arguments.only)]}
    for part, rows in (parts | {"flags": FLAG_ROWS}).items():
        for start in range(0, len(rows) if part in arguments.parts else 0, len(workers)):
            batch = list(zip(workers, rows[start:], strict=False))
            with ThreadPoolExecutor(len(batch)) as pool:
                prepared = list(pool.map(lambda job: ask(job[0], "prepare", *job[1]), batch))
            for (worker, (workload, _)), found in zip(batch, prepared, strict=True):
                if "error" not in found:
                    found |= ask(worker, "measure", arguments.seconds)
                run[part][workload.name] = found
                progress(f"{workload.name}: {found.get('error') or found['whole_us']}")
            if arguments.json:
                write_json(arguments.json, run)
    for worker in workers:
        worker.close()
    if arguments.json:
        write_json(arguments.json, run)
    print(run["runtime"])
    if run["faults"]:
        print_faults(run["faults"])
    for part in filter(run.get, ("workloads", "flags")):
        print_times(part.capitalize(), run[part])
    timed = [*run["workloads"].values(), *run["flags"].values()]
    is_wrong = any("error" in row or row["faults"]["optimized"] for row in timed)
    return int(is_wrong or not all(map(is_repaired, run["faults"].values())))


def is_repaired(row: dict[str, Any]) -> bool:
    try:
        return math.isclose(float(row["optimized"]), row["right"], rel_tol=FLOAT16_STEP)
    except (KeyError, ValueError):  # it failed, or was refused
        return False


def print_faults(results: Results) -> None:
    rows = (
        [name, row["error"], MISSING, MISSING]
        if "error" in row
        else [name, f"{row['right']:.5g}", row["original"], row["optimized"]]
        for name, row in results.items()
    )
    print_table("Answers", ["Model", "Right", "Original", "Optimized"], rows)


def print_times(title: str, results: Results) -> None:
    rows = []
    for name, row in results.items():
        if "error" in row:
            rows.append([name, row["error"]])
            continue
        cells = [name, ", ".join(row["flags"]) or MISSING, "; ".join(row["changes"]) or MISSING]
        for way in ("whole_us", "queued_us"):
            before, after = row[way].values()
            cells += [microseconds(before), microseconds(after), ratio(before / after)]
        wrong = [version for version, fault in row["faults"].items() if fault]
        rows.append([*cells, ", ".join(wrong) or MISSING])
    times = ["optimized", "speedup"]
    headings = ["Workload", "Flags", "Changes", "One run", *times, "Queued", *times, "Inexact"]
    print_table(f"{title}, in microseconds", headings, rows)


if __name__ == "__main__":
    sys.exit(main())
