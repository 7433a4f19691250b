"""The Debian packages, under lintian and in a clean Debian 12."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.cli import Tenon
from support.commands import build_project, run
from support.scaling import save_scaling_model

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[3]
LINTIAN = ROOT / ".cache/lintian/usr/share/lintian/bin/lintian"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The folder of packages: $TENON_PACKAGES, or else one that is built now."""
    if given := os.environ.get("TENON_PACKAGES"):
        return Path(given).absolute()
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "scripts/build-packages", "--output", folder)
    return folder


def test_lintian_finds_no_error_or_warning(packages):
    (changes,) = packages.glob("*.changes")
    assert ".dsc" in changes.read_text()
    run(LINTIAN, "--no-override", "--fail-on", "error,warning", changes)


def test_packages_name_the_sources_that_are_compiled_into_them(packages):
    def static(name):
        (package,) = packages.glob(f"{name}_*.deb")
        field = run("dpkg-deb", "--field", package, "Static-Built-Using")
        return set(re.findall(r"(\S+) \(= ", field))

    assert static("tenon-plugin-llvm") == {"llvm-toolchain-19", "nlohmann-json3"}
    assert static("tenon-plugin-vulkan") == {"glslang", "spirv-tools", "nlohmann-json3"}
    assert static("tenon-plugin-llvm-runtime") == set()


def test_packages_only_add_files(packages, tmp_path):
    owners = {}
    for package in packages.glob("*.deb"):
        run("dpkg-deb", "--control", package, tmp_path / package.name)
        parts = {path.name for path in (tmp_path / package.name).iterdir()}
        if package.name.startswith("python3-"):
            parts -= {"postinst", "prerm"}  # They compile and remove Python's bytecode.
        assert parts <= {"control", "md5sums", "shlibs", "symbols", "triggers"}, package.name
        for path in re.findall(r"^[-l].* \./(\S+)", run("dpkg-deb", "-c", package), re.MULTILINE):
            assert path.startswith("usr/")
            assert owners.setdefault(path, package.name) == package.name
    assert owners["usr/bin/tenon"].startswith("tenon_")
    (provider,) = (owner for path, owner in owners.items() if "onnxruntime_provider" in path)
    assert provider.startswith("tenon-onnxruntime-provider_")


class Root:
    """A minimal Debian 12 that knows the packages as a repository."""

    def __init__(self, folder, packages):
        self.folder = folder
        run("debootstrap", "--variant=minbase", "bookworm", folder)
        (folder / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
        shutil.copytree(packages, folder / "packages")
        run("sh", "-c", "dpkg-scanpackages . > Packages", cwd=folder / "packages")
        sources = folder / "etc/apt/sources.list.d/tenon.list"
        sources.write_text("deb [trusted=yes] file:/packages ./\n")
        self.apt("update")

    def run(self, *command):
        # Drivers read /proc and /sys. The mounts end with their namespace.
        script = 'mount -rt proc proc "$0/proc" && mount -rt sysfs sys "$0/sys" && chroot "$0" "$@"'
        private = ["unshare", "--mount", "sh", "-c", script, self.folder]
        environment = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}
        return run(*private, *command, env=environment | {"DEBIAN_FRONTEND": "noninteractive"})

    def apt(self, *arguments):
        return self.run("apt-get", "--yes", "--quiet", *arguments)

    def install(self, *names):
        self.apt("install", "--no-install-recommends", *names)

    def targets(self):
        listing = json.loads(self.run("tenon", "targets", "--json"))
        return {each["name"]: (each["can_compile"], each["can_run"]) for each in listing}


@pytest.fixture
def root(packages, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    folder = tmp_path_factory.mktemp("debian")
    yield Root(folder, packages)
    shutil.rmtree(folder)


@pytest.fixture
def models(packages, tmp_path):
    """The demo, and an artifact, an application and a plugin that were made with the packages."""
    for package in packages.glob("*.deb"):
        run("dpkg-deb", "--extract", package, tmp_path)
    (library,) = tmp_path.glob("usr/lib/*/libtenon_runtime.so")
    folder = shutil.copytree(ROOT / "examples/demo", tmp_path / "models")
    save_scaling_model(folder / "scaling.onnx", [2, 3, 4, 5])
    tenon = Tenon(tmp_path / "usr/bin/tenon", folder, tmp_path)
    tenon.ok("compile", "scaling.onnx", "--dim", "n=4", env={"LD_LIBRARY_PATH": library.parent})
    source = Path(__file__).parent / "application/main.c"
    run("cc", f"-I{tmp_path}/usr/include", source, library, "-o", folder / "application")
    tenon.ok("plugins", "new", "acme", "--kind", "library", env={"LD_LIBRARY_PATH": library.parent})
    build_project(folder / "acme", tmp_path / "acme", tmp_path / "usr")
    run("cmake", "--build", tmp_path / "acme", "--target", "package")
    shutil.copy(next(tmp_path.glob("acme/*.deb")), folder)
    return folder


def test_packages_enable_and_disable_targets_in_a_clean_system(models, root):
    shutil.copytree(models, root.folder / "models")

    # A server, even with all that the package recommends.
    root.apt("install", "tenon-plugin-llvm-runtime")
    assert root.run("/models/application", "/models/scaling.tenon") == "2 6 12 20\n"
    root.install("tenon")
    assert root.targets() == {"llvm": (False, True)}
    root.run("tenon", "bench", "/models/scaling.tenon", "--repeat", 1)
    installed = root.run("dpkg-query", "--show", "--showformat", "${Package}\n").split()
    heavy = [name for name in installed if re.search("llvm|lld|clang|protobuf", name)]
    assert heavy == ["tenon-plugin-llvm-runtime"]

    root.install("tenon-plugin-onnx", "tenon-plugin-opencl")
    assert root.targets()["opencl"] == (True, True)
    verify = ("tenon", "verify", "/models/digits.onnx", "-i", "/models/sample.npy")
    root.run(*verify, "--target", "opencl")
    root.apt("remove", "tenon-plugin-opencl")
    assert root.targets()["opencl"] == (False, True)
    root.apt("remove", "tenon-plugin-opencl-runtime")
    assert root.targets().keys() == {"llvm"}

    root.install("tenon-plugin-llvm", "python3-tenon")
    root.run(*verify)
    use = "print(tenon.compile('digits.onnx')(numpy.load('sample.npy')).argmax())"
    script = f"import numpy, os, tenon; os.chdir('/models'); {use}"
    assert root.run("python3", "-c", script) == (models / "sample_label.txt").read_text()
    root.run("python3", "-m", *verify)

    root.install(f"/models/{next(models.glob('tenon-plugin-acme_*.deb')).name}")
    assert root.targets()["acme"] == (True, True)
    root.run(*verify, "--target", "acme, llvm")
    root.apt("remove", "tenon-plugin-acme")
    assert "acme" not in root.targets()
