"""From a call's arguments to a problem."""

from collections.abc import Sequence

from axisfold.errors import InvalidValueError
from axisfold.operations.checks import as_operations
from axisfold.operations.definition import INPUT_NAMES, OTHER, X
from axisfold.operations.inputs import lay_out
from axisfold.operations.problem import Problem
from axisfold.planning.device.fitting import holds
from axisfold.planning.device.limits import Limits
from axisfold.tensors.axes import reduced_shape
from axisfold.tensors.flags import as_flag
from axisfold.tensors.layouts import as_layout
from axisfold.tensors.tensor import Tensor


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
    results = []
    for operation in operations:
        layout = source.layout if out_layout is None else as_layout(out_layout)
        if (
            layout
            and out_layout is None
            and not holds(layout, result_shape, operation.dtype, limits)
        ):
            layout = None
        results.append(Tensor.whole(result_shape, operation.dtype, layout, operation.quant))
    return Problem(shape, inputs, axes, keeps, operations, tuple(results))
