"""Vulkan GLSL to one driver's registers and spills, through a cache on disk."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpus import FOLDER, CheckError, Gpu

GLSLANG = "glslangValidator"
#: What every Vulkan device takes, and so the most that a kernel has.
PUSH_CONSTANT_BYTES = 128
#: `VkDescriptorType`, by the first of these that a declaration has.
DESCRIPTOR_TYPES = {r"\bbuffer\b": 7, r"sampler\dD": 1, r"image\dD": 3, r"\buniform\b": 6}
#: The variables with which `as` chooses a chip. Not every driver's name for it tells them apart.
CHIP_VARIABLES = ("AMDGPU_GPU_ID", "INTEL_STUB_GPU_PLATFORM", "FD_GPU_ID", "PAN_GPU_ID")


@dataclass(frozen=True)
class Compiled:
    source: Path
    registers: int = 0
    spills: int = 0
    error: str | None = None


class Compiler:
    """One GPU's driver, in a process that is started again if a shader crashes it."""

    def __init__(self, gpu: Gpu, cache: Path) -> None:
        if not shutil.which(GLSLANG):
            raise CheckError(f"{GLSLANG} is not on PATH; run `apt install glslang-tools`")
        self._gpu = gpu
        self._shaders = cache / "shaders"
        self._shaders.mkdir(exist_ok=True)
        self._start()
        toolchain = [
            *(self.device, self.version, *map(os.environ.get, CHIP_VARIABLES)),
            subprocess.check_output([GLSLANG, "--version"]),
            *((FOLDER / name).read_text() for name in ("as", "driver.py", "compiling.py")),
        ]
        self._results = cache / "statistics" / f"{gpu.name}-{_digest(repr(toolchain))}"
        self._results.mkdir(parents=True, exist_ok=True)

    def compile(self, text: str) -> Compiled:
        source = self._shaders / f"{_digest(text)}.comp"
        entry = self._results / f"{source.stem}.json"
        _write_whole(source, text)
        if not entry.exists():
            answer = self._compile(source, text)
            if "error" in answer:
                return Compiled(source, error=answer["error"])
            _write_whole(entry, json.dumps(answer["statistics"]))
        found = json.loads(entry.read_text())
        gpu = self._gpu
        if absent := {gpu.registers, *gpu.spills} - found.keys():
            raise CheckError(f"{self.device} reports {sorted(found)}, but not {sorted(absent)}")
        return Compiled(source, found[gpu.registers], sum(found[name] for name in gpu.spills))

    def close(self) -> None:
        self._process.kill()  # it holds nothing, and a pretend device may not shut down cleanly
        self._process.communicate()
        self._log.close()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            self._gpu.command("--python", FOLDER / "driver.py"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        if not (greeting := self._answer()):
            raise CheckError(f"the {self._gpu.name} driver did not start: {self._last_words()}")
        self.device, self.version = greeting["name"], greeting["version"]

    def _compile(self, source: Path, text: str) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            module = Path(folder, "shader.spv")
            command = [GLSLANG, "-V", "--target-env", "vulkan1.1", "-o", str(module), str(source)]
            glslang = subprocess.run(command, capture_output=True, text=True)
            if glslang.returncode:
                return {"error": glslang.stdout.strip()}
            request = {"spirv": module.read_bytes().hex(), **interface_of(text)}
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if answer := self._answer():
            return dict(answer)
        error = f"the driver crashed: {self._last_words()}"
        self.close()
        self._start()
        return {"error": error}

    def _answer(self) -> Any:
        assert self._process.stdout
        return json.loads(self._process.stdout.readline() or "null")

    def _last_words(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        return f"status {status}; {self._log.read()[-500:].strip()}"


def interface_of(text: str) -> dict[str, Any]:
    """What a pipeline must be told of a shader, read from its declarations."""
    size = re.search(r"local_size_x = (\d+)", text)
    declared = re.findall(r"^layout\(.*\bbinding = (\d+).*?\)(.*)$", text, re.MULTILINE)
    return {
        "workgroup_size": int(size[1]) if size else 1,
        "descriptors": [[int(binding), _descriptor_type(rest)] for binding, rest in declared],
        "pushed_bytes": PUSH_CONSTANT_BYTES if "push_constant" in text else 0,
    }


def _descriptor_type(declaration: str) -> int:
    for pattern, kind in DESCRIPTOR_TYPES.items():
        if re.search(pattern, declaration):
            return kind
    raise CheckError(f"cannot tell what kind of binding this is: {declaration}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _write_whole(path: Path, text: str) -> None:
    """Other runs share the cache, and must never see half a file."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
    os.replace(draft.name, path)
