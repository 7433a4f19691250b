"""Far sides for `--remote-command`."""

import shlex


def serving(tenon, *before):
    """The shell command that starts `tenon serve`, also for one that runs under QEMU."""
    emulation = [*tenon.options, tenon.program] if hasattr(tenon, "program") else []
    return shlex.join(map(str, [*before, tenon.binary, *emulation, "serve"]))


def remote(tenon, *before):
    return "--remote-command", serving(tenon, *before)


def recorded(tenon):
    """As `remote`, and it leaves what each side sent in the files `up` and `down`."""
    return "--remote-command", f"tee up | {serving(tenon)} | tee down"
