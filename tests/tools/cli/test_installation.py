"""`targets`, `config` and `plugins list`, and installations that are moved or lack a part."""

import re
import shutil
import subprocess

import pytest

from support.cli import Tenon
from support.oracle import assert_outputs_match, run_tenon


def by_name(items):
    return {item["name"]: item for item in items}


@pytest.fixture
def copy(tenon_binary, tmp_path, tmp_path_factory):
    """The command, in a copy of its tree that a test may damage."""
    prefix = tmp_path_factory.mktemp("prefix")
    for folder in ("bin", "lib", "lib64", "etc", "share"):
        source = tenon_binary.parent.parent / folder
        if source.exists():
            shutil.copytree(source, prefix / folder)
    yield Tenon(prefix / "bin" / "tenon", tmp_path, tmp_path_factory.mktemp("home"))
    shutil.rmtree(prefix)


def delete_llvm_library(tenon, role):
    """Returns the package that would bring it back."""
    library = by_name(tenon.json("plugins", "list"))["llvm"]["libraries"][role]
    prefix = tenon.binary.parent.parent
    (path,) = prefix.glob(f"**/llvm/*_{role}.so")
    assert path.samefile(library["path"])
    path.unlink()
    return library["package"]


def test_targets(tenon):
    llvm = by_name(tenon.json("targets"))["llvm"]
    expected = {"plugin": "llvm", "can_compile": True, "can_run": True, "reason": ""}
    assert expected.items() <= llvm.items()
    assert re.search(r"^llvm +llvm +yes +yes", tenon.ok("targets").stdout, re.MULTILINE)


def test_config_shows_each_setting_and_its_origin(tenon, tmp_path):
    (tmp_path / "tenon.toml").write_text("[runtime]\nthreads = 3\n")
    (tmp_path / "other.toml").write_text("\n[runtime]\nthreads = 5\n")
    text = tenon.ok("config", env={"TENON_TARGET": "llvm"}).stdout
    assert re.search(r"runtime\.threads = 3 +# .*tenon\.toml:2:", text)
    assert re.search(r"targets = .*llvm.* +# TENON_TARGET", text)
    for arguments in (["config", "--config", "other.toml"], ["--config", "other.toml", "config"]):
        assert re.search(r"threads = 5 +# .*other\.toml:3:", tenon.ok(*arguments).stdout)


@pytest.mark.parametrize(
    "command", ["compile", "run", "bench", "verify", "inspect", "targets", "config", "plugins list"]
)
def test_every_command_reads_the_config_file(tenon, tmp_path, dense, command):
    (tmp_path / "bad.toml").write_text("[runtime]\nthraeds = 3\n")
    model = [] if command in ("targets", "config", "plugins list") else [dense.model]
    process = tenon(*command.split(), *model, "--config", "bad.toml")
    assert process.returncode == 1
    assert "bad.toml:2:" in process.stderr


def test_plugins_list_opens_no_plugin_library(tenon):
    def opened(*arguments):
        trace = tenon.ok(*arguments, env={"LD_DEBUG": "files"}).stderr
        return set(re.findall(r"file=(\S+)", trace))

    plugins = tenon.json("plugins", "list")
    libraries = {each["path"] for plugin in plugins for each in plugin["libraries"].values()}
    assert {"llvm", "onnx"} <= by_name(plugins).keys()
    assert opened("targets") & libraries, "the trace must show a plugin that is opened"
    assert not opened("plugins", "list") & libraries


def test_without_the_codegen_library(copy, tmp_path, dense):
    package = delete_llvm_library(copy, "codegen")
    assert_outputs_match(run_tenon(copy, dense.artifact, dense.inputs), dense.expected)

    process = copy("compile", dense.model, "--dim", "batch=2")
    assert process.returncode == 3
    assert "libtenon_llvm_codegen.so" in process.stderr
    assert package in process.stderr
    assert not (tmp_path / "dense.tenon").exists()

    llvm = by_name(copy.json("targets"))["llvm"]
    assert (llvm["can_compile"], llvm["can_run"]) == (False, True)
    for command in (["targets"], ["plugins", "list"]):
        assert package in copy.ok(*command).stdout


def test_without_the_runtime_library(copy, dense):
    package = delete_llvm_library(copy, "runtime")
    copy.ok("compile", dense.model, "--dim", "batch=2")
    copy.ok("inspect", "dense.tenon")
    process = copy("run", "dense.tenon", "-i", dense.inputs_file)
    assert process.returncode == 3
    assert package in process.stderr


def test_an_installation_works_after_it_is_moved(tenon_binary, tmp_path, dense):
    build = tenon_binary.parent.parent
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "first"], check=True)
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    (tmp_path / "link").symlink_to(prefix / "bin" / "tenon")
    installed = Tenon(tmp_path / "link", tmp_path, tmp_path)

    trace = installed.ok("compile", dense.model, "--dim", "batch=2", env={"LD_DEBUG": "libs"})
    assert f"{build}/" not in trace.stderr
    assert f"{build}/" not in installed.ok("config").stdout
    for plugin in installed.json("plugins", "list"):
        assert plugin["folder"].startswith(str(prefix))
    assert_outputs_match(run_tenon(installed, "dense.tenon", dense.inputs), dense.expected)
