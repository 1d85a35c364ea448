"""The example host in JavaScript, in Chromium."""

import base64
import os
from pathlib import Path

RUN_IN_PAGE = """async ([url, inputs, extents]) => {
    const {Reduction, loadBundle, requestDevice} = await import("/host/bundle.js");
    const bundle = await loadBundle(url);
    const reduction = await Reduction.create(await requestDevice(bundle), bundle, {extents});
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

    def run(self, folder: Path, inputs: dict[str, bytes], extents=None) -> list[bytes]:
        texts = {name: base64.b64encode(data).decode() for name, data in inputs.items()}
        arguments = [self._serve(folder), texts, extents or {}]
        return [bytes(each) for each in self._site.page.evaluate(RUN_IN_PAGE, arguments)]

    def evaluate(self, script: str, folder: Path):
        return self._site.page.evaluate(script, self._serve(folder))

    def _serve(self, folder: Path) -> str:
        name = f"bundle{len(os.listdir(self._site.folder))}"
        (self._site.folder / name).symlink_to(folder)
        return f"/{name}"
