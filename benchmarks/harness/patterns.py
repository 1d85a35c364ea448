"""Workloads on data that is not random, which is where counting and selecting can slow down."""

import dataclasses

import numpy as np

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.tensors.values import Values

PATTERNS = ("random", "constant", "sorted", "tied")
TIED_VALUES = 4


@dataclasses.dataclass(frozen=True)
class Patterned(Workload):
    """The pattern is that of its first input: for `sum_by`, the labels."""

    pattern: str = "random"

    def values(self) -> list[Values]:
        first, *rest = super().values()
        flat, generator = first.reshape(-1), np.random.default_rng(0)
        if self.pattern == "random" and self.op == "sum_by":
            generator.shuffle(flat)
        elif self.pattern == "sorted":
            flat.sort()
        elif self.pattern != "random":
            few = generator.choice(flat, TIED_VALUES if self.pattern == "tied" else 1)
            flat[:] = few[generator.integers(len(few), size=flat.size, dtype=np.uint8)]
        return [flat.reshape(first.shape), *rest]


def in_each_pattern(workload: Workload) -> list[Workload]:
    fields = dataclasses.asdict(workload)
    return [
        Patterned(**fields | {"name": f"{workload.name}, {each}"}, pattern=each)
        for each in PATTERNS
    ]
