"""Two workers that share only S3, Redis and Dagster's Postgres."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from random import Random

import pytest

from tests.pipeline.commands import BIN
from tests.pipeline.victim import EVERY_STAGE
from tests.servers import free_ports, is_listening, kill, program, running, wait_for
from tests.support import Pipeline
from tests.traffic import random_traffic
from tracelake.lake import Lake
from tracelake.lake.storage import open_store

pytest.importorskip("dagster_celery", reason="needs the celery extra")


@contextmanager
def postgres(port, log):
    # Postgres refuses to run as root, and another user cannot enter pytest's folders.
    as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
    initdb, server = program("initdb"), program("postgres")
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            shutil.chown(folder, **as_user)
        subprocess.run(
            [initdb, "-D", folder, "-U", "test", "-A", "trust", "--no-sync"],
            check=True,
            cwd=folder,
            **as_user,
        )
        command = [server, "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]
        with running(command, log, cwd=folder, **as_user):
            wait_for(lambda: "ready to accept" in log.read_text(), "Postgres")
            yield f"postgresql+psycopg2://test@127.0.0.1:{port}/postgres"


def test_two_workers_give_the_single_machine_result_even_when_one_is_killed(tmp_path, s3):
    single = Pipeline(tmp_path / "single")
    traces = random_traffic(Random(3), conversations=120)
    for number in range(6):
        path = single.drop(traces[number::6], f"{number}.jsonl")
        open_store(f"{s3}/inbox").put(path.name, path)
    single.do(*EVERY_STAGE)

    redis_port, postgres_port = free_ports(2)
    with ExitStack() as stack:
        redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
        stack.enter_context(running(redis, tmp_path / "redis.log", cwd=tmp_path))
        database = stack.enter_context(postgres(postgres_port, tmp_path / "postgres.log"))
        wait_for(lambda: is_listening(redis_port), "Redis")

        def start(name, *command):
            home = tmp_path / name
            home.mkdir()
            storage = f"storage: {{postgres: {{postgres_url: '{database}'}}}}\ntelemetry: {{enabled: false}}"
            (home / "dagster.yaml").write_text(storage)
            environment = os.environ | {
                "DAGSTER_HOME": str(home),
                "TRACELAKE_INBOX": f"{s3}/inbox",
                "TRACELAKE_LAKE": f"{s3}/lake",
                "TRACELAKE_DAGSTER__CELERY_BROKER": f"redis://127.0.0.1:{redis_port}/0",
                "TRACELAKE_DAGSTER__SHARDS": "2",
                "TRACELAKE_DAGSTER__REDELIVER_SECONDS": "20",
            }
            return stack.enter_context(running(command, home / "log", cwd=home, env=environment))

        def said(name):
            return (tmp_path / name / "log").read_text()

        def job(name, *options):
            definitions = ("-m", "tracelake.dagster_project.definitions")
            return start(
                name, sys.executable, "-m", "dagster", "job", "execute", *definitions, "-j", name, *options
            )

        worker = (
            BIN / "celery",
            "-A",
            "tracelake.dagster_project.worker",
            "worker",
            "-Q",
            "dagster",
            "-c",
            "1",
        )
        workers = {name: start(name, *worker, "-n", name, "-l", "info") for name in ("first", "second")}
        wait_for(lambda: all(" ready." in said(name) for name in workers), "the workers")
        tick = job("tick", "--tags", '{"dagster/partition": "2026-06-01"}')

        def observing():
            if tick.poll() is not None:
                pytest.fail(said("tick"))
            return [name for name in workers if 'Started execution of step "observe.observe_' in said(name)]

        victim = wait_for(observing, "a worker to start observing", 300)[0]
        kill(workers[victim])
        assert "execute_plan" in said("first") and "execute_plan" in said("second")
        assert tick.wait(400) == 0, said("tick")
        assert job("recluster").wait(300) == 0, said("recluster")

    shared = Pipeline(tmp_path / "shared", lake=f"{s3}/lake")
    assert shared.results() == single.results()
    assert Lake(f"{s3}/lake").published().number == Lake(f"{s3}/lake").journal.newest().number
    patterns = [
        set(pipeline.table("patterns").select("pattern_id", "name").rows()) for pipeline in (shared, single)
    ]
    assert patterns[0] == patterns[1] != set()
