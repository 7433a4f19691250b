"""The disk cache of InferenceSession."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor

# Its weights take 0.4 MiB.
X = random_tensor(100_000)


def adder(amount, **options):
    constants = {"w": X + amount}
    return make_model([node("Sub", ["w", "x"], ["y"])], {"x": X}, constants=constants, **options)


def assert_adds(source, amount, **options):
    (y,) = tenon.InferenceSession(source, **{"cache": True} | options).run(None, {"x": X})
    np.testing.assert_array_equal(y, (X + amount) - X)


def save_split(model):
    Path("weights").unlink(missing_ok=True)
    onnx.save(model, "split.onnx", save_as_external_data=True, location="weights")


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_key_is_the_contents_and_not_the_name(compiles):
    onnx.save(adder(1), "model.onnx")
    assert_adds("model.onnx", 1)
    assert_adds(adder(1), 1, threads=1)
    assert len(compiles) == len(list(Path.home().glob(".cache/tenon/sessions/*/*.tenon"))) == 1
    before = Path("model.onnx").stat()
    onnx.save(adder(2), "model.onnx")
    os.utime("model.onnx", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_adds("model.onnx", 2)


def test_the_key_covers_external_data(compiles):
    for amount in (1, 2, 1):
        save_split(adder(amount))
        assert_adds("split.onnx", amount)
    assert len(compiles) == 2


def test_external_data_that_changes_under_a_session_is_refused(cache):
    save_split(adder(1, shapes={"x": None}))
    session = tenon.InferenceSession("split.onnx")
    # Archives often give all their files one date.
    before = Path("weights").stat()
    Path("other").write_bytes((X + 2).tobytes())
    os.utime("other", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("other").replace("weights")
    with pytest.raises(tenon.Error, match="weights has changed since the session was made"):
        session.run(None, {"x": X})
    assert not list(cache.rglob("*.tenon"))


def test_the_key_covers_targets_options_presets_and_plugins(compiles, monkeypatch, tmp_path):
    plugin = tmp_path / "plugins" / "llvm"
    shutil.copytree(Path(tenon.__file__).parent / "lib/tenon/plugins/llvm", plugin)
    preset = plugin / "presets" / "mine.toml"
    preset.parent.mkdir(exist_ok=True)
    preset.write_text('kind = "llvm"\nlink = ["my code.a"]')
    (preset.parent / "my code.a").write_text("!<arch>\n")
    monkeypatch.setenv("TENON_PLUGIN_PATH", str(plugin))

    def is_compiled(**options):
        before = len(compiles)
        assert_adds(adder(1), 1, **options)
        return len(compiles) > before

    assert [is_compiled(), is_compiled()] == [True, False]
    assert is_compiled(opt_level=1)
    assert is_compiled(target="llvm -mcpu=x86-64")
    for changed in (preset, preset.parent / "my code.a", plugin / "libtenon_llvm_codegen.so"):
        os.utime(changed, (1, 1))
        assert is_compiled()
    monkeypatch.setattr(tenon._native, "VERSION", "99")
    assert is_compiled()
    monkeypatch.setattr(tenon._cache, "_processor", lambda: ["another"])
    assert is_compiled()


def test_the_key_covers_the_files_that_a_target_names(compiles):
    Path("empty.a").write_text("!<arch>\n")
    for target in ("llvm -link=empty.a", {"kind": "llvm", "link": ["empty.a"]}):
        for date in (1, 1, 2):
            os.utime("empty.a", (date, date))
            assert_adds(adder(1), 1, target=target)
    assert len(compiles) == 4


def test_what_a_python_function_compiled_is_not_kept(cache):
    assert_adds(adder(1), 1)
    for swap, expected in [(b"add", (X + 1) + X), (b"mul", (X + 1) * X)]:
        tenon.registry.register("pass.mine", lambda g, to=swap: (g[0].replace(b"sub", to), g[1]))
        session = tenon.InferenceSession(adder(1), enable_passes=["mine"], cache=True)
        np.testing.assert_array_equal(session.run(None, {"x": X})[0], expected)
    assert len(list(cache.rglob("*.tenon"))) == 1


@pytest.mark.parametrize("suffix", [".json", ".tenon"])
def test_a_damaged_entry_is_compiled_again(cache, compiles, suffix):
    model = adder(1, shapes={"x": None})
    assert_adds(model, 1)
    (file,) = cache.rglob(f"*{suffix}")
    contents = bytearray(file.read_bytes())
    contents[len(contents) // 2] ^= 1
    file.write_bytes(contents)
    assert_adds(model, 1)
    assert_adds(model, 1)
    assert len(compiles) == 2


def test_the_programs_that_were_used_last_stay_within_the_bound(cache, compiles):
    Path("tenon.toml").write_text("cache-megabytes = 1")
    left_by_a_killed_writer = cache / "sessions" / ("0" * 64) / ".tenon-1-0.tmp"
    left_by_a_killed_writer.parent.mkdir(parents=True)
    left_by_a_killed_writer.write_bytes(bytes(400_000))
    counts = []
    for amount in (1, 2, 1, 3, 1, 2):
        for file in cache.rglob("*.*"):
            os.utime(file, (0, file.stat().st_mtime - 10))
        assert_adds(adder(amount), amount)
        counts.append(len(compiles))
        assert sum(file.stat().st_size for file in cache.rglob("*.*")) <= 1 << 20
    assert counts == [1, 2, 2, 3, 3, 4]
    assert len(list((cache / "sessions").iterdir())) == 2


def test_eviction_removes_nothing_that_the_cache_did_not_write(cache, tmp_path):
    Path("tenon.toml").write_text("cache-megabytes = 1")
    digest, other = "a" * 64, "b" * 64
    sessions = cache / "sessions"
    theirs = [
        sessions / "monday" / "recording.wav",
        sessions / "monday" / f"{digest}.tenon",
        sessions / digest / "model.tenon",
        sessions / digest / f"{digest}.json",
        tmp_path / "elsewhere" / f"{digest}.tenon",
    ]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(1 << 20))
        os.utime(file, (1, 1))
    (sessions / other).symlink_to(tmp_path / "elsewhere")
    for amount in range(3):
        assert_adds(adder(amount), amount)
    assert all(file.exists() for file in theirs)


def test_a_model_in_memory_reaches_no_disk(cache, monkeypatch, tmp_path):
    written = []
    original = tenon._native.compile

    def record(context, model, artifact, *rest):
        warnings = original(context, model, artifact, *rest)
        written.extend(Path(os.fsdecode(path)).stat().st_nlink for path in (model, artifact))
        return warnings

    monkeypatch.setattr(tenon._native, "compile", record)
    for source in (adder(1), adder(1).SerializeToString()):
        assert_adds(source, 1, cache=None)
    assert written == [0] * 4
    assert list(tmp_path.rglob("*")) == [cache]


def test_entries_are_private_and_one_that_others_can_write_is_not_loaded(cache, compiles):
    (cache / "sessions").mkdir(mode=0o755, parents=True)
    onnx.save(adder(1), "model.onnx")
    tenon.InferenceSession("model.onnx")
    assert [path.stat().st_mode & 0o077 for path in (cache / "sessions").rglob("*")] == [0] * 3
    next(cache.rglob("*.tenon")).chmod(0o666)
    tenon.InferenceSession("model.onnx")
    tenon.InferenceSession("model.onnx")
    assert len(compiles) == 2


def test_a_tilde_in_a_keyword_is_the_home_folder():
    onnx.save(adder(1), Path.home() / "model.onnx")
    (Path.home() / "my.toml").write_text('cache-dir = "~/kept"')
    assert_adds("~/model.onnx", 1, config="~/my.toml")
    assert list(Path.home().glob("kept/sessions/*/*.tenon"))
    tenon.compile("~/model.onnx", report="~/page.html").save("~/model.tenon")
    tenon.load("~/model.tenon")
    assert (Path.home() / "page.html").exists()


def test_the_cache_can_be_off(cache):
    assert_adds(adder(1), 1, cache=False)
    Path("tenon.toml").write_text("cache-megabytes = 0")
    assert_adds(adder(1), 1)
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_only_warns(cache):
    cache.write_text("a file")
    with pytest.warns(RuntimeWarning, match="not cached"):
        assert_adds(adder(1), 1)


def test_processes_that_start_together_compile_once(cache):
    onnx.save(adder(1), "model.onnx")
    script = """if True:
        import sys, numpy as np, tenon
        compile = tenon._native.compile
        tenon._native.compile = lambda *arguments: print("compiled") or compile(*arguments)
        print(flush=True)
        sys.stdin.read()
        session = tenon.InferenceSession("model.onnx")
        print(session.run(None, {"x": np.zeros(100_000, np.float32)})[0][0])
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    words = [word for process in processes for word in process.stdout.read().split()]
    assert [process.wait() for process in processes] == [0] * 3
    assert sorted(words) == [str(X[0] + 1)] * 3 + ["compiled"]
