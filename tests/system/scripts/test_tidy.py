"""The clang-tidy driver, on a small project laid out as Tenon's is."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from linting.tidy import CLANG_TIDY, run_tidy

pytestmark = pytest.mark.skipif(
    shutil.which(CLANG_TIDY) is None, reason=f"{CLANG_TIDY} is missing; `make lint` installs it"
)

CONFIG = Path(__file__).resolve().parents[3] / ".clang-tidy"


class Project:
    """One source in a unity file. It includes a generated header and, through a link, its own."""

    def __init__(self, root, build):
        self.root, self.build = root, build
        self.source, self.header = root / "core/answer.cc", root / "core/answer.h"
        self.source.parent.mkdir(parents=True)
        (build / "include/tenon").mkdir(parents=True)
        (build / "include/tenon/core").symlink_to(root / "core")
        (build / "include/generated.h").write_text("int GeneratedName();\n")
        self.header.write_text("#ifdef MISNAME\nint BadName();\n#endif\n")
        self.source.write_text('#include "generated.h"\n#include "tenon/core/answer.h"\n')
        self.unity = build / "Unity/unity_0_cxx.cxx"
        self.unity.parent.mkdir()
        self.unity.write_text(f'#include "{self.source}"\n')
        shutil.copy(CONFIG, root)

    def is_clean(self, *flags):
        command = ["c++", f"-I{self.build}/include", *flags, "-o", "a.o", "-c", str(self.unity)]
        entry = {"directory": self.build, "file": self.unity, "command": shlex.join(command)}
        (self.build / "compile_commands.json").write_text(json.dumps([entry], default=str))
        return run_tidy([self.source, self.header], self.root, self.build)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project that is clean, and cached as such."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project = Project(tmp_path / "a checkout", tmp_path / "a checkout/build")
    assert project.is_clean()
    return project


def test_verdict_carries_to_another_checkout_and_build_folder(project, tmp_path, capsys):
    assert Project(tmp_path / "clone", tmp_path / "elsewhere").is_clean()
    assert "1 units, 1 cached" in capsys.readouterr().err


def test_a_later_build_checks_what_the_first_does_not_compile(project, tmp_path, capsys):
    (tmp_path / "compile_commands.json").write_text("[]")
    project.header.write_text("int BadName();\n")
    assert not run_tidy([project.source], project.root, tmp_path, project.build)
    assert "BadName" in capsys.readouterr().out


def test_edited_header_is_checked_again_until_it_is_clean(project, capsys):
    project.header.write_text("int BadName();\n")
    assert not project.is_clean()
    assert not project.is_clean()
    assert "BadName" in capsys.readouterr().out


def test_source_is_checked_through_its_unity_file(project):
    project.source.write_text("int BadName();\n")
    assert not project.is_clean()


def test_new_flags_are_checked_again(project):
    assert not project.is_clean("-DMISNAME")


def test_new_config_is_checked_again(project):
    (project.root / ".clang-tidy").write_text("Checks: llvm-header-guard\nWarningsAsErrors: '*'\n")
    assert not project.is_clean()


def test_missing_header_is_a_failure(project):
    project.header.unlink()
    assert not project.is_clean()
