"""Valid inputs for each fuzzer to start from. Each function yields their bytes."""

import io
import json

import numpy as np
import onnx

from support.control_cases import CONTROL_CASES
from support.gguf_models import RandomModel
from support.onnx_models import make_model
from support.oracle import run_tenon
from support.pt2_models import PROGRAMS
from support.remote import recorded
from system.differential import arithmetic, images, movement, sequences  # noqa: F401 (they register)
from system.differential.draw import GENERATORS, Draw
from system.random_graphs.steps import grow

LARGEST_SEED_BYTES = 12_000


def _compile_samples(tenon, target, *options):
    """Yields after each compile of model.tenon."""
    samples = [(graph.model(), graph.dim_options()) for graph in map(grow, range(12))]
    for case in CONTROL_CASES.values():
        samples.append((case.model(), case.options))
    for model, dims in samples:
        onnx.save(model, tenon.directory / "model.onnx")
        tenon.ok("compile", "model.onnx", "--target", target, *dims, *options)
        yield


def artifact(tenon):
    for _ in _compile_samples(tenon, "opencl"):
        yield (tenon.directory / "model.tenon").read_bytes()


def bytecode(tenon):
    plugins = tenon.binary.parent.parent / "tests/system/fuzz/plugins"
    tenon.environment["TENON_PLUGIN_PATH"] = str(plugins)
    for _ in _compile_samples(tenon, "vm"):
        yield (tenon.directory / "model.tenon").read_bytes()


def gguf_files(tenon):
    for number, kind in enumerate(["Q4_0", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL", "MXFP4"]):
        model = RandomModel(
            (kind,), width=32, heads=2, groups=1, hidden=32, tied=True, window=number
        )
        table, stored_as = model.tensors["token_embd.weight"]
        model.tensors["token_embd.weight"] = table[:5], stored_as
        model.keys = {
            key: value[:3] if isinstance(value, list) else value
            for key, value in model.keys.items()
        }
        model.keys |= {"llama.rope.scaling.type": "yarn", "llama.rope.scaling.factor": number / 2}
        yield model.write(tenon.directory / "model.gguf").read_bytes()


def ir_text(tenon):
    for target in ("llvm", "opencl"):
        for _ in _compile_samples(tenon, target, "--dump-ir", "ir"):
            for path in (tenon.directory / "ir").iterdir():
                yield path.read_bytes()
                path.unlink()


def npy(_):
    for dtype in ("?", "i1", "<u2", ">i4", "<f2", ">f8"):
        for shape in ((), (0,), (3,), (2, 1, 3)):
            for order, version in (("C", (1, 0)), ("F", (2, 0)), ("F", (3, 0))):
                file = io.BytesIO()
                np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
                yield file.getvalue()


def onnx_models(_):
    for case in CONTROL_CASES.values():
        yield case.model().SerializeToString()
    for operator, generate in GENERATORS.items():
        for opset in (11, 24):
            if (
                not onnx.defs.has(operator, opset)
                or onnx.defs.get_schema(operator, opset).deprecated
            ):
                continue
            node, operands = generate(Draw(operator, opset, 0))
            inputs = dict(list(operands.items())[:1])
            constants = dict(list(operands.items())[1:])
            shapes = {
                name: ["open_dim", *array.shape[1:]]
                for name, array in inputs.items()
                if array.ndim > 1 and opset == 24
            }
            model = make_model([node], inputs, constants=constants, shapes=shapes, opset=opset)
            yield model.SerializeToString()


def protocol(tenon):
    """What each side sends for a few commands, without the server's first line."""
    for size in (1, 7, 40):
        inputs = {"x": np.ones((size, 2), np.float32)}
        model = make_model([onnx.helper.make_node("Neg", ["x"], ["y"])], inputs)
        run_tenon(tenon, model, inputs, *recorded(tenon))
        yield (tenon.directory / "up").read_bytes()
        yield (tenon.directory / "down").read_bytes().split(b"\n", 2)[2]


def pt2_programs(_):
    for make in PROGRAMS.values():
        yield json.dumps(make().program(), separators=(",", ":")).encode()


def targets(_):
    for text in (
        "llvm -mcpu=znver3 -mattr=+avx2,+fma -check-bounds=true",
        "compute-library, llvm -mtriple=aarch64-linux-gnu",
        "cuda -arch='sm_90' -device=1 -name=second,vulkan",
        'nvidia/h100, {"kind": "llvm", "mattr": ["+avx"], "link": ["a b.o", "c\\"d"]}',
        '["opencl", {"kind": "c", "name": "plain", "host": "x86_64-linux-gnu"}]',
        '{"cuda": "cuda", "cpu": "x86-64/v3"}',
    ):
        yield text.encode()


BY_FUZZER = {
    "artifact": artifact,
    "bytecode": bytecode,
    "gguf": gguf_files,
    "ir_text": ir_text,
    "npy": npy,
    "onnx": onnx_models,
    "protocol": protocol,
    "pt2": pt2_programs,
    "targets": targets,
}
