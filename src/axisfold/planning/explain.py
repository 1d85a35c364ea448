"""A recipe in words."""

import math
from collections.abc import Iterator

from axisfold.operations.task import Task
from axisfold.planning.cost.choice import is_planned_as_gpu
from axisfold.planning.device.limits import Limits
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import Recipe
from axisfold.planning.schedule.schedule import STRATEGIES
from axisfold.planning.space.canonical import Axis
from axisfold.planning.space.jobs import Job
from axisfold.planning.space.tiling import Tiling
from axisfold.planning.tasks import alternatives
from axisfold.planning.variants import Variants, most_elements
from axisfold.tensors.storage import Storage
from axisfold.tensors.tensor import Tensor

#: A reduction in chunks can have thousands of passes, all much alike.
MOST_PASSES_SHOWN = 6


def explain(
    problem: Task, recipe: Recipe, limits: Limits, where: str, chosen_by: str | None
) -> str:
    """`chosen_by` says what overrode the cost model, if anything did."""
    lines = _heading(problem, where)
    if not recipe.passes:
        return "\n".join(
            [*lines, "strategy: serial, with no pass: the result is empty", "scratch: 0 bytes"]
        )
    first = recipe.leading_pass
    reading = sum(
        each.times
        for each in recipe.passes.patterns()
        if each.first.spec.summary == first.spec.summary and not each.first.job.reads_states
    )
    chunks = f" (the first of {reading} chunks that fit the device's limits)" * (reading > 1)
    lines += [
        f"merged axes, outermost first{chunks}: {_axes(recipe.leading or first.job)}",
        f"strategy: {recipe.strategy}, because {chosen_by or _reason(first)}",
    ]
    if recipe.choices:
        lines.append(f"  estimates: {', '.join(_estimates(recipe, limits))}")
    for number, each in enumerate(recipe.passes[:MOST_PASSES_SHOWN], 1):
        lines += _pass(number, each, recipe)
    if (hidden := len(recipe.passes) - MOST_PASSES_SHOWN) > 0:
        lines.append(f"... and {hidden} more passes")
    return "\n".join([*lines, f"scratch: {recipe.scratch_bytes} bytes"])


def explain_variants(variants: Variants, where: str) -> str:
    """Each variant's passes are shown at the extents that it was chosen for."""
    task = variants.task
    bounds = ", ".join(f"{each.name} from {each.min} to {each.max}" for each in variants.dimensions)
    lines = [
        *_heading(task, where),
        f"dimensions: {bounds}",
        f"most elements in {task.inputs[0].name}: {most_elements(task.source, variants.limits)}",
        *(f"refused where {cause}" for cause in variants.conditions.values()),
    ]
    for number, variant in enumerate(variants.variants, 1):
        when = " and ".join(map(str, variant.size_class.when))
        if not all(each.size_class.when for each in variants.variants[: number - 1]):
            when += " and the others' scratch would not fit"
        shown = ", ".join(f"{name}={extent}" for name, extent in variant.size_class.typical.items())
        lines.append(f"variant {number}, {f'where {when}' if when else 'otherwise'}; at {shown}:")
        for own, each in enumerate(variant.recipe.passes, 1):
            lines += (
                f"  {x}" for x in _pass(own, each.at(variant.size_class.typical), variant.recipe)
            )
    return "\n".join(lines)


def _heading(problem: Task, where: str) -> list[str]:
    settings = dict(problem.settings)
    over = f" over axes {settings.pop('axes')}" if "axes" in settings else ""
    over += "".join(f", {option}={value}" for option, value in settings.items())
    results = ", ".join(dict.fromkeys(map(_tensor, problem.results)))
    return [
        f"{problem.name} of {_tensor(problem.source)}{over} -> {results}",
        *(f"{each.name}: {_tensor(each.tensor)}" for each in problem.inputs[1:]),
        f"planned for: {where}",
    ]


def _tensor(tensor: Tensor) -> str:
    return f"{tensor.dtype} {tensor.shape}" + (f" in {tensor.layout_name}" if tensor.layout else "")


def _axes(job: Job) -> str:
    def strides(axis: Axis) -> str:
        texts = ["packed" if each.packed else f"stride {each.step}" for each in axis.strides]
        if len(job.inputs) == 1:
            return texts[0]
        return ", ".join(f"{each.name} {texts[n]}" for n, each in enumerate(job.inputs))

    described = (
        f"{'reduce' if axis.reduced else 'keep'} {axis.extent} ({strides(axis)})"
        for axis in reversed(job.box.axes)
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
        best = next(alternatives(recipe, strategy), None)
        if best is None:
            yield f"{strategy} unavailable"
        elif is_planned_as_gpu(limits, strategy):  # so its estimate is not the CPU's time
            yield f"{strategy} only if forced"
        elif math.isnan(best.microseconds):
            yield f"{strategy} with no estimate"
        else:
            yield f"{strategy} {best.microseconds:.1f} us"


def _pass(number: int, each: Pass, recipe: Recipe) -> list[str]:
    schedule, source = each.schedule, each.spec.walk.inputs[0]
    tiling = Tiling(each.job, schedule.tile)
    reads = "partial states" if source.dtype is None else "the input"
    writes = "partial states" if each.job.outputs[0].dtype is None else "the result"
    if recipe.resources[each.job.lead.resource].role == "constant":
        reads, writes = "a constant", "what the next passes start from"
    writes += ", merged by the last workgroup" * (schedule.merge == "last workgroup")
    loads = f"{max(source.granule_bits // 8, 4)}-byte loads"
    return [
        f"pass {number}: {each.spec.summary or f'{reads} -> {writes}'}; groups {each.groups}, "
        f"workgroup size {each.workgroup_size}, {each.shared_bytes} shared bytes",
        f"  {'row' if each.spec.walk.is_row_walk else 'column'} walk, "
        f"{loads if source.storage is Storage.BUFFER else 'texel loads'}, "
        f"tiles of {tiling.elements} with {schedule.unroll} in flight; "
        f"for each output: threads {schedule.threads}, workgroups {schedule.splits}, "
        f"trips {schedule.trips(tiling.steps)}",
    ]
