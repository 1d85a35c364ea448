"""What a device has done."""

from dataclasses import dataclass


@dataclass(slots=True)
class Counters:
    """Running totals, except `allocated_bytes`: the memory held now, the reuse pool included."""

    compiles: int = 0
    dispatches: int = 0
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0
    allocated_bytes: int = 0
