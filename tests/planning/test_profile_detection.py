"""The names that vendors' drivers and Mesa's give to phones' GPUs find their profiles."""

import pytest

from axisfold.planning.device.limits import Limits
from axisfold.planning.device.profiles import with_detected_profile

NAMES = {
    "adreno": (
        *("FD740", "FD740v3", "FDA32", "FD530", "Adreno623", "Adreno X1-85", "Adreno 8c Gen 3"),
        *("Turnip Adreno (TM) 740", "Adreno (TM) 830", "zink Vulkan 1.3(Turnip Adreno (TM) 630)"),
    ),
    "adreno-3xx": ("FD307", "FD305B", "Adreno (TM) 330"),
    "mali": ("Mali-G610 (Panfrost)", "Mali-G52 r1 MC1, panvk", "Immortalis-G715"),
    "mali-t": ("Mali-T860 (Panfrost)", "Mali T760 (Panfrost)"),
    "powervr": ("PowerVR B-Series BXS-4-64 MC1", "V3D 4.2.14.0", "V3D 7.1.7.0, V3DV"),
    "apple": ("Apple A15 GPU", "Apple M1 (G13G B1)", "Apple M2 Max (G14C B1), Honeykrisp"),
    None: (
        *("Apple M1, Metal", "AMD Radeon RX 6800 (RADV NAVI21)", "NVIDIA H100 80GB HBM3"),
        *("llvmpipe (LLVM 19), (git-fd740ab1c2)", "llvmpipe (LLVM 19), asahi-20240527"),
    ),
}


@pytest.mark.parametrize(("name", "profile"), [(n, p) for p, names in NAMES.items() for n in names])
def test_a_name_finds_its_profile(name, profile):
    limits, found = with_detected_profile(Limits(), f"{name}, Mesa 26.1.6")
    assert (found, limits.device_class) == (profile, "mobile" if profile else "integrated")
