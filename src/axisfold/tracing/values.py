"""What stands for arrays and run-time scalars while a function is traced, and what records them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from axisfold.errors import DTypeError, InvalidValueError, OutOfRangeError, UnsupportedError
from axisfold.extents.evaluation import dimensions_in
from axisfold.extents.symbolic import is_open, typical
from axisfold.tensors.axes import Shape, broadcast, dense_strides
from axisfold.tensors.dtypes import FLOAT32, DType
from axisfold.tensors.tensor import Tensor
from axisfold.tracing.extents import of_extents, unknown_bits
from axisfold.tracing.graph import Node, View

#: Each may become tens of instructions for each element of a tile, and a kernel of this many
#: already takes some drivers a minute to compile.
MAX_OPERATIONS = 500
_LONGEST_TEXT = 120

Number = bool | int | float | np.generic


class Earlier(NamedTuple):
    """A scalar, by its number: the arguments come first, and then the result of each `Call`."""

    number: int


class Call(NamedTuple):
    function: Callable[..., Any]
    operands: tuple[Earlier | Number, ...]

    def __call__(self, known: Sequence[Any]) -> Any:
        given = [known[x.number] if isinstance(x, Earlier) else x for x in self.operands]
        return of_extents(self.function, given) if is_open(*given) else self.function(*given)


class Parameter(NamedTuple):
    """A scalar as a kernel gets it."""

    scalar: int
    dtype: DType  # to which it is rounded
    text: str | None  # in terms of the function's arguments, unless it follows from the signature


class Scalar:
    """The host works it out for each call, just as the function itself would."""

    def __init__(self, recorder: "Recorder", number: int, sample: Any, text: str | None) -> None:
        self.recorder, self.number, self.sample, self.text = recorder, number, sample, text
        self.unknown: Any = None  # its value, if that follows from run-time extents alone


class Value:
    """An array. `element` is the dtype that NumPy would give it."""

    def __init__(self, recorder: "Recorder", node: int, element: DType) -> None:
        self.recorder, self.node, self.element = recorder, node, element
        self.is_shared = False  # whether NumPy would have its memory in another array too

    @property
    def extents(self) -> Shape:
        return self.recorder.nodes[self.node].shape

    @property
    def shape(self) -> tuple[Any, ...]:
        """As the function sees it, with a scalar for each run-time extent."""
        return tuple(map(self.recorder.extent, self.extents))

    @property
    def tensor(self) -> Tensor:
        return Tensor.whole(self.extents, self.element)


class Recorder:
    def __init__(self, array_type: type[Value], scalar_type: type[Scalar]) -> None:
        self._array_type, self._scalar_type = array_type, scalar_type
        self.nodes: list[Node] = []
        self.calls: list[Call] = []
        self.parameters: list[Parameter] = []
        self.samples: list[Any] = []
        self.is_open = True
        self._numbers: dict[Node, int] = {}
        self._extents: dict[Any, Scalar] = {}
        self._operations = 0

    def count(self) -> None:
        """One of the user's operations."""
        if not self.is_open:
            raise UnsupportedError("this array was traced in another call, and has no values")
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise UnsupportedError(
                f"a fused function may have {MAX_OPERATIONS} operations, and this has more, as "
                "each turn of a loop counts; call it in the loop, and not the loop in it"
            )

    def add(
        self, op: str, operands: Sequence[int], shape: Shape, dtype: DType, detail: Any = None
    ) -> int:
        node = Node(op, tuple(operands), shape, dtype, detail)
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def array(self, node: int, element: DType) -> Any:
        return self._array_type(self, node, element)

    def scalar(self, sample: Any, text: str | None) -> Any:
        self.samples.append(sample)
        short = text if text is None or len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
        return self._scalar_type(self, len(self.samples) - 1, sample, short)

    def extent(self, number: Any, sample: Any = None) -> Any:
        """A plain number stays one. A `sample` gives it its type."""
        if not is_open(number):
            return number if sample is None else sample
        sample = typical(number) if sample is None else sample
        if (key := (number, type(sample))) not in self._extents:
            self.calls.append(Call(operator.mul, (number, 1)))
            self._extents[key] = self.scalar(sample, None)
            self._extents[key].unknown = number
        return self._extents[key]

    def derived(self, function: Callable[..., Any], operands: Sequence[Any], form: str) -> Any:
        """A scalar from others. `form` shows it, given the text of each operand."""
        known = unwrapped(list(operands))
        if is_open(*known) and not any(isinstance(each, Scalar) for each in known):
            samples = (x.sample if isinstance(x, Scalar) else x for x in operands)
            return self.extent(of_extents(function, known), function(*samples))
        self.count()
        given = tuple(Earlier(x.number) if isinstance(x, Scalar) else x for x in operands)
        self.calls.append(call := Call(function, given))
        texts = [x.text or repr(x.sample) if isinstance(x, Scalar) else str(x) for x in known]
        is_named = any(isinstance(each, Scalar) and each.text for each in operands)
        return self.scalar(call(self.samples), form.format(*texts) if is_named else None)

    def view(self, node: int, viewed: Tensor) -> int:
        """`viewed` is a view of a whole tensor of the node's shape."""
        own = self.nodes[node]
        if is_open(*viewed.shape, viewed.offset):
            self._check_dimensions(viewed)
        if viewed.shape == own.shape and viewed.is_whole:
            return node
        strides = tuple(
            s * (n not in (0, 1)) for n, s in zip(viewed.shape, viewed.strides, strict=True)
        )
        return self.add("view", [node], viewed.shape, own.dtype, View(strides, viewed.offset))

    def _check_dimensions(self, viewed: Tensor) -> None:
        known = dimensions_in(tuple(each.shape for each in self.nodes if each.op == "input"))
        if foreign := [each for each in dimensions_in(viewed) if each not in known]:
            raise UnsupportedError(
                f"the dimension {foreign[0].name} is in no argument's shape; take it from x.shape"
            )

    def spread(self, node: int, shape: Shape, places: Sequence[int] | None = None) -> int:
        """Broadcast, with its axes along `places`, or else along the last ones."""
        own = self.nodes[node]
        places = range(len(shape) - len(own.shape), len(shape)) if places is None else places
        steps = zip(places, own.shape, dense_strides(own.shape), strict=True)
        strides = {place: step for place, n, step in steps if n not in (0, 1)}
        viewed = Tensor(shape, own.dtype, tuple(strides.get(n, 0) for n in range(len(shape))))
        return self.view(node, viewed)

    def operand(self, x: Any, dtype: DType, rounds: bool = False) -> int:
        """The node that holds `x` as this dtype. Unless it `rounds`, 16 bits are carried in 32."""
        wide = carried(dtype)
        if isinstance(x, Value):
            own = self.nodes[x.node]
            wanted = dtype if rounds else wide
            if own.dtype is wanted or carried(own.dtype) is wanted:
                return x.node
            return self.add("cast", [x.node], own.shape, wanted)
        rounding = dtype if rounds else wide
        if not isinstance(x, Scalar):
            return self.add("constant", [], (), wide, bits_as(x, rounding))
        if (parameter := Parameter(x.number, rounding, x.text)) not in self.parameters:
            self.parameters.append(parameter)
        return self.add("scalar", [], (), wide, self.parameters.index(parameter))

    def elementwise(self, op: str, nodes: Sequence[int], element: DType) -> Any:
        shapes = [self.nodes[each].shape for each in nodes]
        if (shape := broadcast(*shapes)) is None:
            listed = " and ".join(map(str, shapes))
            raise InvalidValueError(f"shapes {listed} do not broadcast together")
        spread = [self.spread(each, shape) for each in nodes]
        return self.array(self.add(op, spread, shape, carried(element)), element)


