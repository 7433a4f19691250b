"""Which plugins are found and opened, and what a faulty one disables."""

import os
import pwd
import re
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from bench.plugin_listing import install_plugins
from support.cli import Tenon
from support.oracle import assert_outputs_match, run_tenon


def listing_by_folder(tenon):
    """Returns each plugin's paragraph of `plugins list`."""
    paragraphs = tenon.ok("plugins", "list").stdout.split("\n\n")
    return {Path(re.search(r"folder +(.+)", each)[1]).name: each for each in paragraphs}


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_each_fault_disables_only_what_has_it_and_is_listed(tenon, tmp_path, dense):
    plugins = tmp_path / "plugins"
    install_plugins(plugins, 6)
    tenon.environment["TENON_PLUGIN_PATH"] = str(plugins)
    replace_in(plugins / "extra1/plugin.toml", "[hooks]", "[hooks")
    (plugins / "extra2/libtenon_extra2_codegen.so").unlink()
    replace_in(plugins / "extra3/plugin.toml", 'abi = "1.1"', 'abi = "1.99"')
    replace_in(plugins / "extra4/plugin.toml", "ir = 2", "ir = 99")
    replace_in(plugins / "extra5/plugin.toml", "runtime.load.extra5", "runtime.load.extra0")

    listing = listing_by_folder(tenon)
    expected = {
        "extra0": None,
        "extra1": r"unavailable +\S+extra1/plugin.toml:\d+:\d+: ",
        "extra2": r"missing +\S+libtenon_extra2_codegen.so; install tenon-plugin-extra2",
        "extra3": r"unavailable +it was built for ABI 1.99, but this Tenon has ABI 1.\d+; upgrade",
        "extra4": r"unavailable +it reads IR version 99, but this Tenon writes version \d+",
        "extra5": r"unavailable +runtime.load.extra0: the plugin 'extra0' in \S+ has this hook",
    }
    for name, reason in expected.items():
        faults = re.findall(r"^  (?:unavailable|missing) .*", listing[name], re.MULTILINE)
        assert len(faults) == (reason is not None), listing[name]
        assert reason is None or re.search(reason, faults[0])

    working = {
        plugin["name"]: sorted(name for name, hook in plugin["hooks"].items() if hook["available"])
        for plugin in tenon.json("plugins", "list")
    }
    assert [len(working[name]) for name in expected] == [8, 0, 3, 0, 0, 7]
    assert working["extra2"] == [f"runtime.{hook}.extra2" for hook in ("device", "load", "native")]
    assert_outputs_match(run_tenon(tenon, dense.model, dense.inputs), dense.expected)


def test_targets_reports_a_library_that_does_not_load(tenon, tmp_path):
    install_plugins(tmp_path / "plugins", 1)
    targets = tenon.json("targets", env={"TENON_PLUGIN_PATH": tmp_path / "plugins"})
    extra, llvm = (next(t for t in targets if t["name"] == name) for name in ("extra0", "llvm"))
    assert (extra["can_compile"], extra["can_run"], llvm["can_run"]) == (False, False, True)
    for role in ("codegen", "runtime"):
        assert re.search(rf"cannot load \S+extra0_{role}\.so: .*file too short", extra["reason"])


def test_with_200_plugins_a_compile_opens_only_the_libraries_that_it_uses(tenon, tmp_path, dense):
    install_plugins(tmp_path / "plugins", 200)
    tenon.environment["TENON_PLUGIN_PATH"] = str(tmp_path / "plugins")
    assert sum(name.startswith("extra") for name in listing_by_folder(tenon)) == 200
    trace = tenon.ok("compile", dense.model, "--dim", "batch=2", env={"LD_DEBUG": "files"}).stderr
    opened = set(re.findall(r"file=\S*/(libtenon_\S+)", trace))
    assert opened == {"libtenon_onnx_import.so", "libtenon_llvm_codegen.so"}


def test_nothing_is_looked_for_in_the_working_directory(tenon, tmp_path, dense):
    for folder in (".", "plugins", "tenon/plugins", "lib/tenon/plugins"):
        install_plugins(tmp_path / folder, 1)
    (tmp_path / "tenon.toml").write_text('plugins.path = ["plugins"]\n')
    tenon.environment |= {"TENON_PLUGIN_PATH": ":.:plugins", "XDG_DATA_HOME": "."}
    tenon.environment.pop("LD_LIBRARY_PATH", None)
    assert "extra0" not in listing_by_folder(tenon)

    # Nor are the libraries that a plugin needs.
    trace = tenon.ok("run", dense.model, "-i", dense.inputs_file, env={"LD_DEBUG": "libs"}).stderr
    tried = re.findall(r"trying file=(\S+)", trace)
    assert any("libLLVM" in path for path in tried)
    assert [path for path in tried if not path.startswith("/")] == []


