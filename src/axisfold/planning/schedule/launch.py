"""The numbers that one dispatch needs: its grid and its arguments."""

from collections.abc import Sequence

from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.walk import Walk, drift, last_trip
from axisfold.planning.space.canonical import Stride
from axisfold.planning.space.jobs import Job, Window
from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.storage import WORD_BYTES, ceil_div

Arguments = dict[str, int | float]
#: The index that the arg functions return moves like an operand's address.
POSITION = "position"
HALF_WORD = 1 << 16


def folded_grid(groups: int, limit: int) -> tuple[int, int, int]:
    """At least `groups` workgroups with few to spare, and at most `limit` along each side."""
    z = ceil_div(groups, limit * limit)
    y = ceil_div(groups, limit * z)
    return ceil_div(groups, y * z), y, z


def launch_arguments(
    tiling: Tiling,
    schedule: Schedule,
    walk: Walk,
    windows: Sequence[Window],
    grid: tuple[int, int, int],
) -> Arguments:
    """By name, every number that this walk may read, or that its conditions speak of."""
    job, layout = tiling.job, walk.trip_layout
    stride = schedule.threads * (schedule.splits if walk.interleaved else 1)
    trips, full_trips = schedule.trips(tiling.steps), schedule.full_trips(tiling)
    last = last_trip(tiling, schedule, full_trips if layout and layout.loops else 0)
    values: Arguments = {
        **dict(zip(("grid_x", "grid_y", "grid_z"), grid, strict=True)),
        "elements": job.box.size,
        "teams": tiling.teams,
        "steps": tiling.steps,
        **_divisor("groups", ceil_div(tiling.teams, schedule.teams)),
        **_divisor("splits", schedule.splits),
        "split_steps": trips * schedule.threads * schedule.unroll,
        "stride": stride,
        "trips": trips,
        "full_trips": full_trips,
        **dict(zip(("last_tiles", "last_sure_tiles"), last, strict=True)),
        **window_arguments(job, windows),
        **{f"{each.name}_drift": drift(tiling, n, stride) for n, each in enumerate(job.inputs)},
    }
    if walk.lanes:
        values["lanes"] = tiling.tile[walk.lanes.axis]
    for operand in job.operands:
        name = operand.name
        values[f"{name}_x_bits"], values[f"{name}_y_bits"], _ = operand.coordinate_bits
    for number, ((axis, tile), count) in enumerate(zip(tiling.axes, tiling.counts, strict=True)):
        values |= _divisor(f"axis{number}_tiles", count or 1)
        values[f"axis{number}_extent"] = axis.extent
        for name, each in _strides(tiling, number).items():
            values[f"axis{number}_{name}_stride"] = each.step
            values[f"axis{number}_{name}_step"] = each.offset(tile)
    return values | _odometer(tiling, stride)


def window_arguments(job: Job, windows: Sequence[Window]) -> Arguments:
    """Those that say where a job lies, and so differ between chunks that are alike."""
    values: Arguments = {"position_base": job.box.position_base}
    for operand, base, window in zip(job.operands, job.box.bases, windows, strict=False):
        values[f"{operand.name}_base"] = base - window.offset // operand.element_bytes
        values[f"{operand.name}_last_word"] = window.size // WORD_BYTES - 1
    return values


def _strides(tiling: Tiling, number: int) -> dict[str, Stride]:
    """All that moves along an axis."""
    axis, names = tiling.job.box.axes[number], (each.name for each in tiling.job.operands)
    return dict(zip(names, axis.strides, strict=True)) | {POSITION: Stride(axis.weight)}


def _divisor(name: str, divisor: int) -> Arguments:
    """n // divisor is (n + the high word of n * magic) >> shift, for any n below 2^31."""
    shift = (divisor - 1).bit_length()
    # In two halves, so that a host which works it out in doubles stays exact.
    high, rest = divmod(((1 << shift) - divisor) * HALF_WORD, divisor)
    magic = high * HALF_WORD + rest * HALF_WORD // divisor + 1
    return {name: divisor, f"{name}_magic": magic, f"{name}_shift": shift}


def _odometer(tiling: Tiling, stride: int) -> Arguments:
    """What moves a thread on by `stride` tiles: a digit for each axis, and a jump at each carry."""
    looped = [
        (number, count, {name: s.offset(tile) for name, s in _strides(tiling, number).items()})
        for number, (_, tile, count) in zip(tiling.loop_axes, tiling.loops, strict=True)
    ]
    names = [POSITION, *(each.name for each in tiling.job.operands)]
    values: Arguments = {f"{name}_advance": 0 for name in names}
    rest = stride
    for (number, count, steps), outer in zip(looped, [*looped[1:], None], strict=False):
        rest, digit = divmod(rest, count or 1) if outer else (0, rest)
        values[f"axis{number}_advance"] = digit
        for name, step in steps.items():
            values[f"{name}_advance"] += digit * step
            if outer:
                values[f"axis{number}_{name}_carry"] = outer[2][name] - count * step
    return values
