"""The ES module that `--export` writes for the web: its API, its errors, and its variants."""

import subprocess

import numpy as np
import onnx
import pytest

from bench.web import calls
from support import caches, contrib
from support.checksums import checksum
from support.control_cases import parse_graph
from support.gguf_models import RandomModel, assert_close, random_tokens
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

WASM = "llvm -mtriple=wasm32"
LOOKUP = parse_graph(
    "g (float[n, 3] x, int64[2] at) => (float[2, 3] y) { y = Gather<axis = 0>(x, at) }"
)
LOOKUP_INPUTS = {"x": random_tensor(4, 3), "at": np.array([3, 0])}


@pytest.fixture
def export(tenon):
    """Gives the path of the module. The variants are lists of targets."""

    def write(model, *variants, options=()):
        contrib.install(tenon, "webgpu", runs=False)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tenon.directory / "model.onnx")
            model = "model.onnx"
        lists = ", ".join(f'["{each}"]' for each in variants or [WASM])
        (tenon.directory / "tenon.toml").write_text(f"variants = [{lists}]\n")
        tenon.ok("compile", model, "--export", "web", *options)
        return tenon.directory / "web" / "model.mjs"

    return write


def evaluate(module, body):
    """Runs statements that may use `load`, and gives what they print."""
    script = f"import {{ load }} from {module.as_uri()!r}; {body}"
    command = ["node", "--input-type=module", "--eval", script]
    return subprocess.check_output(command, text=True, timeout=60).strip()


def test_one_export_takes_webgpu_where_there_is_one(tenon, export, in_chromium):
    module = export(LOOKUP, "webgpu", WASM)
    expected = run_onnxruntime(LOOKUP, LOOKUP_INPUTS)
    in_node = calls.in_node(module, [calls.run(LOOKUP_INPUTS)])
    assert in_node.targets == ["llvm"]
    assert "WebGPU is absent" in in_node.skipped[0]["reason"]
    assert_outputs_match(in_node.tensors(), expected)

    bad = LOOKUP_INPUTS | {"at": np.array([4, 0])}
    in_a_page = in_chromium([calls.run(bad), calls.run(LOOKUP_INPUTS)])
    assert (in_a_page.targets, in_a_page.skipped) == (["webgpu"], [])
    assert "an index is out of range" in in_a_page.results[0]["error"]
    assert_outputs_match(in_a_page.tensors(1), expected)

    contrib.install(tenon, "webgpu")
    assert_outputs_match(run_tenon(tenon, "web/model.tenon", LOOKUP_INPUTS), expected)


def test_webassembly_computes_what_webgpu_cannot(export, in_chromium):
    model = parse_graph("""g (float[5] x) => (float[5] y) {
        a = Relu(x)  b = Cast<to = 11>(a)  c = Erf(b)  d = Cast<to = 1>(c)  y = Neg(d)
    }""")
    export(model, f"webgpu, {WASM}")
    x = np.float32([-1, 0.1, 0.5, 2, 7])
    answer = in_chromium([calls.run({"x": x})])
    assert answer.targets == ["webgpu", "llvm"]
    expected = -np.float32([0, 0.1124629, 0.5204999, 0.9953223, 1])
    assert_outputs_match(answer.tensors(), {"y": expected}, tolerance=1e-6)


@pytest.mark.parametrize(("page", "threads"), [("", 3), ("?plain", 1)])
def test_a_page_has_threads_if_it_is_isolated(export, in_chromium, page, threads):
    inputs = {"x": random_tensor(300, 200)}
    constants = {"w": random_tensor(200, 300, seed=1)}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], inputs, constants=constants)
    export(model)
    answer = in_chromium([calls.run(inputs, repeat=20)], page, threads=3)
    assert answer.threads == threads
    assert_outputs_match(answer.tensors(), run_onnxruntime(model, inputs))


