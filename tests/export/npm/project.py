"""Running the package's tools, and scripts in a page that has imported it."""

import base64
import itertools
import subprocess
from pathlib import Path

import numpy as np

from export.paths import EXAMPLES

JS = EXAMPLES.parent / "js"


def run(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Page:
    """Arrays go in and come out as `{ data, shape, dtype }`, and a folder goes in as its URL."""

    def __init__(self, site):
        self._site = site
        self._numbers = itertools.count()
        self.reload()

    def reload(self, path: str = "project/"):
        self._site.page.goto(f"{self._site.url}/{path}")
        return self._site.page

    def evaluate(self, body: str, **arguments):
        """Run the body of an async function, which sees `arguments` and what page.js lends."""
        script = f"""(given) => inPage(given, async (lent, {{{", ".join(arguments)}}}) => {{
            const {{af, device, onDevice, refusal, creations}} = lent;
            {body}
        }})"""
        return _decoded(self._site.page.evaluate(script, self._encoded(arguments)))

    def _encoded(self, value):
        if isinstance(value, np.ndarray | Path):
            link = self._site.folder / f"given{next(self._numbers)}"
            if isinstance(value, Path):
                link.symlink_to(value)
                return f"/{link.name}"
            link.write_bytes(value.tobytes())
            return {"url": f"/{link.name}", "shape": list(value.shape), "dtype": value.dtype.name}
        if isinstance(value, dict):
            return {key: self._encoded(each) for key, each in value.items()}
        return [self._encoded(each) for each in value] if isinstance(value, list | tuple) else value


def _decoded(value):
    if isinstance(value, dict) and "base64" in value:
        data = base64.b64decode(value["base64"])
        return np.frombuffer(data, value["dtype"]).reshape(value["shape"])
    if isinstance(value, dict):
        return {key: _decoded(each) for key, each in value.items()}
    return [_decoded(each) for each in value] if isinstance(value, list) else value
