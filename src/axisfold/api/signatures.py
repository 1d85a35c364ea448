"""A fused function's arguments: which are arrays, which are run-time values, and which neither."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from axisfold.api.inputs import host_input, is_opencl_array, stays_where_it_is
from axisfold.api.resident import Resident
from axisfold.api.spec import Spec
from axisfold.errors import InvalidValueError
from axisfold.tensors.axes import as_open_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tracing.captures import Read, reads_of
from axisfold.tracing.trace import ArrayArgument, ScalarArgument

_LONGEST_NAME = 60
_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


class RunTimeInteger(int):
    """It promotes as a Python integer does, but is no part of the signature."""


class Arguments(NamedTuple):
    stand_ins: list[Any]  # for `trace`, in the order of the call
    keywords: tuple[str, ...]  # the names of the last ones
    key: Hashable  # equal where one trace serves
    arrays: dict[str, Any]
    scalars: list[Any]


def sort_arguments(
    function: Callable[..., Any], title: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Arguments:
    stand_ins, key, arrays, scalars = list[Any](), list[Any](), {}, []
    for name, each in zip(
        _names(function, len(args), kwargs), (*args, *kwargs.values()), strict=True
    ):
        if isinstance(each, float | np.generic | RunTimeInteger) and not isinstance(each, str):
            scalars.append(int(each) if isinstance(each, RunTimeInteger) else each)
            stand_ins.append(ScalarArgument(name, scalars[-1]))
            key.append(type(each))
        elif is_array(each):
            stays = isinstance(each, Resident | Spec) or stays_where_it_is(each)
            arrays[name] = each if stays else host_input(each, title, name)
            stand_ins.append(_described(arrays[name]))
            key.append(stand_ins[-1])
        else:
            stand_ins.append(each)
            key.append(_checked_key(name, each))
    if not arrays:
        raise InvalidValueError(
            f"{title} is a fused function, and needs an array among its arguments"
        )
    key += attribute_keys(function, args, kwargs)
    return Arguments(stand_ins, tuple(kwargs), (*key, *kwargs), arrays, scalars)


def attribute_keys(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Hashable]:
    """An object is equal to itself after a change, so the attributes that are read count too."""
    keys = []
    for place, name, reads in _attribute_reads(function):
        each = args[place] if place < len(args) else kwargs.get(name)
        if each is not None and not is_array(each):
            values = (read.value(each) for read in reads)
            keys += [_contents_key(value) for value in values if not callable(value)]
    return keys


def is_array(x: Any) -> bool:
    if isinstance(x, type | np.generic):
        return False
    is_listed = isinstance(x, Resident | Spec | list | memoryview) or is_opencl_array(x)
    return is_listed or any(hasattr(x, name) for name in ("__array__", "__dlpack__"))


def key_of(x: Any) -> Any:
    """Equal values may differ in meaning, as 1, 1.0 and True do, or 0.0 and -0.0."""
    kind = type(x)
    if isinstance(x, tuple):
        return kind, *map(key_of, x)
    if kind is slice:
        return kind, *map(key_of, (x.start, x.stop, x.step))
    return kind, x if not isinstance(x, float | np.generic) or (x and x == x) else repr(x)


def safe_name(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)[:_LONGEST_NAME]


def _checked_key(name: str, x: Any) -> Hashable:
    if _holds_arrays(x):
        raise InvalidValueError(f"{name} holds arrays; pass each as an argument of its own")
    try:
        hash(key := key_of(x))
    except TypeError:
        raise InvalidValueError(
            f"{name} is part of the function's signature, so it must be hashable, which this "
            f"{type(x).__name__} is not; use a tuple"
        ) from None
    hashable: Hashable = key
    return hashable


def _contents_key(x: Any) -> Hashable:
    if isinstance(x, list | tuple | dict):
        return type(x), *map(_contents_key, x.items() if isinstance(x, dict) else x)
    key: Hashable = key_of(x) if isinstance(x, Hashable) else id(x)
    return key


@functools.lru_cache(maxsize=256)
def _attribute_reads(function: Callable[..., Any]) -> list[tuple[int, str, list[Read]]]:
    """For each parameter that has any, with its place among the positional arguments."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    reads = [x for x in reads_of(code) if x.names[1:] and not x.is_global] if code else []
    found = []
    for place, (name, each) in enumerate(parameters_of(function).items()):
        if own := [read for read in reads if read.names[0] == name]:
            found.append((place if each.kind in _POSITIONAL else sys.maxsize, name, own))
    return found


def _holds_arrays(x: Any) -> bool:
    return isinstance(x, tuple) and any(is_array(each) or _holds_arrays(each) for each in x)


def _described(x: Any) -> ArrayArgument:
    if isinstance(x, Resident):
        return ArrayArgument(x.shape, x._tensor.dtype, x.quant)
    if any(extent != extent for extent in x.shape):
        raise InvalidValueError(
            f"this Dask array's shape {x.shape} is not known; call its compute_chunk_sizes() first"
        )
    return ArrayArgument(
        as_open_shape(x.shape), as_dtype(x.dtype), x.quant if isinstance(x, Spec) else None
    )


def _names(function: Callable[..., Any], positional: int, keywords: Mapping[str, Any]) -> list[str]:
    """Safe and distinct."""
    own = [name for name, each in parameters_of(function).items() if each.kind in _POSITIONAL]
    own += [f"argument{number}" for number in range(len(own), positional)]
    names: list[str] = []
    for name in map(safe_name, (*own[:positional], *keywords)):
        while name in names:
            name += "_"
        names.append(name)
    return names


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return signature_of(function).parameters


@functools.lru_cache(maxsize=256)
def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # as for a ufunc
        return inspect.Signature()
