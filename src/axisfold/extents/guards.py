"""What must hold of a run's extents, where their bounds do not show that it does."""

from collections.abc import Mapping
from dataclasses import dataclass

from axisfold.extents.dim import Dim
from axisfold.extents.evaluation import evaluated
from axisfold.extents.symbolic import Symbolic, domain_of, highest, lowest
from axisfold.extents.terms import constant_of


@dataclass(frozen=True)
class Guard:
    value: int
    most: int

    def holds(self, extents: Mapping[str, int]) -> bool:
        return bool(evaluated(self.value, extents) <= evaluated(self.most, extents))

    def __str__(self) -> str:
        return f"{self.value} <= {self.most}"


@dataclass(frozen=True)
class MultipleOf(Guard):
    name: str
    unit: int

    @staticmethod
    def of(dim: Dim, unit: int) -> "MultipleOf":
        return MultipleOf(dim % unit, 0, dim.name, unit)

    def __str__(self) -> str:
        return f"{self.name} is a multiple of {self.unit}"


def guard(value: int, most: int) -> bool:
    """Narrow its domain to where `value <= most`. False if that is nowhere.

    From then on the planner can count on it, and each run checks it.
    """
    excess = value - most
    if not isinstance(excess, Symbolic) or highest(excess) <= 0:
        return highest(excess) <= 0
    domain = domain_of(excess)
    if Guard(value, most) not in domain.guards:
        domain.guards.append(Guard(value, most))
    (monomial, factor), *rest = excess.terms
    if factor > 0 and not any(each for each, _ in rest):
        domain.cap(monomial, -constant_of(excess.terms) // factor)
    return lowest(excess) <= 0
