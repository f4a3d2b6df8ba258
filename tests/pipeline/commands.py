"""The `tracelake` command, as a user runs it."""

import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def tracelake(*arguments, cwd, code=0, **options):
    result = subprocess.run(
        [BIN / "tracelake", *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options
    )
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    return result
