"""Times many schedules of many problems on one GPU, for `fit.py` to fit the cost model to.

Results are not checked here, and inputs are random bytes: a kernel's time does not depend on them.
Several processes compile at once. Only when all have finished do they take turns on the device,
since a compile in one process disturbs a timing in another.
"""

import argparse
import collections
import contextlib
import dataclasses
import gzip
import itertools
import json
import math
import multiprocessing
import os
import queue
import random
import time
from pathlib import Path
from typing import Any

import numpy as np

import axisfold as af
from axisfold.cli.benchmarking.measuring import plan_workload
from axisfold.cli.benchmarking.workloads import Workload, load_workloads
from axisfold.dialects.generate import generate
from axisfold.engine.tuning.timing import WAKING_SECONDS, hold_clock_up, rotation_length
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.tasks import alternatives, plan_recipe
from axisfold.runtimes.base import Binding, Dispatch
from axisfold.tensors.storage import round_up
from axisfold.tensors.tensor import Tensor
from harness.problems import random_problems, random_relative, random_texture_problem

#: Each process carves its rotating inputs and its results out of two buffers of this size.
ARENA_BYTES = 1200 << 20
RUN_MICROSECONDS = 500
#: A sampled schedule's estimate is within this factor of the best.
SAMPLED_WITHIN = 1.4
PLACES_FOR_EACH_KIND = 3
#: One whose estimate is 1% lower is about this many per cent likelier to be sampled.
PICKINESS = 30
WAKING = Workload("waking", "sum", "float32", (1 << 16, 1024), (1,))
#: One random problem in so many reads a texture.
TEXTURE_PERIOD = 12
SIZES = (3e4, 2e5, 1e6, 4e6, 12e6, *[32e6] * 6, 80e6, 80e6)


