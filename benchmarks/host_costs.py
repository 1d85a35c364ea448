"""Times what axisfold costs the host, beside each bare Python binding: calls, batches, uploads."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from axisfold.cli.files.writing import check_writable, write_json
from axisfold.planning.device.limits import MIB
from harness.reporting import machine, names, print_table
from harness.roster import RUNTIMES
from harness.workers import Worker, WorkerError

PATIENCE_SECONDS = 30.0
#: Where axisfold and the drivers keep compiled kernels.
CACHE_VARIABLES = ("AXISFOLD_CACHE_DIR", "XDG_CACHE_HOME", "CUDA_CACHE_PATH")

Costs = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, help="save the run here, after every device")
    add("--devices", type=names, default=RUNTIMES, help=f"of {','.join(RUNTIMES)}")
    add("--mebibytes", type=int, default=256, help="the size of the upload")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.json:
        check_writable(arguments.json)
    results: dict[str, Costs] = {}
    for device in arguments.devices:
        try:
            results[device] = {
                # Apart, because two users of one API can disturb each other.
                "bare": measure("Bare", device.partition(":")[0], arguments.mebibytes * MIB),
                "axisfold": measure("Ours", device, arguments.mebibytes * MIB)
                | first_calls(device),
            }
        except WorkerError as error:
            print(f"- {device} did not run: {error}")
            continue
        bare, ours = results[device].values()
        print(f"- {device}: {ours['description']}; against {bare['description']}")
        if arguments.json:
            write_json(arguments.json, {"machine": machine(), "devices": results})
    if results:
        columns = [column(**costs) for costs in results.values()]
        rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
        print_table("Host costs", ["Measure", *results], rows)
    return 0 if len(results) == len(arguments.devices) else 1


def measure(side: str, device: str, upload_bytes: int) -> Costs:
    with contextlib.closing(Worker(f"harness.host_timing:{side}", device, upload_bytes)) as worker:
        return dict(worker.ask("measure", seconds=PATIENCE_SECONDS))


def first_calls(device: str) -> Costs:
    """In a process whose caches are empty, and in the next one."""
    costs = {}
    with (
        tempfile.TemporaryDirectory(prefix="axisfold-") as folder,
        mock.patch.dict(os.environ, dict.fromkeys(CACHE_VARIABLES, folder)),
    ):
        for name in ("cold_ms", "cached_ms"):
            worker = Worker("harness.host_timing:Ours", device, 0)
            with contextlib.closing(worker):
                costs[name] = worker.ask("first_call_ms", seconds=PATIENCE_SECONDS)
    return costs


def column(bare: Costs, axisfold: Costs) -> dict[str, str]:
    return {
        "Queue a call, bare binding, µs": f"{bare['queue_us']:.1f}",
        "Queue `af.sum(d, axis=1)`, µs": f"{axisfold['queue_us']:.1f}",
        "**Added to the binding's, µs**": f"{axisfold['queue_us'] - bare['queue_us']:+.1f}",
        "Call after call to the end, bare binding, µs": f"{bare['sustained_us']:.1f}",
        "Call after call to the end, axisfold, µs": f"{axisfold['sustained_us']:.1f}",
        "Queue a fused function, µs": f"{axisfold['fused_us']:.1f}",
        "Queue `af.softmax(d, axis=1)`, µs": f"{axisfold['softmax_us']:.1f}",
        "Queue `plan(d)`, µs": f"{axisfold['plan_us']:.1f}",
        "Queue inside `dev.batch()`, µs": f"{axisfold['batched_us']:.1f}",
        "Run and read the result, bare binding, µs": f"{bare['round_trip_us']:.0f}",
        "Run and read the result, axisfold, µs": f"{axisfold['round_trip_us']:.0f}",
        "A new kernel's first call, ms": f"{axisfold['cold_ms']:.0f}",
        "The same in the next process, ms": f"{axisfold['cached_ms']:.0f}",
        "Upload, bare binding, GB/s": f"{bare['upload_gbps']:.1f}",
        "Upload, axisfold, GB/s": f"{axisfold['upload_gbps']:.1f}",
        "**Share of the binding's rate**": f"{axisfold['upload_gbps'] / bare['upload_gbps']:.0%}",
    }


if __name__ == "__main__":
    sys.exit(main())
