"""Headless Chromium, and a server for its pages."""

import contextlib
import functools
import http.server
import shutil
import threading

from selenium import webdriver

# WebGPU on Chromium's own software driver.
WITH_WEBGPU = ("enable-unsafe-webgpu", "use-webgpu-adapter=swiftshader")
WITHOUT_A_GPU = ("disable-gpu",)


def open_chromium(flags):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "install the packages of scripts/packages/tests.txt"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Chromium's sandbox refuses to run as root, as in a container. No name resolves.
    usual = ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1440,1000")
    for flag in (*usual, *flags, "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class _Handler(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        # A page with `?plain` is not cross-origin isolated.
        if not self.path.endswith("?plain"):
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    """Yields the folder's address on the loopback interface."""
    handler = functools.partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
