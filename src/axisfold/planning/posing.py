"""From a call's arguments to a task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from axisfold.errors import InvalidValueError, OptionError
from axisfold.operations.checks import as_operations
from axisfold.operations.definition import INPUT_NAMES, OTHER, X
from axisfold.operations.inputs import lay_out
from axisfold.operations.named import NAMED
from axisfold.operations.problem import Problem
from axisfold.operations.task import Task
from axisfold.planning.device.fitting import inherited_layout
from axisfold.planning.device.limits import Limits
from axisfold.tensors.axes import reduced_shape
from axisfold.tensors.flags import as_flag
from axisfold.tensors.layouts import as_layout
from axisfold.tensors.tensor import Tensor

T = TypeVar("T", bound=Task)


def pose_task(
    names: Sequence[str], source: Tensor, axis: object, limits: Limits, /, **options: Any
) -> Task:
    """A reduction, or any other function that is known by name."""
    if len(names) != 1 or names[0] not in NAMED:
        return pose_problem(names, source, axis, limits, **options)
    named, out_layout = NAMED[names[0]], options.pop("out_layout", None)
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := sorted(given.keys() - named.options):
        raise OptionError(f"{named.name} takes no option {unknown[0]!r}")
    return with_result_layouts(named.pose(source, axis, **given), out_layout, limits)


def with_result_layouts(task: T, out_layout: object, limits: Limits) -> T:
    """Unless told, a result has the first input's layout, if that can hold it."""

    def laid_out(result: Tensor) -> Tensor:
        if out_layout is None:
            layout = inherited_layout(task.source, result.shape, result.dtype, limits)
        else:
            layout = as_layout(out_layout)
        return Tensor.whole(result.shape, result.dtype, layout, result.quant)

    return replace(task, results=tuple(map(laid_out, task.results)))


def pose_problem(
    names: Sequence[object],
    source: Tensor,
    axis: object,
    limits: Limits,
    /,
    *,
    keepdims: object = False,
    out_layout: object = None,
    **options: object,
) -> Problem:
    """Check the arguments, and work out the results. A further input is an option, as a tensor."""
    further = {
        name: each for name in INPUT_NAMES[1:] if isinstance(each := options.get(name), Tensor)
    }
    tensors = {X: source, **further}
    operations = as_operations(names, tensors, options)
    shape, listed, inputs = lay_out(tensors, axis)
    if shape != source.shape and not all(OTHER in each.definition.options for each in operations):
        raise InvalidValueError(
            f"other, of shape {tensors[OTHER].shape}, would enlarge x, of shape {source.shape}, "
            "for reductions that read only x; make two calls"
        )
    axes, keeps = tuple(sorted(listed)), as_flag("keepdims", keepdims)
    result_shape = reduced_shape(shape, axes, keeps)
    results = tuple(Tensor.whole(result_shape, each.dtype, quant=each.quant) for each in operations)
    problem = Problem(inputs, results, shape, axes, keeps, operations)
    return with_result_layouts(problem, out_layout, limits)