def unwrapped(given: Any) -> Any:
    """With the run-time extents in the place of their scalars, through sequences and slices."""
    if isinstance(given, Scalar):
        return given if given.unknown is None else given.unknown
    if type(given) is slice:
        return slice(*unwrapped([given.start, given.stop, given.step]))
    return type(given)(map(unwrapped, given)) if type(given) in (tuple, list) else given


def carried(dtype: DType) -> DType:
    return FLOAT32 if dtype.is_float and dtype.bits < 32 else dtype


def bits_as(number: Any, dtype: DType) -> int:
    """Rounded to `dtype`, and then as it is carried."""
    if is_open(number):
        return unknown_bits(number, dtype)
    try:
        with np.errstate(all="ignore"):
            is_plain = isinstance(number, int) and not dtype.is_float
            value = (
                np.array(number, dtype.numpy) if is_plain else _as_array(number).astype(dtype.numpy)
            )
    except OverflowError:
        raise OutOfRangeError(f"the integer {number} is out of bounds for {dtype}") from None
    value = value.astype(carried(dtype).numpy)
    return int(value.view(f"u{value.itemsize}"))


def _as_array(number: Any) -> np.ndarray[Any, Any]:
    if isinstance(number, complex | np.complexfloating):
        raise DTypeError(f"a scalar came out as {number}, and complex numbers are not supported")
    return np.array(float(number) if isinstance(number, int) else number)
