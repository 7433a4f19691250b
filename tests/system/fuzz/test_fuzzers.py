"""Runs each fuzzer from valid inputs. `make test-full PART=fuzz` builds them."""

import os
import re
import subprocess

import pytest

from system.fuzz.seeds import BY_FUZZER, LARGEST_SEED_BYTES

SECONDS = int(os.environ.get("FUZZ_SECONDS", "600"))


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_FUZZER)
def test_fuzzer_runs_clean(tenon, name):
    folder = tenon.binary.parent.parent / "tests/system/fuzz"
    # What earlier runs found worth keeping stays here.
    corpus = folder / f"{name}-corpus"
    corpus.mkdir(exist_ok=True)
    seeds = sorted({seed for seed in BY_FUZZER[name](tenon) if len(seed) <= LARGEST_SEED_BYTES})
    assert len(seeds) > 5
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)

    limits = [f"-max_total_time={SECONDS}", "-timeout=30", "-rss_limit_mb=6000"]
    process = subprocess.run(
        [folder / f"fuzz_{name}", corpus, *limits, f"-artifact_prefix={folder / name}-"],
        cwd=tenon.directory,
        env=tenon.environment,
        capture_output=True,
        text=True,
        errors="backslashreplace",
        check=False,
    )
    print(*re.findall(r"^(?:#\d+\s+DONE|Done) .*", process.stderr, re.MULTILINE), sep="\n")
    assert process.returncode == 0, process.stderr[-8000:]
