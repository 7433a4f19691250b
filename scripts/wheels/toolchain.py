"""The compiler and the libraries with which a wheel is built, in .cache/manylinux."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GLIBC = "2.28"
# conda-forge's name for each, and its GCC. The SDK's archives link only with that release of GCC or
# a later one, so the compiler's wheel has the oldest that Tenon takes.
PROCESSORS = {"x86_64": ("linux-64", "12"), "aarch64": ("linux-aarch64", "14")}
LLVM = "19.1.7"
# The first gets a module of its own, since nanobind's stable ABI starts at the second.
PYTHONS = ("3.11", "3.12")


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], stdout=sys.stderr, check=True)


def _install_from_conda(prefix: Path, *arguments: str) -> None:
    if not shutil.which("micromamba"):
        raise FileNotFoundError("micromamba is missing; install it, or run `pip wheel .` instead")
    create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
    run(*create, "--prefix", prefix, *arguments)


def _unpack_from_debian(listing: str, architecture: str, folder: Path) -> None:
    run(ROOT / "scripts/fetch-cross-libraries", listing, architecture, folder)


@dataclass(frozen=True)
class Toolchain:
    processor: str
    has_compiler: bool

    @property
    def folder(self) -> Path:
        return ROOT / ".cache/manylinux" / self.processor

    @property
    def prefix(self) -> Path:
        """Of the libraries from Debian."""
        return self.folder / "root/usr"

    @property
    def llvm(self) -> Path:
        return self.folder / "llvm"

    def source(self, name: str) -> Path:
        (found,) = self.folder.parent.glob(f"sources/{name}-*/")
        return found

    def python_headers(self) -> list[Path]:
        return [self.folder / f"python{each}/include/python{each}" for each in PYTHONS]

    def configure(self, source: Path, build: Path, *options: str) -> None:
        toolchain = ("--toolchain", ROOT / "cmake/manylinux.cmake")
        settings = (f"-DMANYLINUX_FOLDER={self.folder}", "-DCMAKE_BUILD_TYPE=Release")
        run("cmake", "-GNinja", "-S", source, "-B", build, *toolchain, *settings, *options)

    def prepare(self) -> None:
        """Does what has not been done yet."""
        self._once(f"glibc-{GLIBC}-gcc-{PROCESSORS[self.processor][1]}", self._install_tools)
        self._once("libzip", self._build_libzip)
        if self.has_compiler:
            self._once(f"llvm-{LLVM}", self._install_llvm)
            self._once("protobuf", self._build_protobuf)

    def _once(self, name: str, step: Callable[[], None]) -> None:
        stamp = self.folder / f"{name}.done"
        if not stamp.exists():
            step()
            stamp.touch()

    def _install_tools(self) -> None:
        platform, gcc = PROCESSORS[self.processor]
        tools = (f"gxx_impl_{platform}={gcc}", f"sysroot_{platform}={GLIBC}")
        _install_from_conda(self.folder / "tools", *tools)
        for version in PYTHONS:
            python = ("--platform", platform, "--no-deps", f"python={version}")
            _install_from_conda(self.folder / f"python{version}", *python)
        _unpack_from_debian("headers", "amd64", self.prefix.parent)
        if not (sources := self.folder.parent / "sources").exists():
            _unpack_from_debian("wheel-sources", "source", sources)

    def _install_llvm(self) -> None:
        _install_from_conda(self.llvm, f"llvmdev={LLVM}", f"lld={LLVM}", "zlib", "zstd-static")
        _unpack_from_debian("wheel-compiler", "amd64", self.prefix.parent)

    def _build_library(self, source: Path, target: str, *options: str) -> Path:
        build = self.folder / "builds" / target
        static = ("-DBUILD_SHARED_LIBS=OFF", "-DCMAKE_POSITION_INDEPENDENT_CODE=ON")
        self.configure(source, build, *static, "-DCMAKE_INSTALL_PREFIX=/usr", *options)
        run("cmake", "--build", build, "--target", target)
        return build

    def _build_libzip(self) -> None:
        """With deflate alone, which is all that NumPy and PyTorch write."""
        platform, zlib = PROCESSORS[self.processor][0], self.folder / "zlib"
        _install_from_conda(zlib, "--platform", platform, "--no-deps", "zlib")
        for file in ("include/zconf.h", "include/zlib.h", "lib/libz.a"):
            shutil.copy(zlib / file, self.prefix / file)

        unwanted = ["ENABLE_" + each for each in ("BZIP2", "GNUTLS", "LZMA", "MBEDTLS", "OPENSSL")]
        unwanted += ["BUILD_" + each for each in ("DOC", "EXAMPLES", "REGRESS", "TOOLS")]
        options = ["-DCMAKE_INSTALL_LIBDIR=lib", *(f"-D{each}=OFF" for each in unwanted)]
        libzip = self._build_library(self.source("libzip"), "zip", *options)
        run("cmake", "--install", libzip, "--prefix", self.prefix)

    def _build_protobuf(self) -> None:
        """Debian's own archive cannot go into a shared library."""
        options = ("-Dprotobuf_BUILD_TESTS=OFF", "-Dprotobuf_WITH_ZLIB=OFF")
        build = self._build_library(self.source("protobuf"), "libprotobuf-lite", *options)
        shutil.copy(build / "libprotobuf-lite.a", self.prefix / "lib")
