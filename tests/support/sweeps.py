"""Run a test over combinations of arguments: a seeded sample of them, unless all are asked for.

    @sweep(12, op=OPS, strategy=STRATEGIES)
    def test_something(device, op, strategy): ...

Compiling kernels is what takes the time, so this draws for each device 12 combinations, and
OpenCL, whose CPU compiler is slow, a third of that unless `slow=` says otherwise. No value of an
argument comes twice before all its values have come once, and each runtime goes on from where the
one before it stopped, so that together they cover more than any one does. The quick run keeps the
first `QUICK_SHARE` of these, and the long run takes `LONG_FACTOR` times as many, or `long=`.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

import pytest

sweep = pytest.mark.sweep

#: With this, the long run takes over an hour on two cores already.
LONG_FACTOR = 2
#: With this the tests take 11 minutes on two EPYC cores. Slower cores need half as long again.
QUICK_SHARE = 0.25
_TURNS = {"webgpu": 0, "opengl": 1, "vulkan": 2, "opencl": 3}


def parametrize_sweep(
    metafunc, devices, quick: int, slow: int | None = None, long: int | None = None, **factors
) -> None:
    option = metafunc.config.option
    if option.long:
        factor = long / quick if long else LONG_FACTOR
        quick, slow = round(quick * factor), slow and round(slow * factor)

    def combinations(device: str) -> list[tuple]:
        values = [list(factor) for factor in factors.values()]
        api = device.partition(":")[0]
        count = (slow or math.ceil(quick / 3)) if api == "opencl" else quick
        if not option.long:
            count = math.ceil(count * QUICK_SHARE)
        if option.every_combination or count >= math.prod(map(len, values)):
            return list(itertools.product(*values))
        start = quick * _TURNS.get(api, 0)
        return _sample(
            values, start, count, random.Random(metafunc.function.__name__ + option.sample)
        )

    if "device" in metafunc.fixturenames:
        rows = [(device, *row) for device in devices for row in combinations(device)]
        names, indirect = ["device", *factors], ["device"]
    else:
        rows, names, indirect = combinations(""), list(factors), []
    metafunc.parametrize(names, rows, indirect=indirect, ids=[_label(row) for row in rows])


def _sample(factors: Sequence[list], start: int, count: int, rng: random.Random) -> list[tuple]:
    picks = zip(*(_endless_shuffles(len(factor), rng) for factor in factors), strict=True)
    return [
        tuple(factor[index] for factor, index in zip(factors, pick, strict=True))
        for pick in sorted(set(itertools.islice(picks, start, start + count)))
    ]


def _endless_shuffles(length: int, rng: random.Random) -> Iterator[int]:
    while True:
        yield from rng.sample(range(length), length)


def _label(row: tuple) -> str:
    names = (str(getattr(value, "__name__", value)) for value in row)  # never an address
    return "-".join(name.replace(" ", "").replace("'", "") for name in names)
