"""The jobs of a scan. Its axes count as reduced, and their weights give its order.

A job reads a source and writes a sink of the same shape. It may also read the states to start
from, and write those that it ends with: one for each row or column.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from axisfold.extents.symbolic import magnitude
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride
from axisfold.planning.space.jobs import Job, Operand

ENDS = "ends"


class Placed(NamedTuple):
    """An operand with its first address, and its stride along each of a job's axes."""

    operand: Operand
    base: int
    strides: tuple[Stride, ...]

    @staticmethod
    def states(operand: Operand, job: Job, strides: Mapping[int, Stride]) -> "Placed":
        return Placed(operand, 0, tuple(strides.get(n, STILL) for n in range(len(job.box.axes))))

    def named(self, name: str) -> "Placed":
        return self._replace(operand=replace(self.operand, name=name))


class Operands(NamedTuple):
    source: Placed
    starts: Placed | None
    sink: Placed
    ends: Placed | None

    @staticmethod
    def of(job: Job) -> "Operands":
        placed = [
            Placed(each, job.box.bases[n], tuple(axis.strides[n] for axis in job.box.axes))
            for n, each in enumerate(job.operands)
        ]
        (source, *starts), (sink, *ends) = placed[: len(job.inputs)], placed[len(job.inputs) :]
        return Operands(source, next(iter(starts), None), sink, next(iter(ends), None))

    def job(self, axes: tuple[Axis, ...]) -> Job:
        """Over the extents of these axes."""
        present = [each for each in self if each]
        box = Box(
            tuple(
                replace(axis, strides=tuple(each.strides[n] for each in present))
                for n, axis in enumerate(axes)
            ),
            tuple(each.base for each in present),
        )
        operands, inputs = tuple(each.operand for each in present), 1 + bool(self.starts)
        return Job(box, operands[:inputs], operands[inputs:])


def with_operands(job: Job, **changes: Placed | None) -> Job:
    return Operands.of(job)._replace(**changes).job(job.box.axes)  # type: ignore[arg-type]


def in_scan_order(job: Job) -> Job:
    """The canonical form, but with the scanned axes forward, and the fastest of them first."""
    box = job.box.canonical()
    bases, scanned = box.bases, []
    for axis in box.axes:
        if axis.weight < 0:
            pairs = zip(bases, axis.strides, strict=True)
            bases = tuple(base + stride.offset(axis.extent - 1) for base, stride in pairs)
            strides = tuple(Stride(-stride.step) for stride in axis.strides)
            scanned.append(replace(axis, strides=strides, weight=-axis.weight))
        elif axis.reduced:
            scanned.append(axis)
    ordered = iter(sorted(scanned, key=lambda axis: magnitude(axis.weight)))
    return replace(job, box=Box(tuple(next(ordered) if a.reduced else a for a in box.axes), bases))


def across_splits(job: Job, totals: Placed, prefixes: Placed, splits: int, stride: int) -> Job:
    """From the total of each split to the states before it. It takes the job's starts and ends."""
    kept = [n for n, axis in enumerate(job.box.axes) if not axis.reduced]

    def moved(placed: Placed, step: int = 0) -> Placed:
        return placed._replace(strides=(*(placed.strides[n] for n in kept), Stride(step)))

    _, starts, _, ends = Operands.of(job)
    operands = Operands(
        moved(totals, stride),
        starts and moved(starts),
        moved(prefixes, stride),
        ends and moved(ends),
    )
    return operands.job((*(job.box.axes[n] for n in kept), Axis(splits, True, (), weight=1)))
