"""An installation, and projects that are built against it and nothing else."""

import shutil

import pytest

from support.cli import Tenon
from support.commands import run


@pytest.fixture(scope="session")
def prefix(tenon_binary, tmp_path_factory):
    """An installation that was staged with DESTDIR and then moved. Tests must not change it."""
    folder = tmp_path_factory.mktemp("installation")
    install = ["cmake", "--install", tenon_binary.parents[1], "--prefix", "/staged"]
    run("env", f"DESTDIR={folder}", *install)
    yield (folder / "staged").rename(folder / "moved")
    shutil.rmtree(folder)


@pytest.fixture
def own_prefix(prefix, tmp_path_factory):
    """A copy that a test may change, in a path with a space."""
    copy = tmp_path_factory.mktemp("prefix") / "my tenon"
    shutil.copytree(prefix, copy, symlinks=True)
    yield copy
    shutil.rmtree(copy)


@pytest.fixture
def installed(own_prefix, tmp_path, tmp_path_factory):
    """The command in `own_prefix`."""
    return Tenon(own_prefix / "bin" / "tenon", tmp_path, tmp_path_factory.mktemp("home"))
