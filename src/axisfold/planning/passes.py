"""A recipe's dispatches. Of chunks that are alike, one is planned and the others follow from it."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar, overload

from axisfold.extents.evaluation import evaluated
from axisfold.planning.schedule.launch import window_arguments
from axisfold.planning.schedule.schedule import Schedule
from axisfold.planning.schedule.spec import KernelSpec
from axisfold.planning.space.jobs import Job, Window
from axisfold.planning.space.shifts import NO_SHIFT, Shift
from axisfold.tensors.storage import VECTOR_BYTES

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Pass:
    """One dispatch. It binds `windows` in order: its job's operands, then any workspace."""

    job: Job = field(repr=False)
    schedule: Schedule
    spec: KernelSpec = field(repr=False)
    groups: tuple[int, int, int]
    windows: tuple[Window, ...] = field(repr=False)
    arguments: Mapping[str, int | float] = field(repr=False)

    def at(self, extents: Mapping[str, int]) -> "Pass":
        numbers = self.job, self.schedule, self.groups, self.windows, dict(self.arguments)
        job, schedule, groups, windows, arguments = evaluated(numbers, extents)
        return Pass(job, schedule, self.spec, groups, windows, arguments)

    @property
    def workgroup_size(self) -> tuple[int, int, int]:
        return self.spec.walk.workgroup_size, 1, 1

    @property
    def shared_bytes(self) -> int:
        return 4 * self.spec.shared_words


def _as_it_is(step: Pass, job: Job) -> Pass:
    return step


class Pattern:
    """A pass, which stands for `times` that differ from it only in where their jobs lie."""

    def __init__(self, job: Job, plan: Callable[[Job], Pass], times: int, alignment: int) -> None:
        self.first, self.times = plan(job), times
        self._plan, self._alignment = plan, alignment
        self._spans = [(each, *job.box.span(n)) for n, each in enumerate(job.operands)]
        self._variants = {self._phases(NO_SHIFT): self.first}

    @staticmethod
    def of(step: Pass, alignment: int) -> "Pattern":
        return Pattern(step.job, partial(_as_it_is, step), 1, alignment)

    def variant(self, shift: Shift) -> Pass:
        """A pass with the kernel and the grid of the one that is so far from the first."""
        phases = self._phases(shift)
        if phases not in self._variants:
            self._variants[phases] = self._plan(shift.applied(self.first.job))
        return self._variants[phases]

    def shifted(self, shift: Shift) -> Pass:
        if shift is NO_SHIFT:
            return self.first
        like, job, windows = self.variant(shift), shift.applied(self.first.job), self.windows(shift)
        arguments = {**like.arguments, **window_arguments(job, windows)}
        return Pass(job, like.schedule, like.spec, like.groups, windows, arguments)

    def windows(self, shift: Shift) -> tuple[Window, ...]:
        windows = list(self.first.windows)
        for number, (operand, low, high) in enumerate(self._spans):
            if by := shift.bases.get(operand.key):
                windows[number] = operand.window((low + by, high + by), self._alignment)
        return tuple(windows)

    def _phases(self, shift: Shift) -> tuple[tuple[int, bool], ...]:
        """All that a kernel knows of an operand's place: where in a vector, and if at the end."""
        phases = []
        for operand, _, high in self._spans:
            by = shift.bases.get(operand.key, 0)
            is_last = high + by - shift.ends.get(operand.key, 0) == operand.end
            phases.append((by * operand.element_bytes % VECTOR_BYTES, is_last))
        return tuple(phases)


class Loop(NamedTuple):
    """The passes of one chunk, again for each of the next, which lies a `step` further on."""

    body: "Passes"
    turns: int
    step: Shift


class Passes(Sequence[Pass]):
    """Each is made when it is asked for, so their number costs neither time nor memory."""

    def __init__(self, parts: Sequence[Pattern | Loop]) -> None:
        self._parts = parts
        self._lengths = [len(p.body) * p.turns if isinstance(p, Loop) else 1 for p in parts]

    def __len__(self) -> int:
        return sum(self._lengths)

    def __iter__(self) -> Iterator[Pass]:
        return (pattern.shifted(shift) for pattern, shift in self._placed(NO_SHIFT))

    @overload
    def __getitem__(self, index: int) -> Pass: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Pass, ...]: ...
    def __getitem__(self, index: int | slice) -> Pass | tuple[Pass, ...]:
        numbers = range(len(self))[index]
        if isinstance(numbers, range):
            return tuple(self._at(number, NO_SHIFT) for number in numbers)
        return self._at(numbers, NO_SHIFT)

    def __repr__(self) -> str:
        return f"<{len(self)} passes>"

    def for_each_spec(self, make: Callable[[KernelSpec], T]) -> list[T]:
        """Something for each pass, made once for all that share a pattern and its kernel."""
        made = functools.cache(lambda variant: make(variant.spec))
        return [made(pattern.variant(shift)) for pattern, shift in self._placed(NO_SHIFT)]

    def windows(self) -> Iterator[Window]:
        """Those of every pass, for less work than making the passes."""
        for pattern, shift in self._placed(NO_SHIFT):
            yield from pattern.windows(shift)

    def patterns(self) -> Iterator[Pattern]:
        for part in self._parts:
            yield from part.body.patterns() if isinstance(part, Loop) else [part]

    def _placed(self, shift: Shift) -> Iterator[tuple[Pattern, Shift]]:
        for part in self._parts:
            if isinstance(part, Loop):
                for turn in range(part.turns):
                    yield from part.body._placed(shift.plus(part.step, turn))
            else:
                yield part, shift

    def _at(self, number: int, shift: Shift) -> Pass:
        for part, length in zip(self._parts, self._lengths, strict=True):
            if number >= length:
                number -= length
            elif isinstance(part, Loop):
                turn, number = divmod(number, len(part.body))
                return part.body._at(number, shift.plus(part.step, turn))
            else:
                return part.shifted(shift)
        raise IndexError(number)
