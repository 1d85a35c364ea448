"""From a scan to its passes: one where its rows or columns fill the device, and else three."""

from dataclasses import replace
from functools import partial

from axisfold.errors import UnsupportedError
from axisfold.operations.scans import STARTS, Scan
from axisfold.planning.cost.scans import ScanChoices
from axisfold.planning.maps import add_map
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import RecipeBuilder, launched
from axisfold.planning.schedule.scan_spec import scan_spec, totals_spec
from axisfold.planning.schedule.schedule import MAX_TRIPS, Schedule
from axisfold.planning.schedule.stretching import stretched, typical_job
from axisfold.planning.space.canonical import Stride, box_of, position_weights
from axisfold.planning.space.chunks import (
    check_chunk_count,
    cut,
    cut_for_states,
    fits,
    most_states_merged,
)
from axisfold.planning.space.jobs import SINK, SOURCE, Job, Operand
from axisfold.planning.space.partials import Partials, partial_stride
from axisfold.planning.space.scan_jobs import (
    ENDS,
    Operands,
    Placed,
    across_splits,
    in_scan_order,
    with_operands,
)
from axisfold.planning.space.tiling import WORD_BITS, Tiling
from axisfold.planning.tasks import add_passes
from axisfold.reducers.running import Running
from axisfold.tensors.axes import dense_strides, reduced_shape
from axisfold.tensors.dtypes import UINT32
from axisfold.tensors.storage import WORD_BYTES, ceil_div, padded_bytes
from axisfold.tensors.tensor import Tensor


@add_passes.register
def add_scan(scan: Scan, builder: RecipeBuilder) -> None:
    source, (result,) = scan.source, scan.results
    if not result.size:
        return
    reads, writes = Operand.of(SOURCE, 0, source), Operand.of(SINK, len(scan.inputs), result)
    if source.shape != result.shape:
        if source.layout or (result.layout and not source.is_whole):
            source, reads = _unpacked(builder, source, reads)
        if source.is_whole:
            source = Tensor.whole(result.shape, source.dtype)
        else:
            result = Tensor.whole(source.shape, result.dtype)
    shape, places = source.shape, range(len(source.shape))
    axes = tuple(places) if scan.axis is None else (scan.axis,)
    inputs, placed = [reads], [source, result]
    if len(scan.inputs) > 1:
        states, bits = scan.inputs[1].tensor, WORD_BITS * scan.reducers.state_words
        inputs.append(Operand(STARTS, 1, None, bits, states.bindable_bytes))
        kept = reduced_shape(shape, axes, keepdims=True)
        placed.insert(1, Tensor(kept, UINT32, dense_strides(kept)))
    box = box_of(shape, position_weights(shape, axes), [(each, places) for each in placed])
    _ScanPlanner(scan, builder).solve(Job(box, tuple(inputs), (writes,)), depth=0)


def _unpacked(builder: RecipeBuilder, source: Tensor, reads: Operand) -> tuple[Tensor, Operand]:
    """A copy in C order, for a flat scan whose order runs across texels."""
    dense, places = Tensor.whole(source.shape, source.dtype), range(len(source.shape))
    copy = Operand.of(SINK, builder.add_scratch(dense.bindable_bytes), dense)
    box = box_of(source.shape, {}, [(source, places), (dense, places)])
    add_map(builder, Job(box, (reads,), (copy,)).canonical())
    return dense, replace(copy, name=SOURCE)


