from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import polars as pl
import pytest
from deltalake import DeltaTable

from tests.support import START
from tracelake.errors import TracelakeError
from tracelake.lake import HistoryExpired, Lake, Window
from tracelake.lake.housekeeping import compact, expire_history, purge_history
from tracelake.lake.table import TEXT
from tracelake.lake.tables import TABLES
from tracelake.lake.tables.derived import OBSERVATIONS, SEGMENTS


@pytest.fixture(params=["folder", "s3"])
def lake(request, tmp_path):
    odd_name = tmp_path / "my lake (é) [1]"
    return Lake(request.getfixturevalue("s3") if request.param == "s3" else odd_name, create=True)


def observations(ids, summary="original"):
    rows = [
        {"observation_id": str(i), "observed_at": START + timedelta(microseconds=i), "summary": summary}
        for i in ids
    ]
    return OBSERVATIONS.frame(rows)


def add(lake, ids):
    lake.transact(lambda tx: tx.append(OBSERVATIONS, observations(ids)))


def test_an_upsert_into_10000_rows_in_one_file(lake):
    add(lake, range(10_000))
    lake.transact(lambda tx: tx.upsert(OBSERVATIONS, observations(range(9_000, 11_000), "second")))
    rows = pl.read_delta(f"{lake.uri}/observations")
    assert rows["observation_id"].n_unique() == rows.height == 11_000
    assert dict(rows["summary"].value_counts().iter_rows()) == {"original": 9_000, "second": 2_000}


def test_readers_see_only_what_is_published_and_can_go_back(lake):
    add(lake, [1])
    assert lake.published().count(OBSERVATIONS) == 0
    first = lake.publish()
    add(lake, [2])
    assert lake.published().count(OBSERVATIONS) == 1
    assert lake.publish() == lake.publish()
    assert lake.published().count(OBSERVATIONS) == 2
    assert lake.published(first.number).count(OBSERVATIONS) == 1
    with pytest.raises(HistoryExpired):
        lake.published(999)


def test_racing_read_modify_writes_are_serialized(lake):
    def add_next(tx):
        number = tx.count(OBSERVATIONS)
        tx.append(OBSERVATIONS, observations([number]))
        tx.append(SEGMENTS, SEGMENTS.frame([{"segment": number, "started_at": START}]))

    def write(_):
        own = Lake(lake.uri)
        for _ in range(4):
            own.transact(add_next)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert sorted(map(int, pl.read_delta(f"{lake.uri}/observations")["observation_id"])) == list(range(12))
    assert sorted(pl.read_delta(f"{lake.uri}/segments")["segment"]) == list(range(12))


def test_racing_to_create_a_table_defines_it_once(tmp_path):
    for attempt in range(10):
        lakes = [Lake(tmp_path / str(attempt), create=True) for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda lake: lake.current(SEGMENTS), lakes))
        assert DeltaTable(f"{lakes[0].uri}/segments").version() == 0


def test_a_commit_outlives_a_change_of_retention_under_it(lake, monkeypatch):
    commit = DeltaTable.create_write_transaction

    def commit_after_upkeep(*arguments, **options):
        Lake(lake.uri).logs["observations"].expire(history_days=7)
        commit(*arguments, **options)

    monkeypatch.setattr(DeltaTable, "create_write_transaction", commit_after_upkeep)
    add(lake, [1])
    assert pl.read_delta(f"{lake.uri}/observations")["observation_id"].to_list() == ["1"]


def test_a_window_finds_a_row_between_two_milliseconds(lake):
    add(lake, [1_500])
    at = START + timedelta(microseconds=1_500)
    snapshot = lake.current(OBSERVATIONS)
    assert snapshot.scan(OBSERVATIONS, Window(at, at + timedelta(microseconds=1))).collect().height == 1
    assert snapshot.scan(OBSERVATIONS, Window(end=at)).collect().height == 0
    assert pl.scan_delta(f"{lake.uri}/observations").filter(observed_at=at).collect().height == 1


def test_compaction_and_expiry_keep_rows_and_old_readers(lake):
    for number in range(5):
        add(lake, [number])
    before = lake.published(lake.publish().number)
    assert compact(lake) == 5
    assert expire_history(lake, days=35) == 0
    assert len(lake.published().files(OBSERVATIONS)) == 1
    assert (
        lake.published().scan(OBSERVATIONS).collect().height
        == before.scan(OBSERVATIONS).collect().height
        == 5
    )
    assert compact(lake) == 0


def test_expiry_removes_old_files_and_logs_but_not_the_present(tmp_path):
    lake = Lake(tmp_path, create=True)
    for number in range(25):
        add(lake, [number])
    old = lake.publish()
    compact(lake)
    assert expire_history(lake, days=0) == 25
    assert len(list(tmp_path.glob("observations/day=*/*.parquet"))) == 1
    assert len(list(tmp_path.glob("observations/_delta_log/*.json"))) < 25
    lake = Lake(tmp_path)
    add(lake, [25])
    assert lake.published(lake.publish().number).scan(OBSERVATIONS).collect().height == 26
    with pytest.raises(HistoryExpired):
        lake.published(old.number)


def test_a_purge_never_takes_the_files_of_a_commit_in_flight(tmp_path, monkeypatch):
    lake = Lake(tmp_path, create=True)
    append = lake.journal.append

    def purge_first(entry):
        monkeypatch.undo()
        purge_history(Lake(tmp_path))
        append(entry)

    monkeypatch.setattr(lake.journal, "append", purge_first)
    add(lake, [1])
    assert pl.read_delta(tmp_path / "observations").height == 1


def test_text_columns_have_no_statistics(tmp_path):
    lake = Lake(tmp_path, create=True)
    add(lake, [1])
    lake.publish()
    assert not any(b"original" in path.read_bytes() for path in tmp_path.rglob("*.json"))
    for name, table in TABLES.items():
        indexed = DeltaTable(tmp_path / name).metadata().configuration.get("delta.dataSkippingStatsColumns")
        assert indexed is None or table.schema[indexed] != TEXT


def test_a_missing_or_newer_lake_is_refused(tmp_path):
    with pytest.raises(TracelakeError, match="no lake"):
        Lake(tmp_path)
    Lake(tmp_path, create=True).write_note("format", {"version": 99})
    with pytest.raises(TracelakeError, match="format 99"):
        Lake(tmp_path)
