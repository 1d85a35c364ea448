"""Partial states in scratch memory, between the pass that writes them and the one that merges."""

from dataclasses import dataclass, replace

from axisfold.planning.device.limits import MIB
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride
from axisfold.planning.space.jobs import Job, Operand
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import WORD_BYTES, round_up

MAX_PARTIAL_BYTES = 64 * MIB


def partial_stride(job: Job) -> int:
    """The states from one split to the next. Four of any size are a whole number of vectors."""
    return round_up(job.box.outputs, 4)


def partial_bytes(job: Job, reducers: FusedReducers) -> int:
    return partial_stride(job) * WORD_BYTES * reducers.state_words


@dataclass(frozen=True)
class Partials:
    """Scratch memory for `parts` states of each of a job's outputs."""

    job: Job
    splits: int
    operand: Operand

    @property
    def strides(self) -> dict[int, Stride]:
        """Dense, in the order in which the job's tiles are contiguous."""
        kept = [(n, axis) for n, axis in enumerate(self.job.box.axes) if not axis.reduced]
        strides, step = {}, 1
        for number, axis in sorted(kept, key=lambda pair: not pair[1].source.packed):
            strides[number] = Stride(step)
            step *= axis.extent
        return strides

    def writer(self, split: int) -> Job:
        """The job, with its axes as they are, writing states to one split."""
        box, strides = self.job.box, self.strides
        axes = tuple(replace(a, target=strides.get(n, STILL)) for n, a in enumerate(box.axes))
        base = split * partial_stride(self.job)
        target = replace(self.operand, end=base + box.outputs)
        return Job(replace(box, axes=axes, target_base=base), self.job.source, (target,))

    def merger(self, like: Job) -> Job:
        """The job that joins the splits and writes where `like`, of the same axes, would."""
        kept = [replace(like.box.axes[n], source=stride) for n, stride in self.strides.items()]
        splits = Axis(self.splits, reduced=True, source=Stride(partial_stride(self.job)))
        return Job(
            Box.canonical([*kept, splits], 0, like.box.target_base), self.operand, like.targets
        )
