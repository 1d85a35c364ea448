"""The example hosts. A headless browser with WebGPU shows a page served from this machine."""

import contextlib
import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from export.browser_host import Browser
from export.gles_host import GlesHost
from export.opencl_host import OpenClHost
from export.paths import EXAMPLES
from export.vulkan_host import Native
from support.machine import find_program, missing, needs_module, open_device

CHROMIUM_FLAGS = (
    *("--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"),
    *("--disable-quic", "--disable-background-networking", "--disable-component-update"),
)


class Site(NamedTuple):
    page: Any  # showing the example page, which is served as /host/
    folder: Path  # served as /
    url: str


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


# Not for the session: Playwright keeps an event loop running in this thread while it is open.
@pytest.fixture(scope="module")
def site(tmp_path_factory):
    chromium = find_program("chromium", "chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("the playwright package is not installed")
    folder = tmp_path_factory.mktemp("site")
    (folder / "host").symlink_to(EXAMPLES / "browser")
    handler = functools.partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            page, url = browser.new_page(), f"http://127.0.0.1:{server.server_port}"
            page.goto(f"{url}/host/")
            yield Site(page, folder, url)
            browser.close()
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def browser(site):
    return Browser(site)


@pytest.fixture(scope="session")
def native(tmp_path_factory):
    return Native(tmp_path_factory.mktemp("build"))


@pytest.fixture(scope="module")
def gles():
    open_device("opengl")
    with contextlib.closing(GlesHost(needs_module("moderngl"))) as host:
        yield host


@pytest.fixture(scope="module")
def opencl():
    open_device("opencl")
    return OpenClHost(needs_module("pyopencl"))


@pytest.fixture(scope="module", params=["browser", "native"])
def host(request):
    return request.getfixturevalue(request.param)
