"""Times the planner on shapes that it has not seen. It needs no device.

Counting a reducer's instructions, once for each op and dtype in a process, is left out.
"""

import argparse
import dataclasses
import time
from collections.abc import Iterable, Iterator

import numpy as np

from axisfold.planning.device.limits import MIB, Limits
from axisfold.planning.posing import pose_problem
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import FLOAT32, as_dtype
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.views import indexed
from harness.problems import random_problems

_ROOMY = Limits(workgroup_size=1024, binding_bytes=2048 * MIB, shared_bytes=48 << 10)
DEVICES = {
    "discrete": dataclasses.replace(
        _ROOMY,
        subgroup_arithmetic=True,
        subgroup_shuffle=True,
        subgroup_sizes=(32, 32),
        device_class="discrete",
    ),
    "integrated": _ROOMY,
    "cpu": dataclasses.replace(_ROOMY, device_class="cpu"),
}

Call = tuple[str, Tensor, tuple[int, ...]]


def regions(count: int) -> Iterator[Call]:
    image = Tensor.whole((2160, 3840, 3), FLOAT32)
    for number, side in enumerate(np.linspace(8, 2000, count).astype(int).tolist()):
        yield "mean", indexed(image, np.s_[1:side, number % 7 : side]), (0, 1)


def lengths(count: int) -> Iterator[Call]:
    for length in np.linspace(10_000, 400_000, count).astype(int).tolist():
        yield "mean", Tensor.whole((length, 256), FLOAT32), (0,)


def unrelated(count: int, least_bytes: int) -> Iterator[Call]:
    for each in random_problems(count, least_bytes, seed=0):
        yield each.op, Tensor.whole(each.shape, as_dtype(each.dtype)), each.axes


def milliseconds(calls: Iterable[Call], limits: Limits) -> Iterator[float]:
    for op, source, axes in calls:
        problem = pose_problem([op], source, axes, limits)
        for in_order in (False, True):
            problem.reducers.costs(in_order)
        start = time.process_time()
        plan_recipe(problem, limits)
        yield 1e3 * (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=60, help="in each series")
    count = parser.parse_args().shapes
    series = {
        "growing regions of an image": list(regions(count)),
        "lengths of a column mean": list(lengths(count)),
        "unrelated, from 100 KB": list(unrelated(count, 100_000)),
        "unrelated, from 32 MB": list(unrelated(count, 32_000_000)),
    }
    print("Milliseconds for a new shape: median, 90th percentile and most")
    for device, limits in DEVICES.items():
        for name, calls in series.items():
            figures = np.percentile(list(milliseconds(calls, limits)), (50, 90, 100))
            print(f"{device:11}{name:28}", *(f"{each:5.1f}" for each in figures))


if __name__ == "__main__":
    main()
