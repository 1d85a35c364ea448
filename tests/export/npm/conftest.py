"""`npm pack`, a project that installs the tarball, and a page of that project."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

import pytest

from export.npm.project import JS, Page, run
from support.machine import find_program, missing

PAGE = """<!doctype html>
<script type="importmap">{"imports": {
    "axisfold": "./node_modules/axisfold/dist/index.js",
    "axisfold/tfjs": "./node_modules/axisfold/dist/tfjs.js"
}}</script>
<script type="module" src="page.js"></script>"""


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder with the package in its node_modules, and the checkout's own as `others`."""
    npm = find_program("npm", "npm")
    if not (JS / "node_modules").exists():
        missing("the JavaScript package's tools are not installed; run npm install in js/")
    folder = tmp_path_factory.mktemp("project")
    with (JS / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel workers would build in one folder.
        environment = os.environ | {"AXISFOLD_PYTHON": sys.executable}
        run(npm, "pack", "--pack-destination", folder, cwd=JS, env=environment)
        (folder / "example-host.js").write_text(run(JS / "scripts/example-host"))
    (folder / "package.json").write_text('{"type": "module"}')
    run(npm, "install", "--offline", *folder.glob("*.tgz"), cwd=folder)
    (folder / "others").symlink_to(JS / "node_modules")
    (folder / "index.html").write_text(PAGE)
    shutil.copy(Path(__file__).with_name("page.js"), folder)
    return folder


@pytest.fixture(scope="module")
def page(site, project):
    (site.folder / "project").symlink_to(project)
    return Page(site)