@pytest.fixture
def public_folder():
    """A folder that another user can read, and on which the set-uid bit counts."""
    if os.geteuid() != 0:
        pytest.skip("only root can give a file to another user")
    with tempfile.TemporaryDirectory() as folder:
        if os.statvfs(folder).f_flag & os.ST_NOSUID:
            pytest.skip("the temporary folder is mounted nosuid")
        if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
            pytest.skip("this process may not start a set-uid program")
        Path(folder).chmod(0o755)
        yield Path(folder)


def copy_command(tenon_binary, folder):
    """Returns a copy with no plugins, and the folder of the original's."""
    (library,) = tenon_binary.parents[1].glob("lib*/**/libtenon_runtime.so.1")
    (folder / "lib").mkdir()
    shutil.copy(library, folder / "lib")
    binary = Path(shutil.copy(tenon_binary, folder))
    # The dynamic loader ignores $ORIGIN in a set-uid program.
    paths = subprocess.check_output(["patchelf", "--print-rpath", binary], text=True).strip()
    absolute = [path for path in paths.split(":") if path.startswith("/")]
    # Those of a conda environment, which the other user may be unable to read.
    for word in subprocess.check_output(["ldd", tenon_binary], text=True).split():
        if word.startswith(tuple(absolute)):
            shutil.copy(word, folder / "lib")
    for file in [binary, *(folder / "lib").iterdir()]:
        subprocess.run(["patchelf", "--set-rpath", folder / "lib", file], check=True)
    return binary, library.parent / "tenon" / "plugins"


def make_set_uid(binary):
    os.chown(binary, pwd.getpwnam("nobody").pw_uid, -1)
    binary.chmod(0o755 | stat.S_ISUID)


@pytest.mark.unsanitized("a set-uid process ignores the sanitizer's settings")
def test_a_set_uid_process_takes_no_path_from_its_caller(tenon_binary, public_folder):
    binary, _ = copy_command(tenon_binary, public_folder)
    libraries = public_folder / "lib"
    install_plugins(libraries / "tenon" / "plugins", 1)

    def folder_with_plugin(name):
        install_plugins(public_folder / name, 1)
        return public_folder / name

    def config_with_plugin(name):
        (public_folder / name).parent.mkdir(parents=True, exist_ok=True)
        plugins = folder_with_plugin(f"{name}.plugins")
        (public_folder / name).write_text(f'plugins.path = ["{plugins}"]\n')
        return public_folder / name

    folder_with_plugin("home/.local/share/tenon/plugins")
    config_with_plugin("home/.config/tenon/tenon.toml")
    tenon = Tenon(binary, public_folder, public_folder / "home")
    variables = {
        "TENON_PLUGIN_PATH": folder_with_plugin("variable"),
        "TENON_CONFIG": config_with_plugin("variable.toml"),
        "XDG_DATA_HOME": folder_with_plugin("data/tenon/plugins").parents[1],
        "XDG_CONFIG_HOME": config_with_plugin("config/tenon/tenon.toml").parents[1],
    }
    flag = ("--config", config_with_plugin("flag.toml"))

    def folders():
        with_variables = tenon.json("plugins", "list", env=variables)
        return {each["folder"] for each in with_variables + tenon.json("plugins", "list", *flag)}

    assert len(folders()) == 8
    make_set_uid(binary)
    assert folders() == {str(libraries / "tenon" / "plugins" / "extra0")}
    assert "is ignored in a set-uid process" in tenon.ok("config", *flag).stderr


@pytest.mark.unsanitized("a set-uid process ignores the sanitizer's settings")
def test_a_set_uid_process_runs_no_external_tool(tenon_binary, public_folder):
    binary, plugins = copy_command(tenon_binary, public_folder)
    shutil.copytree(plugins / "c", public_folder / "lib" / "tenon" / "plugins" / "c")
    tenon = Tenon(binary, public_folder, public_folder)

    def c_target():
        (target,) = (target for target in tenon.json("targets") if target["name"] == "c")
        return target

    assert c_target()["can_run"]
    make_set_uid(binary)
    refused = c_target()
    assert not refused["can_run"]
    assert "a set-uid process does not run cc" in refused["reason"]


def test_many_manifests_keep_the_order_of_the_search(tenon, tmp_path):
    install_plugins(tmp_path / "plugins", 100)
    (tmp_path / "plugins" / "extra50 notes").mkdir()
    replace_in(tmp_path / "plugins/extra99/plugin.toml", 'name = "extra99"', 'name = "extra0"')
    listed = tenon.json("plugins", "list", env={"TENON_PLUGIN_PATH": tmp_path / "plugins"})[:100]
    names = sorted(f"extra{index}" for index in range(100))
    assert [Path(plugin["folder"]).name for plugin in listed] == names
    assert [plugin["available"] for plugin in listed] == [True] * 99 + [False]
