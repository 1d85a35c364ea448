"""Where to cut a job that is too large for one dispatch."""

from dataclasses import replace

from axisfold.errors import UnsupportedError
from axisfold.planning.device.limits import Limits
from axisfold.planning.space.canonical import Axis
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.partials import MAX_PARTIAL_BYTES, partial_bytes
from axisfold.reducers.fused import FusedReducers
from axisfold.tensors.storage import TEXEL_COMPONENTS, VECTOR_BYTES, ceil_div

#: Kernels count in 32 bits, and divide only numbers below 2^31. This also bounds the time that
#: one dispatch takes, which watchdogs limit.
MAX_DISPATCH_ELEMENTS = 1 << 30
MAX_WINDOW_BYTES = 1 << 31
#: A job may hold so many times what one dispatch can take. Streamed, that is 4 TiB.
MAX_CHUNKS = 1 << 16
#: Chunks seldom come out full, and each may need a merge of its own and a share in others.
MAX_PASSES = 16 * MAX_CHUNKS
#: Cuts at multiples of this keep the vectors of every dtype aligned.
ALIGNED_CUT = VECTOR_BYTES


def fits(job: Job, limits: Limits) -> bool:
    """A job with run-time extents is never cut. Those that do not fit are refused instead."""
    return job.is_open or (_work(job) <= most_work(limits) and _oversized(job, limits) is None)


def check_chunk_count(job: Job, limits: Limits) -> None:
    """Refuse a job that is too large however it is cut."""
    if job.is_open:
        return
    if _work(job) // most_work(limits) > MAX_CHUNKS:
        amount = f"{_work(job)} {'elements' if job.box.size else 'outputs'}"
        raise _too_many(amount, f"{MAX_CHUNKS} dispatches of {most_work(limits)}")
    stored = max(map(job.distinct_bytes, range(len(job.inputs))))
    if stored // most_bytes(limits) > MAX_CHUNKS:
        most = f"{MAX_CHUNKS} dispatches that bind {most_bytes(limits)} bytes"
        raise _too_many(f"an input of {stored} bytes", most)


def check_pass_count(passes: int, limits: Limits) -> None:
    if passes > MAX_PASSES:
        each = f"{most_work(limits)} elements and {most_bytes(limits)} bytes of an operand"
        raise _too_many(
            "the chunks of this call and their merges",
            f"{MAX_PASSES} dispatches of at most {each}",
        )


def cut(job: Job, limits: Limits, kept_only: bool = False) -> tuple[int, int]:
    """An axis, and the length of the slices along it that fit or are to be cut further."""
    operand = _oversized(job, limits)

    def reach(axis: Axis) -> int:
        if operand is None:
            return axis.extent
        return abs(axis.strides[operand].offset(axis.extent - 1))

    cuttable = [
        n
        for n, axis in enumerate(job.box.axes)
        if axis.extent > _least(axis) and reach(axis) and not (kept_only and axis.reduced)
    ]
    if not cuttable:
        raise _too_small(limits)
    number = max(cuttable, key=lambda n: reach(job.box.axes[n]))
    axis = job.box.axes[number]
    # A later slice may start up to one unit of alignment into its window.
    slack = replace(
        limits, binding_bytes=most_bytes(limits) - limits.offset_alignment - VECTOR_BYTES
    )
    short, long = 1, axis.extent
    while long - short > 1:
        middle = (short + long) // 2
        if fits(job.sliced(number, 0, middle), slack):
            short = middle
        else:
            long = middle
    return number, _even_length(axis, short)


def cut_for_reducing(job: Job, reducers: FusedReducers, limits: Limits) -> tuple[int, int]:
    """Like `cut`, but the states of the slices fit one scratch buffer, and are less to merge."""
    number, length = cut(job, limits)
    axis, most_merged = job.box.axes[number], most_states_merged(job, reducers, limits)
    if not axis.reduced:
        return number, length
    if most_merged < 2:
        return cut_for_states(job, reducers, limits)
    while length * most_merged < axis.extent:
        length *= most_merged  # These are cut again, so that states merge in a tree.
    if length == 1 and job.reads_states and _oversized(job, limits) is None:
        # Copying each state to a split of its own would leave the very same merge to do.
        return (number, 2) if axis.extent > 2 else cut_for_states(job, reducers, limits)
    return number, length


def most_states_merged(job: Job, reducers: FusedReducers, limits: Limits) -> int:
    """How many chunks' states for all of the job's outputs can wait in one scratch buffer."""
    return _states_budget(limits) // partial_bytes(job, reducers)


def cut_for_states(job: Job, reducers: FusedReducers, limits: Limits) -> tuple[int, int]:
    """A cut across the outputs, for a job that has too many to keep several states for each."""
    kept = [
        n for n, axis in enumerate(job.box.axes) if not axis.reduced and axis.extent > _least(axis)
    ]
    if not kept:
        raise _too_small(limits)
    axis = job.box.axes[kept[-1]]
    fan_in = 8
    slices = ceil_div(fan_in * partial_bytes(job, reducers), _states_budget(limits))
    return kept[-1], _even_length(axis, axis.extent // max(slices, 2))


def _even_length(axis: Axis, most: int) -> int:
    unit = ALIGNED_CUT if most >= ALIGNED_CUT else _least(axis)
    units = ceil_div(axis.extent, unit)
    return ceil_div(units, ceil_div(units, max(most // unit, 1))) * unit


def _least(axis: Axis) -> int:
    return TEXEL_COMPONENTS if axis.is_packed else 1


def _work(job: Job) -> int:
    return max(job.box.size, job.box.outputs)


def most_work(limits: Limits) -> int:
    """Even with a thread for each element, the grid stays within its limits."""
    threads = limits.groups_per_dimension**3 * min(limits.workgroup_size, 64)
    return min(MAX_DISPATCH_ELEMENTS, max(threads // 4, TEXEL_COMPONENTS**2))


def most_bytes(limits: Limits) -> int:
    return min(limits.binding_bytes, MAX_WINDOW_BYTES)


def _states_budget(limits: Limits) -> int:
    return min(MAX_PARTIAL_BYTES, limits.binding_bytes)


def _oversized(job: Job, limits: Limits) -> int | None:
    """The first operand that one binding cannot hold."""
    for number, operand in enumerate(job.operands):
        widest = operand.widest_window(job.box.span(number), limits.offset_alignment)
        if widest > most_bytes(limits):
            return number
    return None


def _too_many(what: str, most: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} would take more than {most} on this device; check the shape, or reduce it as a "
        "Dask array"
    )


def _too_small(limits: Limits) -> UnsupportedError:
    return UnsupportedError(
        f"binding_bytes is {limits.binding_bytes}, too small for even one chunk of this "
        "reduction; raise the limit"
    )
