"""The disk cache of sessions' programs.

Each model has a folder, named by a digest of all that its programs depend on. Each program is two
files named by the digest of the first: DIGEST.json, its specialization, and DIGEST.tenon. Files
appear whole, are checked as they are read, and may vanish at any time. They hold weights and
native code, so they are private to the user.
"""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import re
import stat
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

from tenon import _native
from tenon._artifact import Artifact
from tenon._context import encode_path, expand_home
from tenon._errors import Error
from tenon._specialization import Specialization
from tenon._warnings import warn

DEFAULT_MEGABYTES = 4096
# Keeps the scan that follows each compile short, where programs are tiny.
MOST_PROGRAMS = 1000
_MODEL_FOLDER = re.compile(r"[0-9a-f]{64}")
# An artifact, or the part of a file that a killed writer left.
_EVICTABLE_FILE = re.compile(r"[0-9a-f]{64}\.tenon|\.tenon-\d+-\d+\.tmp")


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
                if file.suffix == ".json" and _digest(text := _read_own(file)) == file.stem:
                    found.append(Specialization.from_json(text))
        return found

    def load(
        self,
        wanted: Specialization,
        context: _native.Context,
        options: dict[str, int],
        *,
        prepares: bool = True,
    ) -> _native.Runner | None:
        file = self._artifact_file(wanted)
        with contextlib.suppress(OSError):
            os.utime(file)
        try:
            with _own_file(file) as checked:
                return Artifact(checked).load(context, options, prepares=prepares)
        except (Error, OSError):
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
            for each in (file, file.with_suffix(".json")):
                each.chmod(0o600)
        except (Error, OSError) as error:
            warn(f"the compiled model is not cached: {error}; set TENON_CACHE_DIR")
        _trim(self._folder.parent, self._limit_bytes)

    def _artifact_file(self, specialization: Specialization) -> Path:
        return self._folder / f"{_digest(specialization.to_json())}.tenon"

    def _make_folder(self) -> None:
        for folder in (self._folder.parent.parent, self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = self._folder.lstat()
        if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode):
            raise PermissionError(f"{self._folder} is not a folder of this user's")
        self._folder.chmod(0o700)


@contextlib.contextmanager
def _own_file(file: Path) -> Iterator[Path]:
    """Yields a path to the file as it was checked. Only this user or root can have written it."""
    descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if status.st_uid not in (0, os.geteuid()) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"another user can have written {file}")
        yield Path(f"/dev/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _read_own(file: Path) -> bytes:
    with _own_file(file) as checked:
        return checked.read_bytes()


def open_cache(
    context: _native.Context, identify: Callable[[], object], *, may_keep: bool = True
) -> ModelCache | None:
    """`identify` gives JSON data for the model and its options. None means that it is off."""
    config = json.loads(context.config())
    settings = config["settings"]
    folder = config["cache_dir"]
    limit_bytes = settings.pop("cache-megabytes", DEFAULT_MEGABYTES) << 20
    if not folder or not limit_bytes:
        return None
    # Plugins keep their kernels there too, whether or not the model is kept.
    with contextlib.suppress(OSError):
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    if not may_keep:
        return None
    for irrelevant in ("cache-dir", "plugins", "runtime"):
        settings.pop(irrelevant, None)
    folders = [Path(), *(Path(file).parent for file in config["files"])]
    files = [*_compiler_files(context, config["data_dir"]), *_files_named_by(settings, folders)]
    stamps = [(str(file), _stamp(file)) for file in files]
    # The same words mean less in a file that is not trusted.
    is_trusted = not config["untrusted"]["file"]
    key = [identify(), settings, is_trusted, _native.VERSION, stamps, _processor()]
    name = _digest(json.dumps(key, sort_keys=True).encode())
    return ModelCache(Path(folder, "sessions", name), limit_bytes)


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
            table = tomllib.loads(preset.read_text("utf-8-sig"))
            yield from _files_named_by(table, [Path(), preset.parent])


def _files_named_by(setting: object, folders: list[Path]) -> Iterator[Path]:
    """A target's attribute may name a file that goes into the program, as llvm's `link` does."""
    if isinstance(setting, str):
        words = dict.fromkeys([setting, *re.split(r"""[\s=,'"]+""", setting)])
        paths = (folder / expand_home(word) for word in words for folder in folders)
        yield from dict.fromkeys(path.absolute() for path in filter(os.path.isfile, paths))
    elif isinstance(setting, dict | list):
        for each in setting.values() if isinstance(setting, dict) else setting:
            yield from _files_named_by(each, folders)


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


def _stored_programs(root: Path) -> Iterator[list[Path]]:
    """Yields the files of each. `root` may hold others', which are not the cache's to remove."""
    for folder in _list_folder(root):
        if _MODEL_FOLDER.fullmatch(folder.name) and not folder.is_symlink():
            for file in _list_folder(folder):
                if _EVICTABLE_FILE.fullmatch(file.name) and not file.is_symlink():
                    yield [file.with_suffix(".json"), file] if file.suffix == ".tenon" else [file]


def _trim(root: Path, limit_bytes: int) -> None:
    """Keeps the programs that were used last. What a killed writer left ages out with them."""
    programs = [
        {file: stamp for file in files if (stamp := _stamp(file))}
        for files in _stored_programs(root)
    ]

    def last_use(files: dict[Path, tuple[int, int]]) -> int:
        return max((time for _, time in files.values()), default=0)

    total_bytes = 0
    for count, files in enumerate(sorted(programs, key=last_use, reverse=True), 1):
        total_bytes += sum(size for size, _ in files.values())
        if total_bytes > limit_bytes or count > MOST_PROGRAMS:
            for file in files:
                with contextlib.suppress(OSError):
                    file.unlink()
                _remove_if_empty(file.parent)
