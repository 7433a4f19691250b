"""The `tenon` command, told where the plugins of other Python packages are."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from tenon import _generate
from tenon._context import package_plugin_folders


def main() -> NoReturn:
    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if sys.argv[1:2] == ["generate"]:
        sys.exit(_generate.main(sys.argv[2:]))
    folders = [os.environ.get("TENON_PLUGIN_PATH", ""), *package_plugin_folders()]
    os.environ["TENON_PLUGIN_PATH"] = ":".join(filter(None, folders))
    command = str(Path(__file__).parent / "bin" / "tenon")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
