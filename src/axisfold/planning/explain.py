"""A recipe in words."""

from collections.abc import Iterator

from axisfold.planning.device.limits import Limits
from axisfold.planning.planner import alternatives
from axisfold.planning.recipe import Pass, Recipe
from axisfold.planning.schedule.schedule import STRATEGIES
from axisfold.planning.space.canonical import Box
from axisfold.planning.space.tiling import Tiling
from axisfold.tensors.storage import Storage
from axisfold.tensors.tensor import Tensor

#: A reduction in chunks can have thousands of passes, all much alike.
MOST_PASSES_SHOWN = 6


def explain(recipe: Recipe, limits: Limits, where: str, chosen_by: str | None) -> str:
    """`chosen_by` says what overrode the cost model, if anything did."""
    problem = recipe.problem
    names = ", ".join(operation.name for operation in problem.operations)
    results = ", ".join(dict.fromkeys(map(_tensor, problem.results)))
    lines = [
        f"{names} of {_tensor(problem.source)} over axes {problem.axes} -> {results}",
        f"planned for: {where}",
    ]
    if recipe.leading is None:
        return "\n".join(
            [*lines, "strategy: serial, with no pass: the result is empty", "scratch: 0 bytes"]
        )
    reading = sum(each.job.source.resource.role == "input" for each in recipe.passes)
    chunks = f" (the first of {reading} chunks that fit the device's limits)" * (reading > 1)
    lines += [
        f"merged axes, outermost first{chunks}: {_axes(recipe.leading.box)}",
        f"strategy: {recipe.strategy}, because {chosen_by or _reason(recipe.passes[0])}",
        f"  estimates: {', '.join(_estimates(recipe, limits))}",
    ]
    for number, each in enumerate(recipe.passes[:MOST_PASSES_SHOWN], 1):
        lines += _pass(number, each)
    if (hidden := len(recipe.passes) - MOST_PASSES_SHOWN) > 0:
        lines.append(f"... and {hidden} more passes")
    return "\n".join([*lines, f"scratch: {recipe.scratch_bytes} bytes"])


def _tensor(tensor: Tensor) -> str:
    return f"{tensor.dtype} {tensor.shape}" + (f" in {tensor.layout_name}" if tensor.layout else "")


def _axes(box: Box) -> str:
    described = (
        f"{'reduce' if axis.reduced else 'keep'} {axis.extent} "
        f"({'packed' if axis.source.packed else f'stride {axis.source.step}'})"
        for axis in reversed(box.axes)
    )
    return ", ".join(described) or "one element"


def _reason(first: Pass) -> str:
    box, schedule = first.job.box, first.schedule
    work = f"{box.outputs} output{'s' * (box.outputs != 1)} of {box.count} elements"
    if schedule.splits > 1:
        return f"one workgroup for each of {work} would leave the device idle or run too long"
    if schedule.threads == 1:
        return f"with {work}, sharing an output between threads would cost more than it saves"
    join = "within subgroups" if schedule.subgroups else "in shared memory"
    return f"with {work}, {schedule.threads} threads that join {join} keep enough loads in flight"


def _estimates(recipe: Recipe, limits: Limits) -> Iterator[str]:
    for strategy in STRATEGIES:
        best = next(alternatives(recipe, limits, strategy), None)
        yield f"{strategy} {f'{best.microseconds:.1f} us' if best else 'unavailable'}"


def _pass(number: int, each: Pass) -> list[str]:
    schedule, source = each.schedule, each.spec.source
    tiling = Tiling(each.job, schedule.tile)
    reads = "partial states" if source.dtype is None else "the input"
    writes = "partial states" if each.spec.targets[0].dtype is None else "the result"
    writes += ", merged by the last workgroup" * bool(each.workspace_bytes)
    loads = f"{max(source.granule_bits // 8, 4)}-byte loads"
    return [
        f"pass {number}: {reads} -> {writes}; groups {each.groups}, "
        f"workgroup size {each.workgroup_size}, {each.shared_bytes} shared bytes",
        f"  {'row' if tiling.is_row_walk else 'column'} walk, "
        f"{loads if source.storage is Storage.BUFFER else 'texel loads'}, "
        f"tiles of {tiling.elements} with {schedule.unroll} in flight; "
        f"for each output: threads {schedule.threads}, workgroups {schedule.splits}, "
        f"trips {schedule.trips(tiling.steps)}",
    ]