def test_bad_inputs_are_named_and_spoil_no_later_run(export):
    x, at = LOOKUP_INPUTS.values()
    refusals = {
        "the input 'at' is missing; give it as {data: BigInt64Array, shape: [2]}": {"x": x},
        "the model has no input 'z'; its inputs are 'x', 'at'": {"x": x, "at": at, "z": x},
        "the input 'at' holds int64": {"x": x, "at": at.astype(np.int32)},
        "has shape [3, 4], but the model wants [n, 3]; resize it to [3, 3]": {"x": x.T, "at": at},
        "has shape [12], but the model wants [n, 3]; reshape it": {"x": x.ravel(), "at": at},
        "an index is out of range": {"x": x, "at": at + 1},
        "the dim 'n' is 9, outside its range 1..8": {"x": random_tensor(9, 3), "at": at},
    }
    runs = [*map(calls.run, refusals.values()), calls.run(LOOKUP_INPUTS)]
    answer = calls.in_node(export(LOOKUP, options=["--dim", "n=1..8"]), runs)
    for message, result in zip(refusals, answer.results, strict=False):
        assert message in result["error"]
    assert_outputs_match(answer.tensors(-1), run_onnxruntime(LOOKUP, LOOKUP_INPUTS))


def test_runs_take_turns_and_copy_their_inputs_at_once(export):
    module = export(parse_graph("g (float[1] x) => (float[1] y) { y = Neg(x) }"))
    # Without `dispose`, so the workers must not keep Node running.
    printed = evaluate(
        module,
        """const model = await load({ threads: 2 });
        const x = { data: new Float32Array(1), shape: [1] };
        const runs = [1, 2, 3].map((value) => ((x.data[0] = value), model.run({ x })));
        console.log((await Promise.all(runs)).map(({ y }) => y.data[0]).join());""",
    )
    assert printed == "-1,-2,-3"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("{ thread: 2 }", "there is no option 'thread'"),
        ("{ variant: 1 }", "'variant' must be from 0 to 0"),
        ("{ source: new TextEncoder().encode('<html>'.repeat(20)) }", "no Tenon artifact"),
        ("{ source: whole.subarray(0, 200) }", "has 200 bytes of"),
    ],
)
def test_loading_says_what_is_wrong(export, options, message):
    module = export(LOOKUP)
    read = f"(await import('node:fs')).readFileSync({str(module.with_suffix('.tenon'))!r})"
    body = f"const whole = {read}; await load({options}).catch((e) => console.log(e.message));"
    assert message in evaluate(module, body)


@pytest.mark.parametrize("part", ["header", "code", "weights", "metadata"])
def test_a_changed_bit_is_refused(export, part):
    weights = random_tensor(64)
    module = export(
        make_model([node("Add", ["x", "w"], ["y"])], {"x": weights}, constants={"w": weights})
    )
    artifact = module.with_suffix(".tenon")
    file = bytearray(artifact.read_bytes())
    marks = {"header": b"TENON", "code": b"\0asm", "weights": weights.tobytes()}
    file[file.index(marks[part]) + 24 if part in marks else -24] ^= 1
    artifact.write_bytes(file)
    assert "is damaged" in evaluate(module, "await load().catch((e) => console.log(e.message));")


def test_the_checksum_is_that_of_xxhash_at_every_length(export):
    module = export(LOOKUP)
    data = np.random.default_rng(0).bytes(2200) + b"\xff" * 3000
    (module.parent / "data").write_bytes(data)
    script = module.with_name("tenon-checksum.mjs").as_uri()
    printed = evaluate(
        module,
        f"""const {{ checksum }} = await import({script!r});
        const data = (await import("node:fs")).readFileSync({str(module.parent / "data")!r});
        for (let end = 1; end <= data.length; ++end) {{
          console.log(String(checksum(data.subarray(1, end))));
        }}""",
    )
    sums = [int(line).to_bytes(8, "little") for line in printed.split()]
    assert sums == [checksum(data[1:end]) for end in range(1, len(data) + 1)]


