"""The numbers that one dispatch needs: its grid and its arguments."""

from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.planning.schedule.workspace import posted_size
from axisfold.planning.space.jobs import Window
from axisfold.planning.space.partials import partial_stride
from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.storage import ceil_div

Arguments = dict[str, int | float]


def folded_grid(groups: int, limit: int) -> tuple[int, int, int]:
    """At least `groups` workgroups with few to spare, and at most `limit` along each side."""
    z = ceil_div(groups, limit * limit)
    y = ceil_div(groups, limit * z)
    return ceil_div(groups, y * z), y, z


def launch_arguments(
    tiling: Tiling,
    schedule: Schedule,
    spec: KernelSpec,
    windows: list[Window],
    grid: tuple[int, int, int],
) -> Arguments:
    """Every argument that a kernel of this schedule may read, by name."""
    job = tiling.job
    stride = schedule.threads * (schedule.splits if spec.interleaved else 1)
    values: Arguments = {
        "grid_x": grid[0],
        "grid_y": grid[1],
        "teams": tiling.teams,
        "steps": tiling.steps,
        **_divisor("splits", schedule.splits),
        "split_steps": schedule.trips(tiling.steps) * schedule.threads * schedule.unroll,
        "split_stride": partial_stride(job),
        "stride": stride,
        "full_trips": schedule.full_trips(tiling),
        "posted_size": posted_size(tiling, spec.reducers, *schedule.spread),
        "position_base": job.box.position_base,
        "source_last_word": windows[0].size // 4 - 1,
        **_divisor("groups", ceil_div(tiling.teams, schedule.teams)),
    }
    for name, (side, operand), window in zip(
        operand_names(len(job.targets)), job.operands, windows, strict=True
    ):
        values[f"{name}_base"] = job.box.base(side) - window.offset // operand.element_bytes
        values[f"{name}_x_bits"], values[f"{name}_y_bits"], _ = operand.coordinate_bits
    for number, ((axis, tile), count) in enumerate(zip(tiling.axes, tiling.counts, strict=True)):
        values |= {
            **_divisor(f"axis{number}_tiles", max(count, 1)),
            f"axis{number}_extent": axis.extent,
            f"axis{number}_source_stride": axis.source.step,
            f"axis{number}_target_stride": axis.target.step,
            f"axis{number}_position_stride": axis.weight,
            f"axis{number}_source_step": axis.source.offset(tile),
            f"axis{number}_target_step": axis.target.offset(tile),
            f"axis{number}_position_step": axis.weight * tile,
        }
    return values | _odometer(tiling, stride)


def operand_names(targets: int) -> list[str]:
    return ["source", *(["sink"] if targets == 1 else [f"sink{n}" for n in range(targets)])]


def _divisor(name: str, divisor: int) -> Arguments:
    """n // divisor is (n + the high word of n * magic) >> shift, for any n below 2^31."""
    shift = (divisor - 1).bit_length()
    magic = ((1 << shift) - divisor << 32) // divisor + 1
    return {name: divisor, f"{name}_magic": magic, f"{name}_shift": shift}


def _odometer(tiling: Tiling, stride: int) -> Arguments:
    """What moves a thread on by `stride` tiles: a digit for each axis, and a jump at each carry."""
    looped = [
        (number, count, {"source": axis.source.offset(tile), "position": axis.weight * tile})
        for number, ((axis, tile), count) in enumerate(zip(tiling.axes, tiling.counts, strict=True))
        if axis.reduced and count != 1
    ]
    values: Arguments = {"source_advance": 0, "position_advance": 0}
    rest = stride
    for (number, count, steps), outer in zip(looped, [*looped[1:], None], strict=False):
        rest, digit = divmod(rest, max(count, 1)) if outer else (0, rest)
        values[f"axis{number}_advance"] = digit
        for name, step in steps.items():
            values[f"{name}_advance"] += digit * step
            if outer:
                values[f"axis{number}_{name}_carry"] = outer[2][name] - count * step
    return values
