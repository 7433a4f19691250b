"""Packs a build and the operator suite into one archive. Needs tests/ on PYTHONPATH."""

import argparse
import itertools
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import onnx

from bench.__main__ import DEFAULT_BINARY
from bench.gpu.bundle import Bundle, Manifest
from bench.gpu.workloads import CHAIN_LAYERS, PRODUCTS, Product
from bench.tensors import Tensors, save_tensors
from support.onnx_models import make_model, node
from support.operator_cases import (
    CASES,
    COPIES_AFTER_A_PRODUCT,
    OWN_RULE_CASES,
    TEMPLATE_CASES,
    UNOPTIMISED_CASES,
    Case,
)
from support.oracle import run_onnxruntime

SOURCES = Path(__file__).resolve().parents[2]
NAME = "tenon-gpu"
PLUGINS = ("onnx", "gguf", "cuda", "cublas", "opencl", "vulkan")

# A copy of these would need a newer glibc than Tenon does, and be too old for a vendor's library.
# Plugins open these. A container that is given a driver often lacks them.
LOADERS = ("libOpenCL.so.1", "libvulkan.so.1")
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+)\.so")


def copy_product(build: Path, other_plugins: list[Path], bundle: Bundle) -> None:
    """Copies from a build tree, which has the shape of an installation."""
    for plugin in PLUGINS:
        folders = list(build.glob(f"lib*/tenon/plugins/{plugin}"))
        if not folders or not any(folders[0].glob("*.so")):
            sys.exit(f"{build} lacks the {plugin} plugin: run `make build`")
        shutil.copytree(folders[0], bundle.root / folders[0].relative_to(build))
    libraries = bundle.root / folders[0].relative_to(build).parts[0]
    shutil.copytree(build / "share" / "tenon", bundle.root / "share" / "tenon")
    bundle.tenon.parent.mkdir()
    shutil.copy(build / "bin" / "tenon", bundle.tenon)

    copies = [bundle.tenon, *libraries.rglob("*.so")]
    originals = [build / path.relative_to(bundle.root) for path in copies]
    for folder in other_plugins:
        if not (folder / "plugin.toml").exists():
            sys.exit(f"{folder} has no plugin.toml: name the folder of a plugin that is built")
        copy = shutil.copytree(folder, libraries / "tenon" / "plugins" / folder.resolve().name)
        copies += copy.glob("*.so")
        originals += folder.glob("*.so")
    needed = needed_libraries(originals)
    for name in LOADERS:
        needed[name] = subprocess.check_output(
            ["cc", f"-print-file-name={name}"], text=True
        ).strip()
    copies += [Path(shutil.copy(path, libraries / name)) for name, path in needed.items()]
    # With LD_LIBRARY_PATH instead, Python and compute-sanitizer would load these libraries too.
    for path in copies:
        run_path = f"$ORIGIN/{os.path.relpath(libraries, path.parent)}"
        subprocess.run(["patchelf", "--set-rpath", run_path, path], check=True)


def needed_libraries(binaries: list[Path]) -> dict[str, str]:
    """Returns the paths by soname, of those that the other machine may lack."""
    listing = subprocess.run(["ldd", *binaries], stdout=subprocess.PIPE, text=True, check=True)
    found = re.findall(r"^\t(\S+) => (.+) \(0x\w+\)$", listing.stdout, re.MULTILINE)
    return {name: path for name, path in found if not SYSTEM_LIBRARY.match(name)}


def copy_scripts(bundle: Bundle) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(SOURCES / "bench", bundle.root / "bench", ignore=ignore)
    (bundle.root / "bench" / "gpu" / "run").rename(bundle.root / "run")
    shutil.copy(SOURCES / "LICENSE", bundle.root)


def write_cases(bundle: Bundle) -> None:
    compile_options = {}
    products = []

    def write(name: str, case: Case, *options: str, expected: Tensors | None = None) -> None:
        model, inputs, dims = case.build()
        compile_options[name] = [*dims, *options]
        if any(each.op_type in ("MatMul", "Gemm") for each in case.nodes):
            products.append(name)
        model_path, inputs_path, expected_path = bundle.case_files(name)
        model_path.parent.mkdir(parents=True)
        onnx.save(model, model_path)
        save_tensors(inputs_path, inputs)
        save_tensors(expected_path, expected or run_onnxruntime(model, inputs))

    for name, case in CASES.items():
        write(name, case)
    for name in UNOPTIMISED_CASES:
        write(f"{name}-O0", CASES[name], "-O0")
    for name, (case, expected) in OWN_RULE_CASES.items():
        write(name, case, expected=expected)
    write("copies-after-a-product", COPIES_AFTER_A_PRODUCT)
    sample = ["copies-after-a-product", *sorted(TEMPLATE_CASES)]
    bundle.write_manifest(
        Manifest(datetime.now(UTC).isoformat(), compile_options, sample, products)
    )


def product_nodes(product: Product) -> list[onnx.NodeProto]:
    if product.kind == "attention":
        return [node("Attention", list("qkv"), ["y"], is_causal=int(product.causal))]
    if product.kind != "chain":
        return [node("Gemm", ["a", "b"], ["y"], transB=int(product.transposed))]
    names = ["a", *(f"layer{i}" for i in range(1, CHAIN_LAYERS)), "y"]
    nodes = []
    for source, result in itertools.pairwise(names):
        nodes.append(node("MatMul", [source, "b"], [f"{result}.sum"]))
        nodes.append(node("Tanh", [f"{result}.sum"], [result]))
    return nodes


def write_product(bundle: Bundle, name: str, product: Product) -> None:
    """Every size is left open."""
    inputs = {port: np.zeros(shape, product.dtype) for port, shape in product.shapes(1).items()}
    shapes = {port: [None] * array.ndim for port, array in inputs.items()}
    path = bundle.product_model(name)
    path.parent.mkdir(exist_ok=True)
    onnx.save(make_model(product_nodes(product), inputs, shapes=shapes, opset=23), path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu.pack", description=__doc__)
    parser.add_argument("--build", type=Path, default=DEFAULT_BINARY.parents[1])
    parser.add_argument("--output", type=Path, help=f"default: {NAME}.tar.gz in the build")
    parser.add_argument(
        "--plugins", type=Path, nargs="+", default=[], metavar="FOLDER", help="to pack as well"
    )
    arguments = parser.parse_args()
    output = arguments.output or arguments.build / f"{NAME}.tar.gz"

    with tempfile.TemporaryDirectory() as scratch:
        bundle = Bundle(Path(scratch) / NAME)
        copy_product(arguments.build, arguments.plugins, bundle)
        copy_scripts(bundle)
        write_cases(bundle)
        for name, product in PRODUCTS.items():
            if not product.is_language_model:
                write_product(bundle, name, product)
        with tarfile.open(output, "w:gz", compresslevel=6) as archive:
            archive.add(bundle.root, NAME)
    print(f"{output}: {output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
