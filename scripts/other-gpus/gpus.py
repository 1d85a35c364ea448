"""The pretend GPUs, and how to read their drivers' statistics."""

from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
#: In place of a profile's name: the limits that the pretend device itself reports.
DEVICE = "device"


class CheckError(Exception):
    """The check itself cannot go on."""


@dataclass(frozen=True)
class Gpu:
    name: str
    #: An arm64 driver runs in an emulated Python with no NumPy, so it has only its profile.
    planned_for: tuple[str, ...]
    registers: str  # the driver's name for the statistic
    spills: tuple[str, ...]  # these add up
    spill_unit: str

    def command(self, *arguments: str | Path) -> list[str | Path]:
        """A command line that has this GPU as its only Vulkan device."""
        return [FOLDER / "as", self.name, *arguments]


_SCRATCH = ("Scratch size",), "scratch bytes"
_SPILLS = ("Spills", "Fills"), "instructions"
GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("amd", (DEVICE, "vulkan-baseline"), "VGPRs", *_SCRATCH),
        Gpu("intel", (DEVICE, "vulkan-baseline"), "Max live registers", *_SPILLS),
        Gpu(
            "adreno",
            (DEVICE, "adreno"),
            "Registers used",
            ("STP Count", "LDP Count"),
            "instructions",
        ),
        Gpu("apple", (DEVICE, "apple"), "GPRs", *_SPILLS),
        Gpu("mali", ("mali",), "Registers used", *_SPILLS),
        Gpu("powervr", ("powervr",), "Temp count", *_SCRATCH),
    )
}
