"""The example host in C, on Vulkan under the validation layer."""

import os
import subprocess
from pathlib import Path

from export.cases import read_manifest
from export.paths import EXAMPLES
from support.machine import find_program, missing, open_device

WATCHING = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    # It frees little on purpose. NVIDIA's driver maps memory into the gap.
    "ASAN_OPTIONS": "detect_leaks=0:protect_shadow_gap=0:allocator_may_return_null=1:exitcode=3",
    "UBSAN_OPTIONS": "halt_on_error=1:exitcode=3",
}
SANITIZERS = ("-g", "-fsanitize=address,undefined,float-cast-overflow")
USAGE_STATUS = 2


class Native:
    """Built with the sanitizers, where this machine's compiler and kernel can run them."""

    target = "vulkan"

    def __init__(self, build: Path):
        open_device("vulkan")
        self._build = build
        if self._compile(*SANITIZERS).returncode or self.start().returncode != USAGE_STATUS:
            built = self._compile()
            if "vulkan/vulkan.h: No such file" in built.stderr:
                missing("the Vulkan headers are not installed; install libvulkan-dev")
            assert built.returncode == 0, built.stderr

    def _compile(self, *more: str) -> subprocess.CompletedProcess:
        flags = ("-std=c11", "-Wall", "-Wextra", "-Werror", "-pedantic", *more)
        sources = sorted((EXAMPLES / "vulkan").glob("*.c"))
        command = [find_program("cc", "gcc"), *flags, *sources, "-lvulkan", "-lm"]
        return subprocess.run(
            [*command, "-o", self._build / "run_bundle"], capture_output=True, text=True
        )

    def start(self, *arguments: Path | str) -> subprocess.CompletedProcess:
        return subprocess.run(
            [self._build / "run_bundle", *arguments],
            env=os.environ | WATCHING,
            capture_output=True,
            errors="replace",
        )

    def check(self, *arguments: Path | str) -> str:
        """All that it printed, which includes any complaint of the validation layer."""
        done = self.start(*arguments)
        errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        assert done.returncode == len(errors), done.stderr
        return "\n".join(done.stdout.splitlines() + errors)

    def run(self, folder: Path, inputs: dict[str, bytes], extents=None) -> list[bytes]:
        count = len(read_manifest(folder)["reduction"]["operations"])
        results = [self._build / f"{number}.bin" for number in range(count)]
        sources = [self._build / f"{name}.bin" for name in inputs]
        for path, data in zip(sources, inputs.values(), strict=True):
            path.write_bytes(data)
        options = [x for name, n in (extents or {}).items() for x in ("--dim", f"{name}={n}")]
        assert self.check(folder, *sources, *results, *options) == ""
        return [path.read_bytes() for path in results]
