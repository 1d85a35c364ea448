"""Which reductions are worth a cascade, and its stages.

The figures are microseconds for a run of float32 on an H100, without and with a stage.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from axisfold.frontends.onnx.rewriting.scope import Facts
from axisfold.frontends.onnx_kernels import SHORT_STRIDED, Launch

#: A stage breaks even at these: 31 and 28 for 4 rows of 16,384, and 55 and 52 for 1,024 of them.
LONG_STEPS, FEW_OUTPUTS = 256, 1024
#: 40 and 36 for the columns of 1024 x 1024; 34 and 35 for half as many.
LARGE_TRANSPOSE = 1 << 20
#: Padding copies the input: 43 and 38 for 4 rows of 32,771; 66 and 51 for 16 of 65,537, but 69 and
#: 100 for 64 of them. It never paid in place of a transpose.
PADDED_STEPS, PADDED_OUTPUTS = 512, 32
#: Each run pays 5,000 more for a copy of 192 MB, and nothing more for one of 134 MB.
CHEAP_COPY_ELEMENTS, DEAR_COPY_FACTOR = 1 << 25, 4

#: Lengths of a block of the last axis, best first. From 768 to 8,016 they took the same time.
BLOCKS = (*range(1024, 8193), *range(1023, 255, -1))
MOST_WORKGROUPS = 65_535  # in one dimension of a dispatch
FEWEST_ROWS, MOST_ROWS = 4, SHORT_STRIDED[0]
#: Fewer neighbouring threads than this, on neighbouring elements, waste part of each read.
SHORTEST_RUN = 8


class Stage(NamedTuple):
    """It makes an axis `factor` times shorter."""

    axis: int
    factor: int
    #: A workgroup takes each block of neighbours. Otherwise a thread takes each column of a table.
    in_blocks: bool = False


def cliff(launch: Launch) -> str | None:
    """Why it is slow enough for a stage to pay."""
    size = math.prod(launch.shape)
    if launch.is_serial or not size:
        return None
    if launch.steps >= LONG_STEPS and launch.outputs <= FEW_OUTPUTS:
        return f"one workgroup reads all {launch.count:,} elements of an output"
    if launch.transposes and size >= LARGE_TRANSPOSE:
        return f"its {size:,} elements are transposed first"
    return None


def copy_pays(launch: Launch, most_outputs: int) -> bool:
    """A long reduction's time grows with its length alone, and a copy's with its outputs too."""
    is_dear = math.prod(launch.shape) > CHEAP_COPY_ELEMENTS
    return launch.outputs * (DEAR_COPY_FACTOR if is_dear else 1) <= most_outputs


def plan_stages(launch: Launch, facts: Facts, pads_at_run_time: bool) -> list[Stage]:
    stages = []
    while cliff(launch) and (stage := _next_stage(launch, facts, pads_at_run_time)):
        stages.append(stage)
        facts = facts.shortened(stage.axis, stage.factor)
        launch = replace(launch, shape=facts.sizes or ())
    return stages


def _next_stage(launch: Launch, facts: Facts, pads_at_run_time: bool) -> Stage | None:
    extents = facts.extents or ()

    def is_exact(stage: Stage) -> bool:
        extent = extents[stage.axis]
        return extent is not None and extent % stage.factor == 0

    if stage := next(filter(is_exact, _in_blocks(launch)), None):
        return stage
    serial = [each for each in _serial(launch) if extents[each.axis] or pads_at_run_time]
    if exact := list(filter(is_exact, serial)):
        return max(exact, key=lambda each: (_run(launch, each) >= SHORTEST_RUN, each.factor))
    if serial and launch.steps >= PADDED_STEPS and copy_pays(launch, PADDED_OUTPUTS):
        return max(serial, key=lambda each: (launch.shape[each.axis], each.factor))
    return None


def _in_blocks(launch: Launch) -> Iterator[Stage]:
    last = len(launch.shape) - 1
    for block in BLOCKS if last in launch.axes else ():
        if math.prod(launch.shape) <= block * MOST_WORKGROUPS:
            yield Stage(last, block, in_blocks=True)


def _serial(launch: Launch) -> Iterator[Stage]:
    """Those that get the kernel with one thread for an output, from the outermost axis on."""
    for axis in sorted(launch.axes):
        before, (size, *after) = launch.shape[:axis], launch.shape[axis:]
        for rows in range(FEWEST_ROWS, min(size, MOST_ROWS) + 1):
            table = (*before, rows, math.ceil(size / rows), *after)
            if Launch("ReduceSum", table, [axis]).is_serial:
                yield Stage(axis, rows)


def _run(launch: Launch, stage: Stage) -> int:
    return math.prod(launch.shape[stage.axis :]) // stage.factor
