"""Partial states in scratch memory, between the pass that writes them and the one that merges."""

from dataclasses import dataclass, replace

from axisfold.planning.device.limits import MIB
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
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
        for number, axis in sorted(kept, key=lambda pair: not pair[1].lead.packed):
            strides[number] = Stride(step)
            step *= axis.extent
        return strides

    def writer(self, split: int) -> Job:
        """The job, with its axes as they are, writing states to one split."""
        box, strides, inputs = self.job.box, self.strides, len(self.job.inputs)
        axes = tuple(
            replace(axis, strides=(*axis.strides[:inputs], strides.get(number, STILL)))
            for number, axis in enumerate(box.axes)
        )
        base = split * partial_stride(self.job)
        states = replace(self.operand, name=SINK, end=base + box.outputs)
        box = replace(box, axes=axes, bases=(*box.bases[:inputs], base))
        return Job(box, self.job.inputs, (states,))

    def merger(self, like: Job) -> Job:
        """The job that joins the splits and writes where `like`, of the same axes, would."""
        box, inputs = like.box, len(like.inputs)
        closing = [number for number, each in enumerate(like.inputs) if each.is_closing]
        others = [*closing, *range(inputs, len(like.operands))]
        kept = [
            replace(box.axes[n], strides=(stride, *(box.axes[n].strides[x] for x in others)))
            for n, stride in self.strides.items()
        ]
        between = (Stride(partial_stride(self.job)), *[STILL] * len(others))
        box = Box((*kept, Axis(self.splits, True, between)), (0, *(box.bases[x] for x in others)))
        states = replace(self.operand, name=SOURCE)
        return Job(box.canonical(), (states, *(like.inputs[x] for x in closing)), like.outputs)
