"""How far apart two chunks lie that are otherwise alike."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from axisfold.planning.space.canonical import Box
from axisfold.planning.space.jobs import Job, Key, Operand


class Shift(NamedTuple):
    """In elements, by `Operand.key`, so that it also moves the jobs that a chunk is made into."""

    bases: Mapping[Key, int]
    ends: Mapping[Key, int]  # each split's states have an end of their own
    position: int

    @staticmethod
    def between(first: Job, second: Job) -> "Shift":
        bases = zip(first.operands, first.box.bases, second.box.bases, strict=True)
        ends = zip(first.outputs, second.outputs, strict=True)
        return Shift(
            {operand.key: to - start for operand, start, to in bases if to != start},
            {a.key: b.end - a.end for a, b in ends if a.end and b.end and a.end != b.end},
            second.box.position_base - first.box.position_base,
        )

    def plus(self, step: "Shift", times: int) -> "Shift":
        if not times:
            return self
        return Shift(
            _added(self.bases, step.bases, times),
            _added(self.ends, step.ends, times),
            self.position + step.position * times,
        )

    def applied(self, job: Job) -> Job:
        pairs = zip(job.operands, job.box.bases, strict=True)
        bases = [base + self.bases.get(operand.key, 0) for operand, base in pairs]
        # States hold their positions already.
        position = job.box.position_base + (0 if job.reads_states else self.position)
        outputs = [
            replace(each, end=each.end + by)
            if (by := self.ends.get(each.key)) and each.end
            else each
            for each in job.outputs
        ]
        return Job(Box(job.box.axes, tuple(bases), position), job.inputs, tuple(outputs))

    def repeating(self, job: Job) -> Job:
        """The job, standing also for those that are any number of these shifts further on."""

        def spaced(each: Operand) -> Operand:
            return replace(each, spacing=math.gcd(each.spacing, self.bases.get(each.key, 0)))

        return Job(job.box, tuple(map(spaced, job.inputs)), tuple(map(spaced, job.outputs)))


NO_SHIFT = Shift({}, {}, 0)


def _added(own: Mapping[Key, int], step: Mapping[Key, int], times: int) -> dict[Key, int]:
    total = dict(own)
    for key, each in step.items():
        total[key] = total.get(key, 0) + each * times
    return total
