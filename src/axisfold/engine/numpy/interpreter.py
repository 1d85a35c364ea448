"""The reducers' expressions, evaluated on NumPy arrays with an element for each thread."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from axisfold.errors import UnsupportedError
from axisfold.kernels.arguments import pack_arguments
from axisfold.syntax.expressions import BOOL, F32, F64, U32, U64, Expr, Type, walk
from axisfold.syntax.functions import Function
from axisfold.tensors.values import Values

NUMPY_TYPES: dict[Type, type[Any]] = {
    BOOL: np.bool_,
    U32: np.uint32,
    U64: np.uint64,
    F32: np.float32,
    F64: np.float64,
}

#: Each result is then cast to its expression's type.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": lambda a, b: a / b if a.dtype.kind == "f" else a // b,
    "remainder": np.remainder,
    "negate": np.negative,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "shift_right_signed": lambda word, amount: word.view(np.int32) >> amount.view(np.int32),
    "multiply_high": lambda a, b: a.astype(np.uint64) * b >> 32,
    "less": np.less,
    "greater": np.greater,
    "at_most": np.less_equal,
    "at_least": np.greater_equal,
    "equal": np.equal,
    "unequal": np.not_equal,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "select": np.where,
    "floor": np.floor,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "convert": lambda value: value,
    "convert_signed": lambda word: word.view(np.int32),
    "to_bits": lambda real: real.view(f"u{real.itemsize}"),
    "from_bits": lambda bits: bits.view(f"f{bits.itemsize}"),
    "from_high_half": lambda word: (word >> 16).astype(np.uint16).view(np.float16),
    "from_low_half": lambda word: word.astype(np.uint16).view(np.float16),
    "vector": lambda low, high: high.astype(np.uint64) << 32 | low,
}


class Interpreted:
    """Expressions as a function of the arrays that their `placeholder`s stand for."""

    def __init__(self, roots: Sequence[Expr], arguments: Mapping[str, float]) -> None:
        self._roots, self._arguments = roots, arguments
        self._nodes = list(walk(roots))

    def __call__(self, names: Mapping[str, Values]) -> list[Values]:
        known: dict[Expr, Values] = {}
        with np.errstate(all="ignore"):
            for node in self._nodes:
                value = self._value(node, [known[each] for each in node.operands], names)
                known[node] = np.asarray(value).astype(NUMPY_TYPES[node.type], copy=False)
        return [known[root] for root in self._roots]

    def _value(self, node: Expr, operands: list[Values], names: Mapping[str, Values]) -> Any:
        match node.op:
            case "name":
                return names[str(node.detail)]
            case "constant":
                return NUMPY_TYPES[node.type](node.detail)
            case "argument":
                word = pack_arguments({node.detail: node.type}, self._arguments, size=4)
                return np.frombuffer(word, NUMPY_TYPES[node.type])[0]
            case "component":
                return operands[0] >> 32 * node.detail
            case "call":
                return _call(node.detail, operands)
        return _OPERATIONS[node.op](*operands)


def _call(function: Function, operands: Sequence[Values]) -> Values:
    names = {each.detail: value for each, value in zip(function.parameters, operands, strict=True)}
    for statement in function.body:
        if statement.op not in ("let", "return"):
            raise UnsupportedError(f"the numpy device cannot run the loop in {function.name}")
        (value,) = Interpreted(statement.operands, {})(names)
        names[str(statement.subject)] = value
    return value
