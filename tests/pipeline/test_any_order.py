from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from tests.support import START, Pipeline
from tests.traffic import random_traffic
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake.housekeeping import compact
from tracelake.observe.observing import observe
from tracelake.run import Shard


@pytest.mark.parametrize("seed", range(8))
def test_any_split_order_and_repetition_of_files_gives_one_clean_run(tmp_path, seed):
    random = Random(seed)
    traces = random_traffic(random)
    # Odd seeds stop the clock in mid-traffic, where some segments are open.
    end = START + timedelta(days=2 if seed % 2 else 30)
    clean = Pipeline(tmp_path / "clean")
    clean.drop(traces)
    clean.observe(now=end)

    messy = Pipeline(tmp_path / "messy")
    delivered = traces + random.sample(traces, len(traces) // 3)
    random.shuffle(delivered)
    cuts = sorted(random.sample(range(1, len(delivered)), 5))
    clocks = sorted(START + (end - START) * random.random() for _ in range(6))
    for first, last, now in zip([0, *cuts], [*cuts, None], clocks, strict=True):
        messy.drop(delivered[first:last], f"{random.random()}.jsonl")
        run = messy.context(now)
        for stage in (land, sessionize, observe, lambda run: compact(run.lake)):
            if random.random() < 0.85:
                stage(replace(run, shard=random.choice([Shard(), Shard(), Shard(0, 2), Shard(1, 2)])))
    messy.observe(now=end)

    assert clean.results()["observations"]
    assert messy.results() == clean.results()
