"""How the inputs of a call lie along its axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from axisfold.errors import AxisError, DTypeError, InvalidValueError, UnsupportedError
from axisfold.operations.definition import INPUT_NAMES, OTHER, WEIGHTS, WHERE, X
from axisfold.tensors.axes import Shape, as_axes, broadcast
from axisfold.tensors.dtypes import BOOL
from axisfold.tensors.tensor import Tensor

#: For each axis of an input, the problem's axis that it lies along.
Places = tuple[int, ...]


@dataclass(frozen=True)
class Input:
    """It is broadcast along the axes that it lacks, and along those where its extent is 1."""

    name: str
    tensor: Tensor
    places: Places

    @staticmethod
    def of(name: str, tensor: Tensor) -> "Input":
        """One whose axes are the task's own."""
        return Input(name, tensor, tuple(range(len(tensor.shape))))

    def aligned(self, values: Any, rank: int) -> Any:
        """A NumPy or Dask array of its shape, as a view with the problem's axes."""
        if self.places == tuple(range(rank)):
            return values
        in_order = values.transpose(sorted(range(values.ndim), key=self.places.__getitem__))
        return in_order[tuple(slice(None) if n in self.places else None for n in range(rank))]


def lay_out(
    tensors: Mapping[str, Tensor], axis: object
) -> tuple[Shape, tuple[int, ...], tuple[Input, ...]]:
    """The problem's shape, its reduced axes in the order given, and its inputs, `x` first."""
    shape = tensors[X].shape
    rank = max(len(tensors[name].shape) for name in (X, OTHER) if name in tensors)
    axes = as_axes(axis, rank)
    places = {X: tuple(range(rank))}
    if OTHER in tensors:
        shape, places[X], places[OTHER] = _paired(shape, tensors[OTHER].shape, axis, axes)
    for name in tensors.keys() - {X}:
        _check_dtype(name, tensors[name])
    for name in tensors.keys() - places.keys():
        places[name] = _within(name, tensors[name].shape, shape, axes)
    inputs = (Input(name, tensors[name], places[name]) for name in INPUT_NAMES if name in tensors)
    return shape, axes, tuple(inputs)


def _check_dtype(name: str, tensor: Tensor) -> None:
    if name == WHERE and tensor.dtype is not BOOL:
        raise DTypeError(
            f"where must be bool, not {tensor.dtype}; make a mask with a comparison, as in m != 0"
        )
    if tensor.quant:
        raise UnsupportedError(
            f"only x may be quantized, not {name}; max({name}, axis=(), dtype='float32') gives "
            "its real values"
        )


def _within(name: str, own: Shape, shape: Shape, axes: Sequence[int]) -> Places:
    """An input that does not enlarge the problem."""
    reduced = tuple(shape[axis] for axis in axes)
    if name == WEIGHTS and own != shape and own == reduced:
        return tuple(axes)
    if broadcast(own, shape) != shape:
        hint = f", nor is it that of the reduced axes, {reduced}" * (name == WEIGHTS)
        raise InvalidValueError(
            f"{name} has shape {own}, which does not broadcast to the shape of x, {shape}{hint}"
        )
    return _trailing(own, len(shape))


def _paired(x: Shape, y: Shape, axis: object, axes: Sequence[int]) -> tuple[Shape, Places, Places]:
    """As in NumPy, `axis` counts in each operand. Failing that, they align as in `x * y`."""
    rank = max(len(x), len(y))
    trailing = _trailing(x, rank), _trailing(y, rank)
    try:
        ways = [(_by_own_axes(x, axis, axes, rank), _by_own_axes(y, axis, axes, rank))]
    except AxisError:
        ways = [trailing]
    for x_places, y_places in ways + [trailing] * (len(axes) > 1):
        first, second = _spread(x, x_places, rank), _spread(y, y_places, rank)
        matches = all(first[each] == second[each] for each in axes)
        may_broadcast = len(axes) > 1 and (x_places, y_places) == trailing
        if (matches or may_broadcast) and (shape := broadcast(first, second)) is not None:
            return shape, x_places, y_places
    raise InvalidValueError(
        f"operands of shapes {x} and {y} do not fit together: they must have the same extent "
        f"along axis {axis}, and broadcast along the others"
    )


def _by_own_axes(own: Shape, axis: object, axes: Sequence[int], rank: int) -> Places:
    own_axes = as_axes(axis, len(own))
    if len(own_axes) != len(axes):
        raise AxisError("an operand lacks an axis")
    own_kept = [each for each in range(len(own)) if each not in own_axes]
    kept = [each for each in range(rank) if each not in axes][rank - len(own) :]
    places = dict(zip([*own_axes, *own_kept], [*axes, *kept], strict=True))
    return tuple(places[each] for each in range(len(own)))


def _trailing(own: Shape, rank: int) -> Places:
    return tuple(range(rank - len(own), rank))


def _spread(own: Shape, places: Places, rank: int) -> Shape:
    extents = dict(zip(places, own, strict=True))
    return tuple(extents.get(axis, 1) for axis in range(rank))
