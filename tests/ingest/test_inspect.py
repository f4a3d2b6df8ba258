import json

import pytest
from typer.testing import CliRunner

from tests.ingest.reading import lines
from tests.support import agent, tool, user
from tracelake.cli.inspect import app
from tracelake.errors import TracelakeError


def test_inspect_describes_a_file_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked = user("Where is \x1b[2Jit?")
    file = tmp_path / "day #1 [a].jsonl"
    file.write_bytes(
        lines(asked, asked, tool("find", {"id": 1}, "gone", False, at=1), agent("Sorry", at=2)) + b"oops\n"
    )
    shown = CliRunner().invoke(app, [file.name]).stdout
    for part in (
        "native (4 records)",
        'find({"id":1}) failed: gone',
        "agent   Sorry",
        "line 5: Not valid JSON",
    ):
        assert part in shown
    assert "\x1b" not in shown
    counts = json.loads(CliRunner().invoke(app, [file.name, "--json"]).stdout)["counts"]
    assert (counts["spans"], counts["duplicates"], counts["rejected"], counts["input_tokens"]) == (
        3,
        1,
        1,
        None,
    )
    assert list(tmp_path.iterdir()) == [file]


def test_a_missing_file_is_a_clear_error(tmp_path):
    with pytest.raises(TracelakeError, match="No such file"):
        CliRunner().invoke(app, [str(tmp_path / "none")], catch_exceptions=False)
