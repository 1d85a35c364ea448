"""From the names and options of a call to operations."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axisfold.errors import DTypeError, InvalidValueError, OptionError, UnsupportedError
from axisfold.operations.definition import DEFINITIONS, WHERE, Definition, Operation, X
from axisfold.operations.named import NAMED
from axisfold.tensors.dtypes import DType, as_dtype
from axisfold.tensors.flags import as_flag
from axisfold.tensors.quant import check_quant
from axisfold.tensors.tensor import Tensor


def as_names(spec: object) -> tuple[str, ...]:
    """One reduction's name, or several, as a tuple."""
    names = tuple(spec) if isinstance(spec, Iterable) and not isinstance(spec, str) else (spec,)
    if len(names) == 1 and isinstance(names[0], str) and names[0] in NAMED:
        return (names[0],)
    return tuple(_definition(name).name for name in names)


def default_axis(names: Sequence[str]) -> int | None:
    """What is reduced where no axis is given."""
    return (NAMED.get(names[0]) or _definition(names[0])).default_axis if len(names) == 1 else None


def as_operations(
    names: Sequence[object], inputs: Mapping[str, Tensor], options: Mapping[str, Any]
) -> tuple[Operation, ...]:
    """Check names and options, `out_quant` among them. Each name takes the options it knows."""
    if not names:
        raise InvalidValueError("name at least one reduction, such as ('min', 'max')")
    definitions = [_definition(name) for name in names]
    given = {option: value for option, value in options.items() if value is not None}
    known = {X, "out_quant"}.union(*(each.options for each in definitions))
    if unknown := sorted({*given, *inputs} - known):
        raise OptionError(f"{', '.join(map(str, names))} takes no option {unknown[0]!r}")
    initials = _initials(definitions, given.pop("initial", None))
    operations = tuple(
        _operation(
            each,
            inputs,
            {key: given[key] for key in given.keys() & {"out_quant", *each.options}},
            initials.get(each.name),
        )
        for each in definitions
    )
    if "out_quant" in given and not any(operation.quant for operation in operations):
        raise InvalidValueError(
            "out_quant needs a quantized result: a quantized input, an integer dtype, "
            "and a reduction that returns values"
        )
    return operations


def check_shared_initial(names: Sequence[str], initial: object) -> None:
    """In `stats`, a single value is for the minima and maxima."""
    is_shared = not (initial is None or isinstance(initial, Mapping))
    if is_shared and not any(_definition(name).compares_initial for name in names):
        raise OptionError(
            f"{', '.join(names)} takes no option 'initial' as a single value, which is for "
            "min and max; give one by name, as in initial={'sum': 1}"
        )


def _definition(name: object) -> Definition:
    if isinstance(name, str) and name in DEFINITIONS:
        return DEFINITIONS[name]
    if isinstance(name, str) and name in NAMED:
        raise InvalidValueError(f"{name} is no reduction, and shares no read; call it by itself")
    known = ", ".join([*DEFINITIONS, *NAMED])
    raise InvalidValueError(f"unknown reduction {name!r}; use one of {known}")


def _initials(definitions: Sequence[Definition], initial: object) -> Mapping[str, Any]:
    takers = [each.name for each in definitions if "initial" in each.options]
    if isinstance(initial, Mapping):
        for name in initial.keys() - takers:
            raise OptionError(f"initial names {name!r}; here only {', '.join(takers)} can have one")
        return initial
    if len(definitions) > 1:
        check_shared_initial([each.name for each in definitions], initial)
        takers = [each.name for each in definitions if each.compares_initial]
    return dict.fromkeys(takers, initial)


def _operation(
    definition: Definition, inputs: Mapping[str, Tensor], options: dict[str, Any], initial: object
) -> Operation:
    _check_inputs(definition, inputs, initial)
    name, source = definition.name, inputs[X]
    read = (X, *definition.options)
    dtypes = [each.dtype for key, each in inputs.items() if key in read and key != WHERE]
    keeps_quant = source.quant is not None and not definition.gives_index
    result = source.dtype if keeps_quant else definition.dtype(*dtypes)
    operation = Operation(
        name,
        as_dtype(options.get("dtype", result)),
        ddof=_ddof(options),
        ord=as_ord(options.get("ord", 2)),
        last=as_flag("last", options.get("last", False)),
    )
    result = operation.dtype
    if keeps_quant and not result.is_float:
        operation = replace(operation, quant=options.get("out_quant", source.quant))
        check_quant(operation.quant, result)
    elif "dtype" in options and not (result.is_float or definition.casts_to(operation, *dtypes)):
        of = " and ".join(map(str, dtypes))
        raise DTypeError(f"{name} of {of} cannot give {result}; ask for a float dtype")
    if initial is None:
        return operation
    return replace(operation, initial=_initial(initial, operation.initial_dtype(source.dtype)))


def _check_inputs(definition: Definition, inputs: Mapping[str, Tensor], initial: object) -> None:
    name = definition.name
    if inputs[X].quant and not definition.takes_quantized:
        takers = [each.name for each in DEFINITIONS.values() if each.takes_quantized]
        raise UnsupportedError(
            f"{name} takes no quantized input; those that do are {', '.join(takers)}. "
            "max(x, axis=(), dtype='float32') gives its real values"
        )
    if (required := definition.required_input) and required not in inputs:
        raise OptionError(f"{name} needs a second operand; give it as {required!r}")
    if WHERE in inputs and WHERE not in definition.options:
        raise OptionError(f"{name} takes no option {WHERE!r}")
    if WHERE in inputs and definition.compares_initial and initial is None:
        raise InvalidValueError(
            f"{name} has no value where everything is masked out, so where= needs initial="
        )


def as_number(option: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise InvalidValueError(f"{option} must be a number, not {value!r}")
    return number


def _ddof(options: Mapping[str, Any]) -> float:
    ddof = as_number("ddof", options.get("ddof", 0))
    if "correction" not in options:
        return ddof
    if ddof != 0:
        raise InvalidValueError("ddof and correction mean the same; give only one")
    return as_number("correction", options["correction"])


def as_ord(value: Any) -> float:
    order = as_number("ord", value)
    if order <= 0 and order != -math.inf:
        raise InvalidValueError(f"ord must be positive, inf or -inf, not {value!r}")
    return order


def _initial(value: Any, dtype: DType) -> bytes:
    try:
        if isinstance(value, str | bytes) or np.ndim(value) != 0:
            raise TypeError(value)
        with np.errstate(over="ignore"):
            return np.array(float(value) if dtype.is_float else int(value), dtype.numpy).tobytes()
    except (TypeError, ValueError, OverflowError):
        raise InvalidValueError(f"initial must be one {dtype} value, not {value!r}") from None