@pytest.mark.parametrize("target", [WASM, "webgpu"])
def test_a_cache_grows_and_is_rewound(export, in_chromium, target):
    state = [f"--state={past}={present}" for past, present in caches.STATE.items()]
    dims = ["--dim=batch=1..2", "--dim=seq=1..4", "--dim=past=0..8"]
    export(caches.attending(), target, options=[*state, *dims])
    first, dropped, last = (caches.tokens(count, seed=count) for count in (3, 2, 1))
    steps = [calls.run({"x": x}) for x in (first, dropped, last)]
    answer = in_chromium([*steps[:2], {"method": "rewind", "argument": 3}, steps[2]])
    empty = dict.fromkeys(["past.key", "past.value"], first[:, :, :0])
    before = run_onnxruntime(caches.attending(), {"x": first, **empty})
    past = {name: before[name.replace("past", "present")] for name in empty}
    expected = run_onnxruntime(caches.attending(), {"x": last, **past})["y"]
    assert_outputs_match(answer.tensors(3), {"y": expected})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_imported_math_functions_agree_with_libms(tenon, export, dtype):
    special = [0, -0.0, 1, -1, 0.5, -2.5, 1e-30, 3.3, 5.9, 700, 1e22, np.inf, -np.inf, np.nan]
    x, y = (each.ravel() for each in np.meshgrid(*[np.array(special, dtype)] * 2))
    constants = {"two": np.array(2, dtype), "ten": np.array(10, dtype)}
    nodes = [node(op, ["x"], [op]) for op in ("Exp", "Log", "Tanh", "Erf", "Sin", "Cos")]
    nodes += [node("Pow", [base, "y"], [f"{base}^y"]) for base in ("x", *constants)]
    nodes.append(node("Mod", ["x", "y"], ["Mod"], fmod=1))
    inputs = {"x": x, "y": y}
    model = make_model(nodes, inputs, [each.output[0] for each in nodes], constants=constants)
    actual = calls.in_node(export(model), [calls.run(inputs)]).tensors()
    for name, expected in run_tenon(tenon, model, inputs, "--target", "llvm").items():
        np.testing.assert_allclose(actual[name], expected, 16 * np.finfo(dtype).eps, err_msg=name)


def test_random_numbers_are_those_of_the_native_runtime(tenon, export):
    model = parse_graph("g (float[9] x) => (float[9] y) { y = RandomUniformLike(x) }")
    inputs = {"x": random_tensor(9)}
    answer = calls.in_node(export(model), [calls.run(inputs)] * 2, seed=7)
    native = run_tenon(tenon, model, inputs, "--target", "llvm", "--seed", 7)
    assert_outputs_match(answer.tensors(0), native, tolerance=0)
    assert not np.array_equal(answer.tensors(1)["y"], native["y"])


@pytest.mark.slow
@pytest.mark.parametrize("target", [WASM, "webgpu"])
def test_a_4_bit_language_model_decodes(tenon, export, in_chromium, target):
    model = RandomModel(("Q4_0", "Q8_0", "F16"))
    export(model.write(tenon.directory / "model.gguf"), target)
    tokens = np.asarray(random_tokens(12))
    parts = tokens[:11], tokens[11:]
    answer = in_chromium([calls.run({"tokens": part, "rows": np.array([-1])}) for part in parts])
    logits = answer.tensors(1)["logits"]
    assert_close(logits.ravel(), model.logits(tokens)[-1], 1e-3)


def test_names_stay_text_and_the_types_check(tenon, export):
    name = '*/ "\\`${x}\u2028__proto__'
    inputs = {name: random_tensor(2), "__proto__": np.array([1, 2])}
    nodes = [node("Neg", [name], ["constructor"]), node("Abs", ["__proto__"], ["y"])]
    folder = export(
        make_model(nodes, inputs, ["constructor", "y"]), options=["-o", "a b#1%.tenon"]
    ).parent
    answer = calls.in_node(folder / "a b#1%.mjs", [calls.run(inputs)])
    assert_outputs_match(answer.tensors(), {"constructor": -inputs[name], "y": inputs["__proto__"]})

    export(LOOKUP)
    use = """import { load } from "./model.mjs";
    const x = { data: new Float32Array(3), shape: [1, 3] };
    const { y } = await (await load()).run({ x, at: { data: new %s(2), shape: [2] } });
    const values: Float32Array = y.data;"""
    (folder / "right.mts").write_text(use % "BigInt64Array")
    (folder / "wrong.mts").write_text(use % "Int32Array")
    options = ["--noEmit", "--strict", "--target", "es2022", "--module", "node16"]
    files = ["right.mts", "wrong.mts", "a b#1%.d.mts"]
    process = subprocess.run(
        ["tsc", *options, *files], cwd=folder, capture_output=True, text=True, check=False
    )
    (error,) = [line for line in process.stdout.splitlines() if " error " in line]
    assert error.startswith("wrong.mts(3")


def test_the_artifact_may_be_the_exports_own(tenon, export):
    (tenon.directory / "web").mkdir()
    module = export(LOOKUP, options=["-o", "./web/model.tenon"])
    assert calls.in_node(module, []).targets == ["llvm"]


@pytest.mark.parametrize(
    ("target", "reason"),
    [("llvm", "it needs -mtriple=wasm32"), ("webgpu, opencl", "opencl is not one")],
)
def test_a_target_for_native_hosts_is_refused(export, target, reason):
    with pytest.raises(AssertionError, match=reason):
        export(LOOKUP, target)
