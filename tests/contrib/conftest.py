"""Fixtures that compile a model for one of the outside back ends, and run it there."""

import shutil

import onnx
import pytest

from bench.web import calls
from support import contrib
from support.browser import WITH_WEBGPU, open_chromium, serving
from support.emulator import stand_ins
from support.oracle import run_tenon
from support.retargeted_ir import retarget

WASM = "llvm -mtriple=wasm32"
# By the name that tests give a back end. One that is not here is a plugin's own target.
TARGETS = {
    "wasm": WASM,
    "wasm-relaxed": f"{WASM} -mattr=+relaxed-simd",
    "chromium-wasm": WASM,
    "chromium-webgpu": "webgpu",
}


@pytest.fixture(scope="session")
def chromium():
    with open_chromium(WITH_WEBGPU) as browser:
        browser.set_script_timeout(900)
        browser.command_executor.client_config.timeout = 900
        yield browser


@pytest.fixture
def in_chromium(request, tenon):
    """As `calls.in_node`, for the export in the folder `web`."""

    def perform(requests, page="", **options):
        browser = request.getfixturevalue("chromium")
        shutil.copy(calls.SCRIPT, tenon.directory / "web")
        with serving(tenon.directory / "web") as address:
            browser.get(f"{address}/{page}")
            answer = browser.execute_async_script(
                """const [request, done] = arguments;
                import("/calls.mjs").then((calls) => calls.default(request))
                  .then(done, (error) => done(String(error)));""",
                {"module": "/model.mjs", "options": options, "calls": requests},
            )
            browser.get("about:blank")
        assert isinstance(answer, dict), answer
        return calls.Answer(**answer)

    return perform


@pytest.fixture
def run_on(tenon, in_chromium):
    """Compiles a ModelProto or a file once, and returns the outputs for each set of inputs."""

    def run(back_end, model, runs, *options):
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tenon.directory / "model.onnx")
            model = "model.onnx"
        target = TARGETS.get(back_end, back_end)
        kind = target.split()[0]
        if kind in contrib.NAMES:
            contrib.install(tenon, kind, runs=back_end not in TARGETS)
        if back_end in TARGETS:
            options = (*options, "--export", "web")
        if kind == "nvptx":
            options = (*options, "--dump-code", "code")
        tenon.ok("compile", model, "--target", target, "-o", "model.tenon", *options)
        if kind == "nvptx":
            retarget(tenon, tenon.directory / "code")
            tenon.environment |= stand_ins(tenon.binary, "sm_90")
        if back_end not in TARGETS:
            return [run_tenon(tenon, "model.tenon", inputs) for inputs in runs]
        requests = [calls.run(inputs) for inputs in runs]
        if back_end.startswith("chromium"):
            answer = in_chromium(requests)
        else:
            flags = [calls.RELAXED_SIMD] if "relaxed" in target else []
            answer = calls.in_node(tenon.directory / "web/model.mjs", requests, flags)
        return [answer.tensors(position) for position in range(len(runs))]

    yield run
    # pytest keeps the folders of its last runs, and some models are large.
    for artifact in tenon.directory.rglob("*.tenon"):
        artifact.unlink()
