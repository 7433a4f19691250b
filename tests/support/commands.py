"""Runs build tools."""

import shlex
import subprocess


def run(*command, **options):
    """Returns both of the command's streams, and fails the test with them unless it succeeded."""
    words = [str(word) for word in command]
    process = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    assert process.returncode == 0, f"`{shlex.join(words)}` failed:\n{process.stdout}"
    return process.stdout


def build_project(source, build, prefix, *options):
    """Configures and builds a CMake project against the Tenon in `prefix`."""
    run("cmake", "-GNinja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    return run("cmake", "--build", build)
