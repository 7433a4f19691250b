"""The disk cache of sessions' programs.

Each model has a folder, named by a digest of all that its programs depend on. Each program is two
files named by the digest of the first: DIGEST.json, its specialization, and DIGEST.tenon. Files
appear whole, are checked as they are read, and may vanish at any time.
"""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tenon import _native
from tenon._artifact import Artifact
from tenon._context import encode_path
from tenon._errors import Error, warn
from tenon._snapshot import Snapshot
from tenon._specialization import Specialization

DEFAULT_MEGABYTES = 4096
# Keeps the scan that follows each compile short, where programs are tiny.
MOST_PROGRAMS = 1000


class ModelCache:
    """One model's folder. Processes may share it, and it never fails: it only misses."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Makes processes that start together wait for one compile, rather than each repeat it."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                self._make_folder()
                stack.callback(_remove_if_empty, self._folder)
                descriptor = os.open(self._folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                # Closing is not enough if another thread has forked.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            yield

    def specializations(self) -> list[Specialization]:
        found = []
        for file in _list_folder(self._folder):
            with contextlib.suppress(OSError):
                if file.suffix == ".json" and _digest(text := file.read_bytes()) == file.stem:
                    found.append(Specialization.from_json(text))
        return found

    def load(self, wanted: Specialization, context: _native.Context) -> _native.Runner | None:
        file = self._artifact_file(wanted)
        with contextlib.suppress(OSError):
            os.utime(file)
        try:
            return Artifact(file).load(context)
        except Error:
            return None

    def store(self, specialization: Specialization, artifact: Artifact) -> None:
        if artifact.size() > self._limit_bytes:
            warn(f"{artifact.size() >> 20} MiB is too much to cache; raise `cache-megabytes`")
            return
        file = self._artifact_file(specialization)
        try:
            self._make_folder()
            artifact.save(file)
            _native.write_file(encode_path(file.with_suffix(".json")), specialization.to_json())
        except (Error, OSError) as error:
            warn(f"the compiled model is not cached: {error}; set TENON_CACHE_DIR")
        _trim(self._folder.parent, self._limit_bytes)

    def _artifact_file(self, specialization: Specialization) -> Path:
        return self._folder / f"{_digest(specialization.to_json())}.tenon"

    def _make_folder(self) -> None:
        # It holds native code.
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)


def open_cache(context: _native.Context, model: Snapshot, options: object) -> ModelCache | None:
    """`options` is JSON data for what else a compile depends on. None means that it is off."""
    config = json.loads(context.config())
    settings = config["settings"]
    folder = settings.pop("cache-dir", None) or _user_cache_folder()
    limit_bytes = settings.pop("cache-megabytes", DEFAULT_MEGABYTES) << 20
    if not folder or not limit_bytes:
        return None
    for irrelevant in ("plugins", "runtime"):
        settings.pop(irrelevant, None)
    files = [*_compiler_files(context, config["data_dir"]), *_files_named_by(settings)]
    stamps = [(str(file), _stamp(file)) for file in files]
    key = [model.digests(), options, settings, _native.VERSION, stamps, _processor()]
    name = _digest(json.dumps(key, sort_keys=True).encode())
    return ModelCache(Path(folder, "sessions", name), limit_bytes)


def _user_cache_folder() -> Path | None:
    bases = (Path(os.environ.get("XDG_CACHE_HOME", "")), Path(os.environ.get("HOME", ""), ".cache"))
    return next((base / "tenon" for base in bases if base.is_absolute()), None)


def _compiler_files(context: _native.Context, data_folder: str) -> Iterator[Path]:
    """A version number does not tell apart two builds, or edits to a preset."""
    yield Path(_native.__file__)
    yield from _preset_files(data_folder)
    for plugin in json.loads(context.plugins()):
        if plugin["available"]:
            yield Path(plugin["folder"], "plugin.toml")
            yield from _preset_files(plugin["folder"])
            yield from (Path(library["path"]) for library in plugin["libraries"].values())


def _preset_files(folder: str) -> Iterator[Path]:
    for preset in sorted(Path(folder).glob("presets/**/*.toml")):
        yield preset
        # The compiler reports a broken one, if it is used.
        with contextlib.suppress(OSError, ValueError):
            yield from _files_named_by(tomllib.loads(preset.read_text("utf-8-sig")))


def _files_named_by(setting: object) -> Iterator[Path]:
    """A target's attribute may name a file that goes into the program, as llvm's `link` does."""
    if isinstance(setting, str):
        words = dict.fromkeys([setting, *re.split(r"""[\s=,'"]+""", setting)])
        yield from (Path(word).absolute() for word in filter(os.path.isfile, words))
    elif isinstance(setting, dict | list):
        for each in setting.values() if isinstance(setting, dict) else setting:
            yield from _files_named_by(each)


def _stamp(path: Path) -> tuple[int, int] | None:
    """Returns the size and the date, which copies of one installation share."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _processor() -> list[str]:
    """The default target is this CPU, and machines may share a home folder."""
    names = ("model name", "flags", "CPU part", "Features")
    with Path("/proc/cpuinfo").open() as lines:
        return [line for line in itertools.takewhile(str.strip, lines) if line.startswith(names)]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _list_folder(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _trim(root: Path, limit_bytes: int) -> None:
    """Keeps the programs that were used last. What a killed writer left ages out with them."""
    programs: dict[Path, dict[Path, tuple[int, int]]] = defaultdict(dict)
    for folder in _list_folder(root):
        for file in _list_folder(folder):
            if size_and_time := _stamp(file):
                programs[file.with_suffix("")][file] = size_and_time

    def last_use(files: dict[Path, tuple[int, int]]) -> int:
        return max(time for _, time in files.values())

    total_bytes = 0
    for count, files in enumerate(sorted(programs.values(), key=last_use, reverse=True), 1):
        total_bytes += sum(size for size, _ in files.values())
        if total_bytes > limit_bytes or count > MOST_PROGRAMS:
            for file in files:
                with contextlib.suppress(OSError):
                    file.unlink()
                _remove_if_empty(file.parent)
