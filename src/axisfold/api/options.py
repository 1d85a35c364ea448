"""The keyword options of the reductions, for type checkers and for `help`."""

from collections.abc import Mapping
from typing import Any, TypedDict

from numpy.typing import DTypeLike

from axisfold.engine.devices.device import Device
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.quant import Quant


class Options(TypedDict, total=False):
    keepdims: bool
    out: Any
    out_layout: str | None
    out_quant: Quant | None
    device: Device | str | None
    strategy: Strategy | None


class MaskOptions(Options, total=False):
    where: Any


class ValueOptions(MaskOptions, total=False):
    dtype: DTypeLike | None


class InitialOptions(ValueOptions, total=False):
    initial: float | None


class PositionOptions(Options, total=False):
    last: bool


class SpreadOptions(ValueOptions, total=False):
    ddof: float
    correction: float | None


class NormOptions(ValueOptions, total=False):
    ord: float


class StatsOptions(PositionOptions, SpreadOptions, NormOptions, total=False):
    initial: float | Mapping[str, float] | None
    weights: Any
    other: Any


#: Every other option defaults to None.
DEFAULTS = {"keepdims": False, "last": False, "ddof": 0, "ord": 2}