class Sweeper:
    def __init__(self, device: str) -> None:
        self.device = af.device(device)
        self.queue = self.device.hardware.backend
        self.runtime = runtime = self.queue.runtime
        self.noise = np.random.default_rng(0).integers(0, 64, 1 << 28, np.uint8)
        self.arenas = {role: runtime.allocate(ARENA_BYTES) for role in ("input", "result")}
        self.scratch = [runtime.allocate(1 << 27) for _ in range(3)]
        for start in range(0, ARENA_BYTES, len(self.noise)):
            runtime.write(self.arenas["input"], self.noise[: ARENA_BYTES - start], start)
        runtime.synchronize()
        self.waking = self.prepare(WAKING, 1, math.inf)

    def prepare(self, workload: Workload, count: int, deadline: float) -> list[tuple[Recipe, list]]:
        problem, limits = plan_workload(workload, self.device).problem, self.device.limits
        schedules = self.sample(plan_recipe(problem, limits), count, random.Random(workload.name))
        recipes = (plan_recipe(problem, limits, schedule=schedule) for schedule in schedules)
        return [(each, self.compile(each)) for each in recipes if time.time() < deadline]

    def wake(self) -> None:
        """The device has slowed down while everything compiled."""
        ((recipe, programs),) = self.waking
        places = [self.places(recipe.task.source, role, 4) for role in self.arenas]
        until = time.time() + WAKING_SECONDS
        while time.time() < until:
            self.time(recipe, programs, *places)

    def sweep(self, ready: list[tuple[Recipe, list]]) -> list[list[Any]]:
        problem = ready[0][0].task
        turns = rotation_length(problem.source.nbytes, is_gpu=True)
        inputs = self.places(problem.source, "input", turns)
        results = self.places(problem.results[0], "result", 1)
        # The merge is left out, since it follows from the other fields.
        rows = [
            [*recipe.passes[0].schedule[:-1], self.time(recipe, programs, inputs, results)]
            for recipe, programs in ready
        ]
        for handle, _ in inputs + results:
            if handle not in self.arenas.values():
                self.runtime.release(handle)
        self.runtime.synchronize()
        return rows

    def sample(self, default: Recipe, count: int, generator: random.Random) -> list[Schedule]:
        """The model's best few, and the best of other kinds from a band below them."""
        ranked = alternatives(default)
        best = list(itertools.islice(ranked, count // 8 + 1))
        bound = SAMPLED_WITHIN * best[0].microseconds
        kinds = collections.defaultdict(list)
        for each in itertools.takewhile(lambda each: each.microseconds < bound, ranked):
            tile, size, threads, *_ = each.schedule
            kinds[tile, size, threads, each.schedule.strategy].append(each)
        rest = [each for kind in kinds.values() for each in kind[:PLACES_FOR_EACH_KIND]]
        rest.sort(key=lambda each: each.microseconds**PICKINESS * generator.expovariate(1))
        return list(dict.fromkeys(each.schedule for each in best + rest))[:count]

    def compile(self, recipe: Recipe) -> list[tuple[Any, bytes]]:
        kernels = [(generate(each.spec, self.runtime.target), each) for each in recipe.passes]
        return [(self.queue.program(k.shader), k.arguments(each)) for k, each in kernels]

    def places(self, tensor: Tensor, role: str, turns: int) -> list[tuple[Any, int]]:
        if not tensor.texture:
            size = round_up(tensor.nbytes, 1024)
            return [(self.arenas[role], n * size) for n in range(min(turns, ARENA_BYTES // size))]
        textures = [self.runtime.allocate_texture(tensor.texture) for _ in range(min(turns, 40))]
        for texture in textures:
            self.runtime.write_texture(texture, self.noise[: tensor.nbytes])
        return [(texture, 0) for texture in textures]

    def time(self, recipe: Recipe, programs: list, inputs: list, results: list) -> float:
        calls = max(int(RUN_MICROSECONDS / (3 + recipe.task.moved_bytes / 3e6)), 2)
        calls = round_up(calls, len(inputs)) if calls > len(inputs) / 2 else calls
        dispatches = []
        for call in range(calls):
            places = {"input": inputs[call % len(inputs)], "result": results[call % len(results)]}
            places["workspace"], scratch = (self.queue.workspace(), 0), iter(self.scratch)
            table = [places.get(each.role) or (next(scratch), 0) for each in recipe.resources]
            for each, (program, arguments) in zip(recipe.passes, programs, strict=True):
                bindings = []
                for resource, offset, size in each.windows:
                    handle, start = table[resource]
                    bindings.append(Binding(handle, start + offset, size))
                dispatches.append(Dispatch(program, tuple(bindings), arguments, each.groups))
        recording = self.runtime.record(dispatches)
        seconds = min(self.runtime.time(recording, 3))
        self.runtime.release(recording)
        return round(1e6 * seconds / calls, 3)


def work(device: str, tasks: Any, deadline: float, everyone: Any, turn: Any, lines: Any) -> None:
    try:
        sweeper, prepared = Sweeper(device), []
        while time.time() < deadline and (task := tasks.get()):
            prepared.append((task[0], sweeper.prepare(*task, deadline)))
        everyone.wait()
        with turn:
            sweeper.wake()
            for workload, ready in prepared:
                if ready:
                    rows = sweeper.sweep(ready)
                    lines.put({"workload": dataclasses.asdict(workload), "rows": rows})
        everyone.wait()  # Leaving would disturb the others too.
    except BaseException:
        everyone.abort()
        raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help="a .jsonl.gz file: the device, then a line for each problem")
    add("--device", default="vulkan")
    add("--workloads", type=Path, help="default: the built-in ones")
    add("--per-workload", type=int, default=60, help="schedules for each workload")
    add("--problems", type=int, default=300, help="random problems, of many sizes")
    add("--relatives", type=int, default=0, help="of each workload, at other extents")
    add("--per-problem", type=int, default=24)
    add("--seed", type=int, default=1000, help="cliffs.py uses 0, which no fit should see")
    add("--seconds", type=float, default=120, help="compile nothing after this")
    add("--processes", type=int, default=max((os.cpu_count() or 1) - 1, 1))
    options = parser.parse_args()

    deadline = time.time() + options.seconds
    workloads = load_workloads(options.workloads)
    wanted = [(each, options.per_workload) for each in workloads]
    for number in range(options.seed, options.seed + options.relatives):
        relatives = (random_relative(each, number) for each in workloads)
        wanted += [(each, options.per_problem) for each in relatives if each]
    for number in range(options.seed, options.seed + options.problems):
        (drawn,) = random_problems(1, int(SIZES[number % len(SIZES)]), number)
        if number % TEXTURE_PERIOD == 0:
            drawn = random_texture_problem(number)
        wanted.append((dataclasses.replace(drawn, name=f"random-{number}"), options.per_problem))

    context = multiprocessing.get_context("spawn")
    tasks, lines = context.Queue(), context.Queue()
    tasks.cancel_join_thread()
    for task in [*(each for each in wanted if each[1]), *[None] * options.processes]:
        tasks.put(task)
    shared = (
        options.device,
        tasks,
        deadline,
        context.Barrier(options.processes),
        context.Lock(),
        lines,
    )
    workers = [context.Process(target=work, args=shared) for _ in range(options.processes)]
    for worker in workers:
        worker.start()
    device, timed = af.device(options.device), 0
    hold_clock_up(device)
    with gzip.open(options.output, "wt") as file:
        header = {"device": device.description, "limits": dataclasses.asdict(device.limits)}
        print(json.dumps(header), file=file)
        while not lines.empty() or any(worker.is_alive() for worker in workers):
            with contextlib.suppress(queue.Empty):
                line = lines.get(timeout=0.2)
                print(json.dumps(line), file=file, flush=True)
                timed += len(line["rows"])
    print(f"{timed} schedules timed on {device.description}")


if __name__ == "__main__":
    main()
