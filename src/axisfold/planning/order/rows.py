"""Cutting a selection into groups of rows whose input, scratch and results fit the device."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import highest, is_open, larger, lowest, magnitude, smaller
from axisfold.operations.inputs import Input
from axisfold.operations.task import Task
from axisfold.planning.maps import add_map
from axisfold.planning.order.boxes import (
    dense_steps,
    kept_components,
    only,
    slices,
    with_operand,
    with_output,
)
from axisfold.planning.problems import input_operands
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.space.canonical import STILL, Axis, Box, Stride, box_of
from axisfold.planning.space.chunks import check_chunk_count, cut, fits
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.planning.space.partials import MAX_PARTIAL_BYTES
from axisfold.reducers.numbers import loaded_dtype
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import TEXEL_COMPONENTS, padded_bytes

#: Each use of scratch has a depth of its own. Those of a kind of selection start after these.
_GATHERED, _STAGED, FIRST_DEPTH = 0, 2, 4
#: No real job is longer, so a cut of this gives the most that one pass can take.
_ENDLESS = 1 << 40

#: For each result, how far apart a row's slots lie: its quantiles, or its k best.
SlotStrides = Mapping[str, int]


def scratch_budget(builder: RecipeBuilder) -> int:
    """For each scratch buffer."""
    return min(MAX_PARTIAL_BYTES, builder.limits.binding_bytes)


def scratch(
    builder: RecipeBuilder, name: str, depth: int, count: int, kind: DType | int
) -> Operand:
    """So many elements of a dtype, or records of so many words."""
    dtype, bits = (None, 32 * kind) if isinstance(kind, int) else (kind, kind.bits)
    nbytes = padded_bytes(count * bits // 8)
    if lowest(nbytes) > builder.limits.binding_bytes:
        raise UnsupportedError(
            f"binding_bytes is {builder.limits.binding_bytes}, too small for the {nbytes} bytes "
            "of scratch that selecting from one row takes; raise the limit"
        )
    return Operand(name, builder.temporary("scratch", nbytes, depth), dtype, bits, nbytes)


def reading_job(inputs: Sequence[Input], axes: Sequence[int], weight: int = 0) -> Job:
    """With no outputs, and with its axes as the first input has them."""
    operands, placed = input_operands(inputs)
    return Job(box_of(inputs[0].tensor.shape, dict.fromkeys(axes, weight), placed), operands, ())


@dataclass
class Rows:
    """`places` has, for each axis of the results, the input's that it follows. Slots have None."""

    builder: RecipeBuilder
    task: Task
    reading: Job
    names: Sequence[str]
    places: Sequence[int | None]

    @cached_property
    def _most_gathered(self) -> int:
        """The elements that one pass can take from scratch."""
        limits = replace(self.builder.limits, binding_bytes=scratch_budget(self.builder))
        widest = max(self.reading.inputs, key=lambda each: each.element_bits)
        operand = Operand(SOURCE, 0, widest.dtype, widest.element_bits, 8 * _ENDLESS)
        return cut(Job(Box((Axis(_ENDLESS, False, (Stride(1),)),), (0,)), (operand,), ()), limits)[
            1
        ]

    @property
    def can_be_whole(self) -> bool:
        """Whether one pass can take all of a row, if need be from a copy."""
        if self.reading.is_open:
            return True
        least = min(self.reading.box.outputs, TEXEL_COMPONENTS ** len(self.task.tensors))
        is_packed = any(each.layout for each in self.task.tensors)
        rows = least if is_packed else 1
        return self.reading.box.count * rows <= self._most_gathered or fits(
            self.reading, self.builder.limits
        )

    def each(self, add: Callable[[Job, SlotStrides], None], most_rows: int, whole: bool) -> None:
        """`add` gets each group, with plain buffers as results. Unless `whole`, it may not fit."""
        builder, results = self.builder, self.task.results
        check_chunk_count(self.reading, builder.limits)
        job = self.reading
        for number, (name, tensor) in enumerate(zip(self.names, results, strict=True)):
            strides = {
                place: Stride(tensor.strides[own], own == tensor.packed_axis)
                for own, place in enumerate(self.places)
                if place is not None and not job.box.axes[place].reduced
            }
            operand = Operand.of(name, len(job.inputs) + number, tensor, number)
            job = with_output(job, operand, strides)
            if self._is_staged(operand):
                row_bytes = highest(self._slots) * operand.element_bytes
                most_rows = smaller(most_rows, scratch_budget(builder) // row_bytes)
        for group in self._groups(job, larger(most_rows, 1), whole):
            self._add_group(group, add, whole)

    @property
    def _slots(self) -> int:
        shape = self.task.results[0].shape
        return shape[self.places.index(None)] if None in self.places else 1

    def _is_staged(self, result: Operand) -> bool:
        """A kernel scatters single elements, which only a plain buffer in one binding can take."""
        return result.packed or lowest(result.nbytes) > self.builder.limits.binding_bytes

    def _groups(self, job: Job, most_rows: int, whole: bool) -> Iterator[Job]:
        axes, reading = job.box.axes, only(job, range(len(job.inputs)))
        number, length = None, 0
        if not fits(reading, self.builder.limits):
            number, length = cut(reading, self.builder.limits)
            if axes[number].reduced or axes[number].extent <= _least(axes[number]):
                number = None
                if whole:
                    most_rows = min(most_rows, self._most_gathered // job.box.count)
        if number is None and not job.is_open and job.box.outputs > most_rows:
            cuttable = [n for n, a in enumerate(axes) if not a.reduced and a.extent > _least(a)]
            number = max(cuttable, key=lambda n: abs(axes[n].lead.step), default=None)
            length = 0 if number is None else axes[number].extent * most_rows // job.box.outputs
        if number is None:
            yield job
            return
        least = _least(axes[number])
        for part in slices(job, number, max(length // least, 1) * least):
            yield from self._groups(part, most_rows, whole)

    def _add_group(self, job: Job, add: Callable[[Job, SlotStrides], None], whole: bool) -> None:
        inputs, copies, slot_strides = len(job.inputs), [], {}
        for number in range(inputs):
            own = only(job, [number])
            if _has_open_components(own) or (whole and not fits(own, self.builder.limits)):
                job = self._gathered(job, number)
        slot_axis = self.places.index(None) if None in self.places else None
        for number, (operand, tensor) in enumerate(
            zip(job.outputs, self.task.results, strict=True)
        ):
            stride = STILL
            if slot_axis is not None:
                stride = Stride(tensor.strides[slot_axis], slot_axis == tensor.packed_axis)
            slot_strides[operand.name] = stride.step
            if self._is_staged(operand):
                job, slot_strides[operand.name], copy = self._staged(job, inputs + number, stride)
                copies.append(copy)
        for part in kept_components(job):
            # The components of a texel may lie further apart in an input than a binding reaches.
            for rows in [part] if whole else self._groups(part, part.box.outputs, whole):
                add(rows, slot_strides)
        for copy in copies:
            add_map(self.builder, copy.canonical())

    def _gathered(self, job: Job, number: int) -> Job:
        """An input that is read from a dense copy of the job's rows."""
        own, operand = only(job, [number]), job.inputs[number]
        assert operand.dtype
        moving = {n: axis for n, axis in enumerate(own.box.axes) if axis.lead.step}
        size = math.prod(axis.extent for axis in moving.values())
        dtype = loaded_dtype(operand.dtype, operand.storage)  # as the keys expect it
        dense = scratch(self.builder, SINK, _GATHERED + number, size, dtype)
        steps = dense_steps(moving, lambda axis: magnitude(axis.lead.step))
        copy = with_output(replace(own, inputs=(replace(operand, name=SOURCE),)), dense, steps)
        axes = tuple(replace(copy.box.axes[n], reduced=False, weight=0) for n in moving)
        add_map(self.builder, replace(copy, box=Box(axes, copy.box.bases)).canonical())
        return with_operand(job, number, replace(dense, name=operand.name), steps)

    def _staged(self, job: Job, number: int, slot_stride: Stride) -> tuple[Job, int, Job]:
        """The job with scratch for a result, the slots' stride there, and the copy from there."""
        own, operand, rows = only(job, [number]), job.operands[number], job.box.outputs
        assert operand.dtype
        depth = _STAGED + operand.result
        dense = scratch(self.builder, SOURCE, depth, rows * self._slots, operand.dtype)
        kept = {n: axis for n, axis in enumerate(own.box.axes) if not axis.reduced}
        axes = kept | {-1: Axis(self._slots, False, (slot_stride,))}
        steps = dense_steps(axes, lambda axis: 0 if axis.is_packed else magnitude(axis.lead.step))
        paired = tuple(replace(axis, strides=(steps[n], axis.lead)) for n, axis in axes.items())
        copy = Job(Box(paired, (0, *own.box.bases)), (dense,), (replace(operand, name=SINK),))
        return (
            with_operand(job, number, replace(dense, name=operand.name), steps),
            steps[-1].step,
            copy,
        )


def _has_open_components(job: Job) -> bool:
    """Whether the rows in its last texel are known only at run time."""
    return any(x.is_packed and not x.reduced and is_open(x.extent) for x in job.box.axes)


def _least(axis: Axis) -> int:
    return TEXEL_COMPONENTS if axis.is_packed else 1
