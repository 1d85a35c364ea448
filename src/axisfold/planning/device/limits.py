"""What a device can do."""

from dataclasses import dataclass
from typing import Literal, get_args

#: Best first. "cpu" is an OpenCL CPU driver; "software" is a graphics API emulated on the CPU.
#: No driver reports "unknown": it is whichever GPU a baseline profile's bundle comes to run on.
DeviceClass = Literal["discrete", "integrated", "mobile", "cpu", "software", "unknown"]

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    """All that the planner knows of a device. The defaults hold on every API."""

    workgroup_size: int = 128  # invocations in a one-dimensional workgroup
    groups_per_dimension: int = 65_535
    binding_bytes: int = 128 * MIB  # of one buffer, visible to one dispatch
    buffer_bytes: int = 128 * MIB  # one allocation
    shared_bytes: int = 16 * KIB
    offset_alignment: int = 256  # of the start of a binding, in bytes
    storage_buffers: int = 4
    subgroup_arithmetic: bool = False
    subgroup_shuffle: bool = False
    subgroup_sizes: tuple[int, int] = (4, 128)  # the smallest and the largest that may run
    int64: bool = False  # only reported: kernels use pairs of words on every device
    float64: bool = False
    #: Whether `exp` and rounding to float16 give IEEE's answers, and products fuse with sums.
    ieee_builtins: bool = False
    short_stores: bool = False  # of any 16 bits by themselves
    float16_stores: bool = False
    texture_2d: int = 2048  # texels a side; 0 on a device without textures
    texture_3d: int = 256
    texture_layers: int = 256
    device_class: DeviceClass = "integrated"

    @property
    def is_gpu(self) -> bool:
        return self.device_class not in ("cpu", "software")

    @property
    def preference(self) -> int:
        """Devices are listed by this, lowest first."""
        return get_args(DeviceClass).index(self.device_class)

    @property
    def subgroups(self) -> bool:
        return self.subgroup_arithmetic or self.subgroup_shuffle
