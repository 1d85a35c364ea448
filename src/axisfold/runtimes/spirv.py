"""Vulkan GLSL to SPIR-V, through a compiler on PATH and a cache on disk."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from axisfold.errors import DeviceError
from axisfold.runtimes.cache_folder import CachedCode

COMPILE_TIMEOUT_SECONDS = 120

GLSLANG_OPTIONS = ("-V", "--target-env", "vulkan1.1")
COMPILER_OPTIONS = {
    "glslangValidator": GLSLANG_OPTIONS,
    "glslang": GLSLANG_OPTIONS,
    "glslc": ("--target-env=vulkan1.1",),
}


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    build: str  # changes with the executable, and costs no process to learn


def find_compiler() -> Compiler:
    """The first GLSL compiler on PATH, or a `DeviceError` that says how to get one."""
    for name, options in COMPILER_OPTIONS.items():
        if found := shutil.which(name):
            path = Path(found).absolute()
            status = path.stat()
            return Compiler((str(path), *options), f"{status.st_size}:{status.st_mtime_ns}")
    raise DeviceError(
        "making SPIR-V needs glslangValidator or glslc on PATH; install one "
        "(`apt install glslang-tools`, `brew install glslang`, or the Vulkan SDK)"
    )


def compile_spirv(glsl_text: str) -> bytes:
    """The SPIR-V module of a compute shader, for Vulkan 1.1. Any thread may call this."""
    compiler = find_compiler()
    entry = CachedCode("spirv-v1", f"{compiler}\0{glsl_text}".encode())
    module = entry.load()
    if module is None:
        module = _run_compiler(compiler, glsl_text)
        entry.save(module)
    return module


def _run_compiler(compiler: Compiler, glsl_text: str) -> bytes:
    name = Path(compiler.command[0]).name
    try:
        with tempfile.TemporaryDirectory(prefix="axisfold-") as folder:
            source, module = Path(folder, "shader.comp"), Path(folder, "shader.spv")
            source.write_text(glsl_text, encoding="utf-8")
            finished = subprocess.run(
                [*compiler.command, "-o", module.name, source.name],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=COMPILE_TIMEOUT_SECONDS,
            )
            if finished.returncode != 0:
                raise DeviceError(f"{name} could not compile a shader:\n{finished.stdout.strip()}")
            return module.read_bytes()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DeviceError(f"could not run {name}: {error}") from error
