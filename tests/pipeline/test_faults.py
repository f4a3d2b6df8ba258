"""After each fault, the next run gives the spans, segments and observations of a clean run."""

import gzip
import json
import shutil
import signal
import subprocess
from itertools import count
from random import Random

import pytest

from tests.pipeline import victim
from tests.pipeline.faulty_proxy import faulty_proxy
from tests.pipeline.victim import EVERY_STAGE
from tests.support import LATER, Pipeline, trace
from tests.traffic import random_traffic
from tracelake.errors import is_storage_failure
from tracelake.lake import Lake
from tracelake.lake.storage import open_store
from tracelake.lake.tables import TABLES

TRACES = random_traffic(Random(7), conversations=24)
EARLY, LATE = (
    TRACES[::2],
    [*TRACES[1::2], trace("feedback", feedback={"name": "thumbs_up"}), {"broken": True}],
)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    pipeline = Pipeline(tmp_path_factory.mktemp("clean"))
    pipeline.drop(TRACES)
    pipeline.observe()
    return pipeline.results()


def assert_whole(pipeline, clean):
    assert pipeline.results() == clean
    snapshot = Lake(pipeline.settings["lake"]).published()
    for name, table in TABLES.items():
        assert not snapshot.scan(table).select(table.key).collect().is_duplicated().any(), name
        assert not (name.endswith("_queue") and snapshot.count(table)), name
    assigned = pipeline.table("pattern_assignments")
    assert set(assigned["observation_id"]) <= {row["observation_id"] for row in clean["observations"]}
    assert set(assigned["pattern_id"]) <= set(pipeline.table("patterns")["pattern_id"])


@pytest.mark.parametrize("stage", EVERY_STAGE)
def test_a_kill_around_every_commit_of_every_stage(tmp_path, clean, stage):
    pipeline = Pipeline(tmp_path)
    pipeline.drop(EARLY)
    pipeline.do(*EVERY_STAGE)
    published = Lake(pipeline.lake).published().count(TABLES["spans"])
    pipeline.drop(LATE)
    for earlier in EVERY_STAGE[: EVERY_STAGE.index(stage)]:
        earlier(pipeline.context(LATER))
    shutil.copytree(pipeline.lake, tmp_path / "before")
    rest = [stage, victim.publish] if stage is EVERY_STAGE[-1] else [stage]
    for step in count():
        process = victim.start(pipeline, rest, die_at=step)
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        seen = Lake(pipeline.lake).published()
        spans = seen.scan(TABLES["spans"]).collect().height
        assert spans in (published, len(TRACES))
        assert seen.scan(TABLES["segments"]).collect()["span_count"].sum() == spans, "half a job is visible"
        pipeline.do(*EVERY_STAGE)
        assert_whole(pipeline, clean)
        shutil.rmtree(pipeline.lake)
        shutil.copytree(tmp_path / "before", pipeline.lake)
    assert step >= 3, "the stage committed nothing"


def test_three_runs_at_once_on_a_new_lake(pipeline, clean):
    pipeline.drop(EARLY)
    pipeline.drop(LATE)
    processes = [victim.start(pipeline) for _ in range(3)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    pipeline.do(*EVERY_STAGE)
    assert_whole(pipeline, clean)
    assert (pipeline.table("feedback").height, pipeline.table("rejects").height) == (1, 1)


def test_an_s3_server_that_fails_stalls_and_loses_answers(tmp_path, s3, s3_port, monkeypatch, clean):
    pipeline = Pipeline(tmp_path, lake=s3)
    pipeline.drop(EARLY)
    pipeline.drop(LATE)
    random, writes, allowed = Random(0), count(), [0]

    def choose_fault(method, path):
        if method != "PUT":
            return random.choices([None, "busy", "stall"], [400, 8, 1])[0]
        if next(writes) > allowed[0]:
            return "deny"
        return random.choices([None, "busy", "lose_answer"], [10, 1, 3 if path.endswith(".json") else 1])[0]

    with faulty_proxy(s3_port, choose_fault) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        for allowed[0] in (4, 15, 40, 70):
            with pytest.raises(Exception) as failure:
                pipeline.do(*EVERY_STAGE)
            assert is_storage_failure(failure.value)
        allowed[0] = 10**9
        pipeline.do(*EVERY_STAGE)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_port}")
    assert_whole(pipeline, clean)


def test_a_disk_that_fills_up(pipeline, clean):
    def mount(options):
        return subprocess.run(
            ["mount", "-t", "tmpfs", "-o", options, "tmpfs", pipeline.lake], capture_output=True
        )

    pipeline.lake.mkdir()
    if not shutil.which("mount") or mount("size=16k").returncode:
        pytest.skip("mounting a small file system needs root on Linux")
    try:
        pipeline.drop(EARLY)
        pipeline.drop(LATE)
        for kilobytes in range(32, 8192, 96):
            try:
                pipeline.do(*EVERY_STAGE)
                break
            except Exception as error:
                assert is_storage_failure(error)
                assert mount(f"remount,size={kilobytes}k").returncode == 0
        assert 400 < kilobytes < 8000
        assert_whole(pipeline, clean)
    finally:
        subprocess.run(["umount", "--lazy", pipeline.lake], check=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_is_read_while_it_is_being_written(pipeline, clean, pack):
    content = pack("".join(json.dumps(t) + "\n" for t in TRACES).encode())
    for size in (0, 1, 30, len(content) // 2, len(content) - 3, len(content)):
        pipeline.drop(content[:size], "upload")
        pipeline.observe()
    assert pipeline.results() == clean
    assert pipeline.table("rejects").is_empty()


def test_a_file_that_the_store_refuses_is_listed_and_lands_later(tmp_path, s3, s3_port, monkeypatch):
    pipeline = Pipeline(tmp_path, inbox=s3)
    for name, traces in (("fine", EARLY), ("locked", TRACES)):
        open_store(s3).put(name, Pipeline(tmp_path).drop(traces))
    with faulty_proxy(s3_port, lambda method, path: "deny" if path.endswith("locked") else None) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        assert pipeline.land().spans == len(EARLY)
    assert pipeline.table("rejects")["file"].to_list() == [f"{s3}/locked"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_port}")
    assert pipeline.land().spans == len(TRACES) - len(EARLY)
    assert pipeline.table("rejects").is_empty()