class _ScanPlanner:
    """`depth` counts the scratch buffers that are in use around a job."""

    def __init__(self, scan: Scan, builder: RecipeBuilder) -> None:
        self._scan, self._builder = scan, builder
        self._reducers, self._limits = scan.reducers, builder.limits
        self._chosen: dict[object, Schedule] = {}  # Most chunks are alike.

    def solve(self, job: Job, depth: int) -> None:
        job = in_scan_order(job)
        if not fits(job, self._limits):
            self._in_chunks(job, depth)
        elif self._builder.strategy == "split" and not (job.reads_states or self._has_room(job)):
            self._in_slices(job, *cut_for_states(job, self._reducers, self._limits), depth)
        elif (schedule := self._choose(job)).splits > 1:
            self._in_splits(job, schedule, depth)
        else:
            self._builder.add_pass(job, partial(self._pass, schedule=schedule))

    def _in_splits(self, job: Job, schedule: Schedule, depth: int) -> None:
        """Reduce each split, scan their totals, and scan each split from there."""
        words, stride = self._reducers.state_words, self._split_stride(job)
        totals, prefixes = (self._states(job, schedule.splits, words, depth + n) for n in (0, 1))
        # Each split's states are followed by padding, which a vector may fill.
        ending = totals._replace(operand=replace(totals.operand, end=job.box.outputs))
        reducing = with_operands(job, starts=None, sink=ending, ends=None)
        self._builder.add_pass(reducing, partial(self._pass, schedule=schedule))
        between = across_splits(job, totals.named(SOURCE), prefixes, schedule.splits, stride)
        self.solve(between, depth + 2)
        scanning = with_operands(job, starts=prefixes.named(STARTS), ends=None)
        self._builder.add_pass(scanning, partial(self._pass, schedule=schedule, scans=True))

    def _in_chunks(self, job: Job, depth: int) -> None:
        check_chunk_count(job, self._limits)
        number, length = cut(job, self._limits)
        scanned = [n for n, axis in enumerate(job.box.axes) if axis.reduced]
        if number not in scanned:
            self._in_slices(job, number, length, depth)
        elif not self._has_room(job):
            self._in_slices(job, *cut_for_states(job, self._reducers, self._limits), depth)
        else:  # Only the slowest axis can be cut without breaking the order.
            self._in_turns(job, scanned[-1], length if number == scanned[-1] else 1, depth)

    def _in_slices(self, job: Job, number: int, length: int, depth: int) -> None:
        self._builder.add_slices(job, number, length, partial(self.solve, depth=depth))

    def _in_turns(self, job: Job, number: int, length: int, depth: int) -> None:
        """Each chunk starts from where the one before it ended, so the input is read once."""
        words, own = Running(self._reducers).words, Operands.of(job)
        starts = self._states(job, 1, words, depth).named(STARTS)
        ends = self._states(job, 1, words, depth + 1).named(ENDS)
        count = ceil_div(job.box.axes[number].extent, length)

        def chunk_at(turn: int) -> Job:
            at = length * (count - 1 - turn if self._scan.reverse else turn)
            before, after = starts if turn else own.starts, ends if turn < count - 1 else own.ends
            return with_operands(job, starts=before, ends=after).sliced(number, at, at + length)

        def add(chunk: Job) -> None:
            self.solve(chunk, depth + 2)
            self._copy(ends.operand, starts.operand, job.box.outputs * words)

        add(chunk_at(0))
        if count > 2:
            self._builder.add_chunks(count - 2, 1, lambda turn: chunk_at(turn + 1), add)
        self.solve(chunk_at(count - 1), depth + 2)

    def _copy(self, source: Operand, sink: Operand, words: int) -> None:
        """No API lets one dispatch both read and write a carry without a race."""
        flat = Tensor.whole((words,), UINT32)
        reads = Operand.of(SOURCE, source.resource, flat)
        writes = Operand.of(SINK, sink.resource, flat)
        box = box_of(flat.shape, {}, [(flat, [0])] * 2)
        add_map(self._builder, Job(box, (reads,), (writes,)).canonical())

    def _split_stride(self, job: Job) -> int:
        """One row's states lie side by side, to load as vectors, if each stays aligned."""
        is_dense = job.box.outputs == 1 and self._reducers.state_words.bit_count() == 1
        return 1 if is_dense else partial_stride(job)

    def _has_room(self, job: Job) -> bool:
        """For two states of each row or column in one scratch buffer."""
        return job.is_open or most_states_merged(job, self._reducers, self._limits) >= 2

    def _states(self, job: Job, splits: int, words: int, depth: int) -> Placed:
        nbytes = padded_bytes(splits * self._split_stride(job) * words * WORD_BYTES)
        resource = self._builder.temporary("scratch", nbytes, depth)
        operand = Operand(SINK, resource, None, WORD_BITS * words, nbytes)
        strides: dict[int, Stride] = Partials(job, splits, operand).strides
        return Placed.states(operand, job, strides)

    def _choose(self, job: Job) -> Schedule:
        choices = ScanChoices(job, self._reducers, self._limits)
        if tuned := self._builder.lead_with(choices):
            return tuned
        key, strategy = (job.box.axes, job.reads_states), self._builder.strategy
        if key not in self._chosen:
            strategy = None if job.reads_states else strategy
            usual = choices._replace(job=typical_job(job, longest=job.reads_states))
            most = MAX_TRIPS if strategy in (None, "split") else 1
            serving = (stretched(job, each.schedule, most) for each in usual.ranked(strategy))
            if (best := next(filter(None, serving), None)) is None:
                raise self._refusal(job)
            self._chosen[key] = best
        return self._chosen[key]

    def _refusal(self, job: Job) -> UnsupportedError:
        limits, strategy = self._limits, self._builder.strategy
        if strategy == "subgroup" and not limits.subgroup_shuffle:
            return UnsupportedError(
                "a scan needs subgroup shuffles, which this device lacks; "
                "use strategy 'workgroup' or None"
            )
        return UnsupportedError(
            f"strategy {strategy!r} cannot scan {job.box.outputs} rows of {job.box.count} elements "
            f"with workgroups of up to {limits.workgroup_size}, {limits.shared_bytes} shared bytes "
            f"and {MAX_TRIPS} loop trips a thread; leave the strategy to the planner"
        )

    def _pass(self, job: Job, schedule: Schedule, scans: bool = False) -> Pass:
        """A split job is reduced, unless it `scans`."""
        scan, limits, tiling = self._scan, self._limits, Tiling(job, schedule.tile)
        windows, arguments = job.windows(limits.offset_alignment), dict(scan.totals.arguments)
        if schedule.splits > 1:  # Each split's states lie past those that the job spans.
            windows[1] = windows[1]._replace(size=job.operands[1].nbytes)
            arguments["split_stride"] = self._split_stride(job)
            if not scans:
                totals = totals_spec(tiling, schedule, self._reducers, limits)
                return launched(tiling, schedule, totals, windows, arguments, limits)
        exclusive = scan.exclusive or job.reads_states
        spec = scan_spec(tiling, schedule, self._reducers, limits, scan.reverse, exclusive)
        return launched(tiling, schedule, spec, windows, arguments, limits)
