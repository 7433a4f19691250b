"""What `cmake --install` gives to those who build applications and plugins."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.commands import build_project, run
from support.scaling import save_scaling_model

ROOT = Path(__file__).resolve().parents[3]
APPLICATION = Path(__file__).parent / "application"


def test_installed_headers_and_plugins_include_only_installed_headers(prefix):
    headers = sorted((prefix / "include").rglob("*.h"))
    plugins = [path for path in (ROOT / "plugins").rglob("*") if path.suffix in (".h", ".cc")]
    absent = {
        include
        for path in headers + plugins
        for include in re.findall(r'#include ["<](tenon/[^">]+)', path.read_text())
        if prefix / "include" / include not in headers
    }
    assert headers
    assert not absent, "packaging/sdk/headers.txt lacks these"


def test_the_installed_sources_include_only_installed_headers(prefix):
    sources = [*prefix.glob("src/**/*.cc"), *prefix.glob("src/**/*.h")]
    text = "".join(path.read_text() for path in sources)
    absent = {
        name
        for name in re.findall(r'#include "(tenon/[^"]+)', text)
        if not any((prefix / folder / name).exists() for folder in ("include", "src"))
    }
    assert sources
    assert not absent, "packaging/sdk/headers.txt lacks these"


def test_no_installed_text_names_the_build_or_the_sources(prefix, tenon_binary):
    texts = [path for path in prefix.rglob("*") if path.suffix in (".cmake", ".pc", ".toml")]
    assert {".cmake", ".pc", ".toml"} == {path.suffix for path in texts}
    for path in texts:
        for folder in (ROOT, tenon_binary.parents[1], "/staged"):
            assert not re.search(rf'[\s"=;]{re.escape(str(folder))}/', path.read_text()), path


@pytest.mark.unsanitized("instrumented code is larger")
def test_the_stripped_runtime_and_cpu_loader_are_under_a_megabyte(prefix, tmp_path):
    libraries = [
        *prefix.glob("**/libtenon_runtime.so"),
        *prefix.glob("**/libtenon_llvm_runtime.so"),
    ]
    for library in libraries:
        run("strip", "--strip-unneeded", "-o", tmp_path / library.name, library)
    assert len(libraries) == 2
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1_000_000


@pytest.mark.unsanitized("the program would need the sanitizer too")
def test_a_c_program_builds_with_pkg_config(prefix, tenon, tmp_path):
    (pc_file,) = prefix.glob("**/tenon-runtime.pc")
    environment = tenon.environment | {"PKG_CONFIG_PATH": str(pc_file.parent)}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "tenon-runtime", env=environment))
    program = tmp_path / "application"
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run("cc", *strict, APPLICATION / "main.c", "-o", program, *flags)

    save_scaling_model(tmp_path / "scaling.onnx", [2, 3, 4, 5])
    tenon.ok("compile", "scaling.onnx", "--dim", "n=4")
    environment["LD_LIBRARY_PATH"] = str(pc_file.parents[1])
    assert run(program, tmp_path / "scaling.tenon", env=environment) == "2 6 12 20\n"


@pytest.mark.unsanitized("the program would need the sanitizer too")
def test_a_model_is_compiled_again_only_when_what_it_needs_changes(own_prefix, tmp_path):
    source = shutil.copytree(APPLICATION, tmp_path / "source")
    build = tmp_path / "build"
    artifact = build / "models" / "scaling.tenon"
    save_scaling_model(source / "the model.onnx", [2, 3, 4, 5])
    (source / "settings.toml").write_text("passes.opt-level = 1\n")
    (source / "tuning.toml").write_text("tenon-tuning = 1\n")
    build_project(source, build, own_prefix)
    assert run(build / "application", artifact) == "2 6 12 20\n"

    def would_compile_after_touching(path):
        before = path.stat().st_mtime_ns
        os.utime(path, ns=(0, artifact.stat().st_mtime_ns + 10**9))
        plan = run("ninja", "-C", build, "-n", "scaling")
        os.utime(path, ns=(0, before))
        return "Compiling the model" in plan

    (plugins,) = own_prefix.glob("**/tenon/plugins")
    needed = [source / name for name in ("the model.onnx", "weights.bin", "settings.toml")]
    needed += [source / "tuning.toml"]
    needed += [plugins / "llvm/plugin.toml", plugins / "llvm/libtenon_llvm_codegen.so"]
    needed += [plugins / "onnx/libtenon_onnx_import.so", own_prefix / "bin/tenon"]
    others = [source / "main.c", plugins / "llvm/libtenon_llvm_runtime.so"]
    others += [plugins / "cuda/plugin.toml"]
    assert list(filter(would_compile_after_touching, needed + others)) == needed

    np.array([1, 0, -1, 10], np.float32).tofile(source / "weights.bin")
    run("cmake", "--build", build)
    assert run(build / "application", artifact) == "1 0 -3 40\n"
    run("cmake", "--install", build, "--prefix", tmp_path / "product")
    assert (tmp_path / "product/share/scaling.tenon").read_bytes() == artifact.read_bytes()


def test_a_c_plugin_installs_into_the_tenon_that_it_was_built_against(installed, own_prefix):
    source = shutil.copytree(ROOT / "tests/core/runtime/fake", installed.directory / "source")
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(fake LANGUAGES C)\n"
        "find_package(Tenon REQUIRED)\n"
        "tenon_add_plugin(fake LIBRARIES runtime)\n"
        "target_sources(tenon_fake_runtime PRIVATE fake.c)\n"
    )
    (source / "presets/acme").mkdir(parents=True)
    (source / "presets/acme/large.toml").write_text('kind = "fake-gpu"\narch = "large"\n')
    build = installed.directory / "build"
    build_project(source, build, own_prefix)

    def devices(**variables):
        return {target["device"] for target in installed.json("targets", env=variables)}

    shutil.rmtree(plugins := next(own_prefix.glob("**/tenon/plugins")))
    assert devices() == set()
    assert "Fake 0" in devices(TENON_PLUGIN_PATH=build / "plugins")
    run("cmake", "--install", build)
    assert "Fake 0" in devices()
    assert (plugins / "fake/presets/acme/large.toml").exists()


def test_clang_links_fmt_beside_the_standard_library_of_gcc(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(formatting LANGUAGES CXX)\n"
        "find_package(Tenon REQUIRED)\n"
        "add_executable(main main.cc)\n"
        "target_link_libraries(main PRIVATE Tenon::abi)\n"
    )
    (tmp_path / "main.cc").write_text(
        "#include <fmt/format.h>\n"
        "int main(int count, char**) {\n"
        "  std::string text;\n"
        '  fmt::format_to(std::back_inserter(text), "{:03}", count);\n'
        "  std::puts(text.c_str());\n"
        "}\n"
    )
    build_project(tmp_path, tmp_path / "build", prefix, "-DCMAKE_CXX_COMPILER=clang++-19")
    assert run(tmp_path / "build" / "main") == "001\n"
