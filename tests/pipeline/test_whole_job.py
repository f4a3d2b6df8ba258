"""`tracelake run` and `tracelake demo`, as whole processes."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
from deltalake import DeltaTable

from tests.pipeline.commands import tracelake
from tests.servers import program
from tests.support import public_data
from tracelake.lake.storage import open_store
from tracelake.lake.tables import TABLES
from tracelake.observe.findings import LENSES

ROOT = Path(__file__).parents[2]


def test_real_traces_go_from_a_bucket_to_patterns_and_a_second_run_changes_nothing(s3, tmp_path):
    for name in ("tau_retail", "tau_airline"):
        open_store(f"{s3}/inbox").put(f"{name}.jsonl.gz", public_data(name) / "traces.jsonl.gz")
    lake = f"{s3}/lake"

    def run():
        output = tracelake("run", "--inbox", f"{s3}/inbox", "--lake", lake, cwd=tmp_path).stdout
        return output, {name: DeltaTable(f"{lake}/{name}").version() for name in TABLES}

    output, versions = run()
    assert "Landed 40,359 spans" in output
    assert pl.read_delta(f"{lake}/spans").height == 40_359
    assert pl.read_delta(f"{lake}/conversations")["status"].to_list() == ["analysed"] * 1_385
    assert set(pl.read_delta(f"{lake}/observations")["lens"]) == set(LENSES)
    assert pl.read_delta(f"{lake}/patterns").filter(lens="user_intent").height >= 10
    assert run()[1] == versions

    request = {
        "view": "spans",
        "metrics": [{"aggregation": "count"}],
        "from_timestamp": "2026-01-01T00:00:00Z",
        "to_timestamp": "2027-01-01T00:00:00Z",
    }
    answer = tracelake(
        "metrics", "query", "-", "--lake", lake, cwd=tmp_path, input=json.dumps(request)
    ).stdout
    assert json.loads(answer)["data"][0]["metrics"][0]["value"] == 40_359


def test_the_wheel_is_whole_and_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([program("uv"), "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = set(wheel.namelist())
    folders = {"src/tracelake": "tracelake"} | {
        name: f"tracelake/{name}" for name in ("assets", "sql", "dagster_project")
    }
    sources = {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, package in folders.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert sources - shipped == set()

    (tmp_path / "tracelake.toml").write_text('lake = "real"\n')
    code = "import tracelake.cli.main as m; assert '/site/' in m.__file__; m.main()"
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    demo = subprocess.run(
        [sys.executable, "-c", code, "demo"], cwd=tmp_path, env=installed, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stderr
    assert not (tmp_path / "real").exists()
    shown = set(re.findall(r"\b[0-9a-f]{8}\b", demo.stdout))
    assert (
        len(shown & set(pl.read_delta(tmp_path / "tracelake-demo/lake/patterns")["pattern_id"].str.head(8)))
        >= 5
    )
    assert "tracelake serve" in demo.stdout
