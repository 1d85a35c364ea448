"""Finding the fastest schedule for a problem by timing the likeliest ones."""

import statistics
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from axisfold.engine.devices.backend import Executable
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.pool import Memory
from axisfold.engine.tuning.timing import time_calls, wake
from axisfold.errors import DeviceError
from axisfold.operations.task import Task
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.tasks import alternatives, plan_recipe

#: Each candidate costs a compile.
MOST_CANDIDATES = 32
#: The cost model's next choices are much alike, so each tile, size and strategy gets few places.
PLACES_FOR_EACH_KIND = 2
RANKS_CONSIDERED = 400
FINALISTS = 3
FINAL_ROUNDS = 5
#: A smaller gain over the default is within the noise of a timing.
LEAST_GAIN = 1.01
#: Pooled memory may still hold the last candidate's results, which would hide an output that this
#: one never writes. No output is right as both of these bytes.
FILLERS = (0x00, 0xFF)


class Tuning(NamedTuple):
    """What `axisfold.tune` measured."""

    default_us: float
    tuned_us: float
    candidates: int


def fastest_schedule(
    device: Device,
    problem: Task,
    sources: Sequence[Sequence[Memory]],
    is_right: Callable[[Sequence[Memory]], bool],
) -> tuple[Schedule | None, Tuning]:
    """`is_right` judges the results for the first of `sources`. A wrong candidate never wins."""
    default = plan_recipe(problem, device.limits)
    if not default.choices:
        return None, Tuning(0.0, 0.0, 0)
    executables: dict[Schedule, Executable] = {}
    usual = default.leading_pass.schedule
    for schedule in list(dict.fromkeys([usual, *_shortlist(default)]))[:MOST_CANDIDATES]:
        recipe = default
        if schedule != usual:
            recipe = plan_recipe(problem, device.limits, schedule=schedule)
        executable = device.hardware.backend.prepare(recipe)
        if all(
            is_right(executable.run(sources[0], _filled(device, problem, byte))) for byte in FILLERS
        ):
            executables[schedule] = executable
    if usual not in executables:
        raise DeviceError(
            f"{device.name} gives a wrong result for this reduction, so nothing was saved; "
            "use another device, and please report it"
        )

    def microseconds(schedule: Schedule) -> float:
        wake(device, executables[schedule], sources)
        return 1e6 * min(time_calls(device, executables[schedule], sources, None, repeats=2))

    # The finalists take turns, so that a slow spell of the device falls on them all.
    finalists = [usual, *sorted(executables, key=microseconds)[:FINALISTS]]
    rounds = [{each: microseconds(each) for each in finalists} for _ in range(FINAL_ROUNDS)]
    times = {each: statistics.median(one[each] for one in rounds) for each in finalists}
    winner = min(times, key=times.__getitem__)
    if times[winner] * LEAST_GAIN > times[usual]:
        winner = usual
    return winner, Tuning(times[usual], times[winner], len(executables))


def _filled(device: Device, problem: Task, byte: int) -> list[Memory]:
    upload = device.hardware.backend.upload
    return [upload(each, np.full(each.nbytes, byte, np.uint8)) for each in problem.results]


def _shortlist(default: Recipe) -> list[Schedule]:
    kinds: dict[object, int] = {}
    chosen = []
    for _, schedule in islice(alternatives(default), RANKS_CONSIDERED):
        kind = schedule.tile, schedule.workgroup_size, schedule.threads, schedule.strategy
        kinds[kind] = kinds.get(kind, 0) + 1
        if kinds[kind] <= PLACES_FOR_EACH_KIND:
            chosen.append(schedule)
    return chosen
