"""The demo's traffic through the real stages, read with the real commands."""

import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from tests.support import LATER, Pipeline
from tracelake.alerts import raise_alerts
from tracelake.cli import pattern_views
from tracelake.cli.main import app
from tracelake.demo.traffic import make_traffic
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    pipeline = Pipeline(tmp_path_factory.mktemp("demo"))
    pipeline.demo, pipeline.traces = make_traffic(LATER, conversations=700)
    pipeline.drop(pipeline.traces)
    pipeline.observe()
    pipeline.do(recluster, assign)
    return pipeline


def tracelake(lake, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--lake", str(lake)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def records(lake, *arguments):
    return [json.loads(line) for line in tracelake(lake, *arguments, "--json").splitlines()]


def test_the_demo_is_all_analysed_and_the_same_at_any_time(shop):
    assert set(shop.table("segments")["status"]) == {"analysed"}
    _, later = make_traffic(LATER + timedelta(hours=77), conversations=700)
    assert [t | {"timestamp": 0} for t in later] == [t | {"timestamp": 0} for t in shop.traces]


def test_the_regression_tops_the_list_and_leads_to_its_commit_and_conversations(shop):
    top = records(shop.lake, "patterns", "list")[0]
    assert top["state"] in ("new", "escalating")
    [detail] = records(shop.lake, "patterns", "show", top["pattern_id"][:8])
    assert detail["since_version"] == shop.demo.bad_commit
    shown = tracelake(shop.lake, "patterns", "show", top["pattern_id"][:8])
    assert detail["observations"][0]["conversation_id"] in shown


def test_compare_finds_the_regression(shop):
    commits = shop.demo.good_commit, shop.demo.bad_commit
    [found] = records(shop.lake, "compare", *commits)
    worse = [row for row in found["measures"] if row["verdict"] == "worse" and row["kind"] == "pattern"]
    assert any("get_order" in row["name"] for row in worse)
    assert worse[0]["pattern_id"][:8] in tracelake(shop.lake, "compare", *commits)


def test_the_regression_fires_one_alert_and_the_days_before_it_none(shop, tmp_path):
    shutil.copytree(shop.lake, tmp_path / "lake")
    copy, deployed_at = Pipeline(tmp_path), shop.demo.deployed_at
    for hours in (-200, -100, -24, 0, 4, 24, 48, 72):
        copy.do(raise_alerts, now=deployed_at + timedelta(hours=hours))
    [alert] = copy.table("alerts").to_dicts()
    assert alert["raised_at"] > deployed_at
    assert (alert["recipe_git_commit_sha"], alert["status"]) == (shop.demo.bad_commit, "open")


def test_corrections_take_prefixes_and_show_in_the_list(shop, tmp_path):
    lake = shutil.copytree(shop.lake, tmp_path / "lake")
    options = "patterns", "list", "--lens", "user_intent", "--runtime-group", "shop-support"
    kept, merged, muted, *_ = before = records(lake, *options)

    tracelake(lake, "patterns", "rename", kept["pattern_id"][:8], "[red]Parcels[/red]")
    tracelake(lake, "patterns", "merge", merged["pattern_id"][:8], kept["pattern_id"][:8])
    tracelake(lake, "patterns", "mute", muted["pattern_id"][:8])

    after = {row["name"]: row["conversations"] for row in records(lake, *options)}
    assert len(after) == len(before) - 2
    assert after["[red]Parcels[/red]"] > kept["conversations"]
    assert "[red]Parcels[/red]" in tracelake(lake, *options)
    tracelake(lake, "patterns", "mute", muted["pattern_id"][:8], "--undo")
    assert len(records(lake, *options)) == len(before) - 1


def test_the_list_fits_80_columns_and_passes_on_no_escapes(world, monkeypatch):
    world.pattern("p1")["name"] = "\x1b]0;title\x07" + "long " * 40
    world.daily([1, 2, 3], name="p1")
    world.publish()
    monkeypatch.setattr(pattern_views, "room", lambda: 80)
    shown = tracelake(world.lake.uri, "patterns", "list")
    assert max(map(len, shown.splitlines())) == 80
    assert "\x1b" not in shown


def test_reads_import_no_heavy_library():
    code = "import sys, tracelake.query.trends; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "sklearn", "onnxruntime", "umap", "dagster"} & set(loaded.split())
