"""The manual's table of operators is the one that the importer gives."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def test_the_table_is_up_to_date(tenon):
    command = [sys.executable, ROOT / "scripts" / "operator-table", tenon.binary]
    table = subprocess.check_output(command, env=tenon.environment, text=True)
    assert table == (ROOT / "docs/users/operators.md").read_text(), (
        "run: .venv/bin/python scripts/operator-table build/bin/tenon > docs/users/operators.md"
    )
