"""The table, and the list of shaders that spill or do not compile."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cases import Cases, as_call
from compiling import Compiled
from gpus import DEVICE, Gpu
from planning import Planned

HEADINGS = (
    *("GPU", "Chip", "Planned for", "Cases", "Shaders", "Median registers", "Most registers"),
    *("Shaders that spill", "Largest spill", "Failed"),
)


@dataclass(frozen=True)
class Row:
    gpu: Gpu
    chip: str
    driver: str
    planned_for: str
    planned: Planned
    compiled: dict[str, Compiled]  # by the shader's text

    @property
    def faults(self) -> dict[str, Compiled]:
        """Failures first, then the largest spill."""
        worst = sorted(self.compiled.items(), key=lambda item: (not item[1].error, -item[1].spills))
        return {text: each for text, each in worst if each.error or each.spills}


def table(rows: Sequence[Row], cases: Cases) -> Iterator[str]:
    yield f"Compiled, not run, by {' and '.join(sorted({row.driver for row in rows}))}."
    yield ""
    yield f"| {' | '.join(HEADINGS)} |"
    yield "|" + "---|" * len(HEADINGS)
    for row in rows:
        good = [each for each in row.compiled.values() if not each.error]
        registers = [each.registers for each in good]
        spills = [each.spills for each in good if each.spills]
        cells = (
            f"`{row.gpu.name}`",
            row.chip,
            "the device" if row.planned_for == DEVICE else f"`{row.planned_for}`",
            len(cases) - len(row.planned.refused),
            len(row.compiled),
            statistics.median_low(registers) if registers else "",
            max(registers, default=""),
            len(spills),
            f"{max(spills):,} {row.gpu.spill_unit}" if spills else "",
            len(row.compiled) - len(good),
        )
        yield f"| {' | '.join(map(str, cells))} |"


def faults(rows: Sequence[Row], cases: Cases) -> Iterator[str]:
    for row in rows:
        for text, each in row.faults.items():
            spill = f"spills {each.spills:,} {row.gpu.spill_unit}, with {each.registers} registers"
            yield f"{row.gpu.name}, planned for {row.planned_for}: {each.error or spill}"
            yield f"  {each.source}"
            for name, schedule in row.planned.shaders[text]:
                yield f"  {name}: {as_call(cases[name])}"
                yield f"    {schedule}"
