"""Oclgrind and Vulkan's validation layer, which watch kernels as they run."""

import re
from pathlib import Path

import pytest

from support.machine import find_program, missing, open_device
from support.processes import replay, run_python

#: Unoptimized, it sees every access as written. Optimized, LLVM turns a carry into a lane of a
#: vector comparison, which Oclgrind 21.10 widens to 255 and not to 1.
OCLGRIND = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_BUILD_OPTIONS": "-O0"}
VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT:"
    "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
    "AXISFOLD_VULKAN_ADDRESSES": "0",  # The layer finds hazards only through descriptors.
}


def assert_silent(output):
    """The tools only print. After two lines about the device, all must be replay's own."""
    last_case = ""
    for line in output.splitlines()[2:-1]:
        assert line.startswith("case "), f"{last_case}\n{output[output.index(line) :][:3000]}"
        last_case = line


@pytest.fixture
def oclgrind(tmp_path):
    prefix = Path(find_program("oclgrind", "oclgrind")).resolve().parent.parent
    libraries = [
        *prefix.glob("lib*/liboclgrind-rt-icd.so"),
        *prefix.glob("lib*/*/liboclgrind-rt-icd.so"),
    ]
    if not libraries:
        missing(f"no liboclgrind-rt-icd.so under {prefix}")
    (tmp_path / "oclgrind.icd").write_text(f"{libraries[0]}\n")
    # The `cpu` extra's driver is found whatever that folder holds, so Oclgrind may not be first.
    script = (
        "from axisfold.engine.devices.discovery import devices_of\n"
        "print(*(each.name for each in devices_of('opencl') if 'Oclgrind' in each.description))"
    )
    (name,) = run_python("-c", script, OCL_ICD_VENDORS=str(tmp_path)).split()

    def run(cases, **settings):
        output = replay(name, cases, OCL_ICD_VENDORS=str(tmp_path), **OCLGRIND | settings)
        assert "Oclgrind" in output.splitlines()[0]
        return output

    return run


@pytest.fixture(scope="module")
def validated_device():
    """The name of a Vulkan device, once the loader has shown that it inserts the layer."""
    name = open_device("vulkan").name
    script = f"import axisfold; axisfold.device({name!r}).synchronize()"
    layers = (
        Path("/usr/share/vulkan/explicit_layer.d"),
        Path("/usr/local/share/vulkan/explicit_layer.d"),
    )
    if not any(any(folder.glob("*khronos_validation*")) for folder in layers):
        missing("the Khronos validation layer is not installed; install vulkan-validationlayers")
    output = run_python("-c", script, VK_LOADER_DEBUG="layer", **VALIDATION)
    assert re.search(r"Insert\w* instance layer \W?VK_LAYER_KHRONOS_validation", output)
    return name
