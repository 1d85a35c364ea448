"""The record of one comparison, and the questions that the summary and the chart ask of it."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.cli.files.writing import write_json
from axisfold.tensors.layouts import BUFFER
from harness.floor import Floor
from harness.roster import PEERS

TWIN_SUFFIX = " as a buffer"

Times = dict[str, float]  # microseconds, by workload name


def buffer_twin(workload: Workload) -> Workload:
    """What a packed workload is measured against."""
    name = workload.name + TWIN_SUFFIX
    return dataclasses.replace(workload, name=name, layout=BUFFER, out_layout=None)


def is_contested(workload: Workload) -> bool:
    """Whether the peers run it too. None of them has packed layouts."""
    return workload.layout == BUFFER and not workload.name.endswith(TWIN_SUFFIX)


@dataclass
class Comparison:
    machine: dict[str, Any]
    workloads: list[Workload]
    contestants: dict[str, str] = field(default_factory=dict)  # their descriptions
    absent: dict[str, str] = field(default_factory=dict)  # why each could not start
    skipped: dict[str, str] = field(default_factory=dict)  # why each workload could not run
    #: Each has `name` and `contestant`, then `us` and `correct`, or else `failure`.
    rows: list[dict[str, Any]] = field(default_factory=list)

    @staticmethod
    def load(path: Path) -> "Comparison":
        document = json.loads(path.read_bytes())
        workloads = [Workload(**_with_tuples(row)) for row in document["workloads"]]
        return Comparison(**document | {"workloads": workloads})

    def save(self, path: Path) -> None:
        write_json(path, dataclasses.asdict(self))

    @property
    def ours(self) -> list[str]:
        return [name for name in self.contestants if name not in PEERS]

    @property
    def cuda_peers(self) -> list[str]:
        return [name for name in self.contestants if name in PEERS and PEERS[name].is_cuda]

    @property
    def contested(self) -> list[Workload]:
        """The plain reductions, which alone set the floor."""
        return self.of_family("plain")

    def of_family(self, family: str) -> list[Workload]:
        return [each for each in self.workloads if is_contested(each) and each.family == family]

    def row(self, name: str, contestant: str) -> dict[str, Any]:
        rows = (row for row in self.rows if (row["name"], row["contestant"]) == (name, contestant))
        return next(rows, {})

    def times(self, *contestants: str, family: str = "plain") -> Times:
        """The best time among these on each workload of a family.

        A peer's result outside axisfold's tolerance still counts. A wrong one of ours does not.
        """
        best: Times = {}
        for workload in self.of_family(family):
            rows = [self.row(workload.name, contestant) for contestant in contestants]
            if counted := [row["us"] for row in rows if _counts(row)]:
                best[workload.name] = min(counted)
        return best

    def floor(self) -> Floor | None:
        moved = {workload.name: workload.problem.moved_bytes for workload in self.contested}
        best = self.times(*self.ours, *self.cuda_peers)
        return Floor.measured((moved[name], us) for name, us in best.items()) if best else None

    def floor_times(self, family: str = "plain") -> Times:
        floor = self.floor()
        workloads = self.of_family(family)
        return (
            {each.name: floor.us(each.problem.moved_bytes) for each in workloads} if floor else {}
        )


def ratios(above: Times, below: Times) -> dict[str, float]:
    """On the workloads that both ran."""
    return {name: us / below[name] for name, us in above.items() if name in below}


def _with_tuples(row: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}


def _counts(row: dict[str, Any]) -> bool:
    return "us" in row and (row["correct"] or row["contestant"] in PEERS)
