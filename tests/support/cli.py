"""Runs the `tenon` command in isolation."""

import json
import os
import shlex
import subprocess

TIMEOUT_SECONDS = 600


class Tenon:
    """The command, with its own working directory and home, and no XDG_* or TENON_* variable."""

    def __init__(self, binary, directory, home):
        self.binary = binary
        self.directory = directory
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("XDG_", "TENON_"))
        }
        self.environment["HOME"] = str(home)

    def __call__(self, *arguments, env=None, timeout=TIMEOUT_SECONDS):
        """Returns the completed process, whatever its status. `env` adds to the environment."""
        return subprocess.run(
            [str(self.binary), *map(str, arguments)],
            cwd=self.directory,
            env=self.environment | {name: str(value) for name, value in (env or {}).items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="backslashreplace",
            timeout=timeout,
            check=False,
        )

    def ok(self, *arguments, env=None):
        """Returns the completed process, and fails the test unless it succeeded."""
        process = self(*arguments, env=env)
        assert process.returncode == 0, (
            f"`{shlex.join(process.args)}` exited with {process.returncode}:\n{process.stderr}"
        )
        # A leak, or a rejected call whose status the plugin ignores, changes no exit status.
        assert "emulator: " not in process.stderr, process.stderr
        return process

    def json(self, *arguments, env=None):
        """Runs a command with `--json` added, and returns what it printed, parsed."""
        return json.loads(self.ok(*arguments, "--json", env=env).stdout)
