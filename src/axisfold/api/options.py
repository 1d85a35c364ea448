"""The keyword options of the reductions, for type checkers and for `help`."""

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


class ValueOptions(Options, total=False):
    dtype: DTypeLike | None


class ExtremeOptions(ValueOptions, total=False):
    initial: float | None


class PositionOptions(Options, total=False):
    last: bool


class SpreadOptions(ValueOptions, total=False):
    ddof: float
    correction: float | None


class NormOptions(ValueOptions, total=False):
    ord: float


class StatsOptions(ExtremeOptions, PositionOptions, SpreadOptions, NormOptions, total=False):
    pass


#: Every other option defaults to None.
DEFAULTS = {"keepdims": False, "last": False, "ddof": 0, "ord": 2}
