"""Fits the cost model's constants to the timings of `sweep.py`. Needs SciPy, and no GPU.

Only random problems are fitted to, and a quarter of those are held out as well. The figure that
matters is the regret: the time of the schedule that the model picks, over the best one timed.
"""

import argparse
import dataclasses
import gzip
import json
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.planning.cost.demands import Demands, demands_of
from axisfold.planning.cost.gpu import estimate
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.machines import DISCRETE, Machine
from axisfold.planning.posing import pose_problem
from axisfold.planning.schedule.options import Options
from axisfold.planning.schedule.workspace import can_collect, has_workspace
from axisfold.planning.space.tiling import Tiling
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import as_layout
from axisfold.tensors.tensor import Tensor

#: Not fitted: the hardware's structure.
FIXED = (
    "workgroup_sizes",
    "units",
    "resident_threads",
    "resident_groups",
    "registers",
    "simd_width",
    "merges_in_last_workgroup",
)
FITTED = [field.name for field in dataclasses.fields(Machine) if field.name not in FIXED]
#: An error that all of a problem's schedules share does not change the choice, so it counts less.
SHARED_ERROR_WEIGHT = 0.1
#: So does an error in a schedule that is far from the best.
CONTENDER_POWER = 5
#: Keeps a constant where it is if the timings say little of it.
INERTIA = 0.05


@dataclasses.dataclass
class Timings:
    """A row for each timed schedule; `problem` numbers them in order."""

    names: list[str]
    problem: np.ndarray
    demands: Demands
    microseconds: np.ndarray

    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.problem, prepend=-1))

    def slowdowns(self) -> np.ndarray:
        return (
            self.microseconds / np.minimum.reduceat(self.microseconds, self.starts())[self.problem]
        )

    def regrets(self, machine: Machine) -> np.ndarray:
        order = np.lexsort((estimate(self.demands, machine), self.problem))
        return self.slowdowns()[order[self.starts()]]


def load(paths: list[Path]) -> dict[str, Timings]:
    groups = defaultdict(list)
    for path in paths:
        with gzip.open(path, "rt") as file:
            header, *lines = map(json.loads, file)
        limits = _limits(header["limits"])
        for line in lines:
            workload = Workload(**line["workload"])
            group = "workloads"
            if workload.name.startswith("random"):
                group = "fitted" if zlib.crc32(workload.name.encode()) % 4 else "held out"
            groups[group].append((workload.name, *_measured(workload, line["rows"], limits)))
    return {
        group: Timings(
            [name for name, *_ in problems],
            np.concatenate([np.full(len(times), n) for n, (*_, times) in enumerate(problems)]),
            _joined([demands for _, demands, _ in problems]),
            np.concatenate([times for *_, times in problems]),
        )
        for group, problems in groups.items()
    }


def _limits(stored: dict) -> Limits:
    """An older file may name limits that the planner no longer has."""
    names = {field.name for field in dataclasses.fields(Limits)} & stored.keys()
    limits = Limits(**{name: stored[name] for name in names})
    return dataclasses.replace(limits, subgroup_sizes=tuple(limits.subgroup_sizes))


def _measured(workload: Workload, rows: list[list], limits: Limits) -> tuple[Demands, np.ndarray]:
    source = Tensor.whole(
        tuple(workload.shape), as_dtype(workload.dtype), as_layout(workload.layout)
    )
    problem = pose_problem([workload.op], source, workload.axes, limits, keepdims=workload.keepdims)
    recipe = plan_recipe(problem, limits)
    by_tile = defaultdict(list)
    for tile, *rest in rows:
        by_tile[tuple(tile)].append(rest)
    demands, times = [], []
    for tile, rests in by_tile.items():
        size, threads, unroll, splits, subgroups, microseconds = map(
            np.array, zip(*rests, strict=True)
        )
        reducers, tiling = problem.reducers, Tiling(recipe.leading, tile)
        collects = can_collect(tiling, reducers, limits, size, threads, splits)
        options = Options(
            size, threads, unroll, splits, subgroups, collects & has_workspace(limits)
        )
        demands.append(demands_of(tiling, options, reducers, DISCRETE))
        times.append(microseconds)
    return _joined(demands), np.concatenate(times)


def _joined(many: list[Demands]) -> Demands:
    return Demands(*map(np.concatenate, zip(*many, strict=True)))


def fit(timings: Timings) -> Machine:
    starts, weights = timings.starts(), timings.slowdowns() ** -CONTENDER_POWER

    def machine(logs: np.ndarray) -> Machine:
        return dataclasses.replace(DISCRETE, **dict(zip(FITTED, np.exp(logs), strict=True)))

    def errors(logs: np.ndarray) -> np.ndarray:
        error = np.log(estimate(timings.demands, machine(logs)) / timings.microseconds)
        shared = np.add.reduceat(error * weights, starts) / np.add.reduceat(weights, starts)
        return (error - (1 - SHARED_ERROR_WEIGHT) * shared[timings.problem]) * weights

    start = np.log([getattr(DISCRETE, name) for name in FITTED])
    fitted = least_squares(
        lambda logs: np.concatenate([errors(logs), INERTIA * (logs - start)]),
        start,
        loss="soft_l1",
        f_scale=0.02,
    )
    return machine(fitted.x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", type=Path, nargs="+")
    groups = load(parser.parse_args().sweeps)
    fitted = fit(groups["fitted"])
    for name in FITTED:
        print(f"    {name}={getattr(fitted, name):.3g},")
    held_out = groups["held out"]
    misses = abs(np.log(estimate(held_out.demands, fitted) / held_out.microseconds))
    print(f"\nThe median estimate of a held-out time is off by {np.median(misses):.1%}.")
    print("Regret: geometric mean, 95th percentile and worst")
    for label, machine in (("current", DISCRETE), ("fitted", fitted)):
        for group, timings in groups.items():
            regrets = timings.regrets(machine)
            print(
                f"{label:8} constants on {len(regrets):4} {group:10} "
                f"{np.exp(np.log(regrets).mean()):.3f} {np.percentile(regrets, 95):.3f} "
                f"{regrets.max():.3f} ({timings.names[regrets.argmax()]})"
            )


if __name__ == "__main__":
    main()
