"""The example hosts: JavaScript in Chromium, and C on Vulkan under the validation layer."""

import base64
import os
import subprocess
from pathlib import Path

from export.cases import RECORD, read_manifest
from export.paths import EXAMPLES
from support.machine import find_program, missing, open_device

VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}
RUN_IN_PAGE = """async ([url, inputs]) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const reduction = await Reduction.create(await requestDevice(bundle), bundle);
    const decode = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
    const named = Object.entries(inputs).map(([name, text]) => [name, decode(text)]);
    const results = await reduction.run(named.length > 1 ? Object.fromEntries(named) : named[0][1]);
    reduction.destroy();
    return results.map((each) => [...new Uint8Array(each)]);
}"""


class Browser:
    target = "wgsl"

    def __init__(self, site):
        self._site = site

    def check(self, folder: Path) -> str:
        page = self._site.page
        page.goto(f"{self._site.url}/host/?bundle={self._serve(folder)}")
        return page.wait_for_selector("[role=status]:not(:empty)", timeout=0).inner_text()

    def run(self, folder: Path, inputs: dict[str, bytes]) -> list[bytes]:
        texts = {name: base64.b64encode(data).decode() for name, data in inputs.items()}
        arguments = [self._serve(folder), texts]
        return [bytes(each) for each in self._site.page.evaluate(RUN_IN_PAGE, arguments)]

    def evaluate(self, script: str, folder: Path):
        return self._site.page.evaluate(script, self._serve(folder))

    def _serve(self, folder: Path) -> str:
        name = f"bundle{len(os.listdir(self._site.folder))}"
        (self._site.folder / name).symlink_to(folder)
        return f"/{name}"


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


def assert_passes_its_test(host, folder: Path) -> None:
    files = (folder / name for name in read_manifest(folder)["test"]["results"])
    count = sum(each.stat().st_size for each in files) // RECORD.itemsize
    assert host.check(folder) == f"ok: {count} values are right"
