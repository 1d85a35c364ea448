"""The example host in C, on Vulkan under the validation layer."""

import os
import subprocess
from pathlib import Path

from export.cases import read_manifest
from export.paths import EXAMPLES
from support.machine import find_program, missing, open_device

VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}


class Native:
    target = "vulkan"

    def __init__(self, build: Path):
        open_device("vulkan")
        self._build = build
        compiler = find_program("cc", "gcc")
        flags = ("-std=c11", "-Wall", "-Wextra", "-Werror", "-pedantic", "-o", build / "run_bundle")
        sources = sorted((EXAMPLES / "vulkan").glob("*.c"))
        built = subprocess.run(
            [compiler, *flags, *sources, "-lvulkan", "-lm"], capture_output=True, text=True
        )
        if "vulkan/vulkan.h: No such file" in built.stderr:
            missing("the Vulkan headers are not installed; install libvulkan-dev")
        assert built.returncode == 0, built.stderr

    def check(self, *arguments: Path) -> str:
        """All that it printed, which includes any complaint of the validation layer."""
        done = subprocess.run(
            [self._build / "run_bundle", *arguments],
            env=os.environ | VALIDATION,
            capture_output=True,
            text=True,
        )
        assert done.returncode == ("error: " in done.stderr), done
        errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        return "\n".join(done.stdout.splitlines() + errors)

    def run(self, folder: Path, inputs: dict[str, bytes]) -> list[bytes]:
        count = len(read_manifest(folder)["reduction"]["operations"])
        results = [self._build / f"{number}.bin" for number in range(count)]
        sources = [self._build / f"{name}.bin" for name in inputs]
        for path, data in zip(sources, inputs.values(), strict=True):
            path.write_bytes(data)
        assert self.check(folder, *sources, *results) == ""
        return [path.read_bytes() for path in results]
