"""The functions that are no reductions, by the names that plans and the command know them by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from axisfold.operations.task import Task


@dataclass(frozen=True)
class Named:
    name: str
    #: From the input's tensor, the axis and the options; further inputs are options, as tensors.
    #: Its results are in buffers: the caller gives them their layouts.
    pose: Callable[..., Task]
    options: tuple[str, ...]
    default_axis: int | None = None
    results: int = 1


NAMED: dict[str, Named] = {}


def define_named(named: Named) -> None:
    NAMED[named.name] = named


def result_count(names: Sequence[str]) -> int:
    return NAMED[names[0]].results if len(names) == 1 and names[0] in NAMED else len(names)
