from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.patterns.world import SIX_THEMES, World, labelled_requests, requests
from tests.support import START
from tracelake.errors import TracelakeError
from tracelake.patterns import grouping, revision
from tracelake.patterns.assign import assign
from tracelake.patterns.centres import Centres
from tracelake.patterns.corrections import merge, mute, rename
from tracelake.patterns.identity import trace_lineage


def test_six_themes_keep_ids_and_names_for_ten_nights_and_a_seventh_gets_a_new_id(tmp_path):
    world = World(tmp_path, window_days=19)
    for day in range(20):
        world.add_themes(SIX_THEMES, 2 * day, 2 * day + 2, day)
    world.night()
    names = world.names()
    assert len(names) == 6
    for day in range(20, 30):
        world.add_themes(SIX_THEMES, 2 * day, 2 * day + 2, day)
        world.night()
        assert world.names() == names
    assert set(world.table("clustering_runs")["observation_count"]) == {240}
    world.add("dentist", 20, day=30)
    report = world.night()
    assert world.names().items() > names.items()
    assert world.names().keys() - names.keys() == {world.pattern_of("dentist")}
    assert [change.split(": ")[1] for change in report.changes] == [
        f"{world.pattern_of('dentist')[:8]} created (found by clustering)"
    ]


def test_a_new_intent_beside_similar_old_ones_is_found_by_its_timing(world):
    texts = labelled_requests("banking77")
    old = [row for row in texts if "transfer" in row[0] or "fee" in row[0] or "charge" in row[0]]
    world.add_all([row for row in old if row[0] != "transfer_fee_charged"])
    world.night()
    before = world.names()
    world.add_all([row for row in old if row[0] == "transfer_fee_charged"], day=1)
    world.night()
    id, held = (
        world.members().filter(label="transfer_fee_charged")["pattern_id"].value_counts(sort=True).row(0)
    )
    assert id in world.names().keys() - before.keys() and held >= 20
    assert world.names().items() > before.items()


def test_a_surge_of_a_known_theme_is_no_new_pattern(themes):
    before = themes.names()
    themes.add("refund", requests("refund")[30:80], day=1)
    themes.night()
    assert themes.names() == before


def test_a_stale_pattern_retires_and_is_recognised_when_it_comes_back(themes):
    music, names = themes.pattern_of("music"), themes.names()
    themes.add_themes(SIX_THEMES[:5], 30, 50, day=40)
    assert themes.night().retired == 1
    assert list(themes.patterns(status="retired")) == [music]
    assert themes.patterns()[music]["retired_at"] == START + timedelta(days=40)
    assert themes.pattern_of("music") == music, "its history stays"
    themes.add("music", requests("music")[60:80], day=45)
    assert themes.night().created == 0
    assert themes.names() == names
    assert themes.patterns()[music]["reason"] == "Came back"


def lump(world, monkeypatch, labels_of):
    """A night whose clustering is dictated, since real texts split and merge only by chance."""

    def group(run, topics, store, corrected, rules):
        result = grouping.Grouping.empty(topics.height)
        themes = dict(world.members().select("topic", "label").rows())
        labels = np.unique([labels_of(themes[topic]) for topic in topics["topic"]], return_inverse=True)[1]
        result.add(np.arange(topics.height), store.read(topics["text_key"]), labels)
        return result

    with monkeypatch.context() as patch:
        patch.setattr(revision, "group_topics", group)
        return world.night()


def test_a_pattern_of_two_themes_splits_and_the_part_records_its_parent(world, monkeypatch):
    world.add_themes(SIX_THEMES[:5])
    world.add("music", 15)
    lump(world, monkeypatch, lambda theme: "weather" if theme == "music" else theme)
    parent = world.pattern_of("music")
    assert parent == world.pattern_of("weather")
    world.add_themes(SIX_THEMES, 30, 32, day=1)
    world.night()
    assert world.pattern_of("weather") == parent
    assert world.patterns()[world.pattern_of("music")]["derived_from_pattern_id"] == parent
    moved = world.members().filter(label="music")["observation_id"][0]
    assert world.table("assignment_history").filter(observation_id=moved)["pattern_id"].n_unique() == 2


def test_two_patterns_of_one_theme_merge_and_history_follows(world, monkeypatch):
    world.add_themes(SIX_THEMES, day=20)
    world.add("twin", requests("refund")[30:40], day=20)
    world.add("twin", requests("refund")[40:45], day=0)
    lump(world, monkeypatch, str)
    twin, heir = world.pattern_of("twin"), world.pattern_of("refund")
    assert twin != heir
    world.add_themes(SIX_THEMES[1:], 30, 32, day=35)
    world.night()
    assert [(id, p["replacement_pattern_id"]) for id, p in world.patterns(status="retired").items()] == [
        (twin, heir)
    ]
    assert set(world.members().filter(label="twin")["pattern_id"]) == {heir}


def test_a_group_that_changed_too_much_does_not_keep_the_id():
    vectors = np.eye(12, dtype=np.float32)
    settled, labels = np.zeros(12, np.int64), np.repeat([0, 1, 2], 4)
    earlier, groups = Centres.around(vectors, settled, [[]]), Centres.around(vectors, labels, [[]] * 3)
    lineage = trace_lineage(groups, labels, earlier, settled, np.array([False]))
    assert (lineage.continues, lineage.parents) == ({}, {0: 0, 1: 0, 2: 0})


def test_a_small_pattern_that_draws_in_many_like_it_keeps_its_id():
    vectors = np.repeat(np.eye(2, dtype=np.float32), 30, axis=0)
    settled, labels = np.repeat([0, 1], [5, 55]), np.repeat([0, 1], 30)
    earlier, groups = Centres.around(vectors, settled, [[]] * 2), Centres.around(vectors, labels, [[]] * 2)
    assert trace_lineage(groups, labels, earlier, settled, np.zeros(2, bool)).continues == {0: 0, 1: 1}


def test_each_run_is_recorded_and_points_to_the_one_before(themes):
    themes.add_themes(SIX_THEMES, 30, 32, day=1)
    themes.night()
    first, second = themes.table("clustering_runs").sort("observation_count").to_dicts()
    assert (second["replaces_run_id"], second["pattern_count"]) == (first["run_id"], 6)
    assert themes.table("assignment_history").height == themes.table("pattern_assignments").height == 192


def test_corrections_survive_later_nights(themes):
    refund, parcel, music, flight = map(themes.pattern_of, ("refund", "parcel", "music", "flight"))
    themes.correct(rename, flight, "Travel")
    themes.correct(mute, music, True)
    themes.correct(merge, parcel, refund)
    for day in (1, 2, 40):
        themes.add_themes(SIX_THEMES, 30 + 2 * day, 50 + 2 * day, day)
        themes.do(assign)
        assert themes.pattern_of("parcel") == refund
        themes.night()
        assert themes.pattern_of("parcel") == themes.pattern_of("refund") == refund
        assert len(themes.names()) == 5 and themes.names()[flight] == "Travel"
        assert list(themes.patterns(muted=True)) == [music]
        assert themes.patterns()[parcel]["replacement_pattern_id"] == refund


def test_a_merge_outlasts_the_retirement_of_both(themes):
    refund, parcel = themes.pattern_of("refund"), themes.pattern_of("parcel")
    themes.correct(merge, parcel, refund)
    themes.add_themes(["music", "weather"], 30, 50, day=40)
    themes.night()
    assert refund not in themes.names()
    themes.add("parcel", requests("parcel")[50:70], day=41)
    themes.night()
    assert themes.pattern_of("parcel") == refund and refund in themes.names()


def test_a_correction_made_during_a_run_is_not_overwritten(themes, monkeypatch):
    flight = themes.pattern_of("flight")

    def group(*arguments):
        themes.correct(rename, flight, "Travel")
        return grouping.group_topics(*arguments)

    monkeypatch.setattr(revision, "group_topics", group)
    themes.add_themes(SIX_THEMES, 30, 32, day=1)
    assert themes.night().scopes == 1
    assert themes.names()[flight] == "Travel"


def test_bad_corrections_are_refused(themes):
    refund, parcel, music = map(themes.pattern_of, ("refund", "parcel", "music"))
    themes.add("slow", ["`search` timed out."] * 10, lens="environment_issue")
    themes.night()
    themes.correct(merge, parcel, refund)
    before = themes.table("patterns").sort("pattern_id")
    for problem, correction in {
        "has that name": (rename, music, themes.names()[refund].upper()),
        "printable": (rename, music, "\x1b[2J"),
        "no pattern": (mute, "unknown", True),
        "into itself": (merge, music, music),
        "already merged": (merge, music, parcel),
        "and lens": (merge, music, themes.pattern_of("slow")),
    }.items():
        with pytest.raises(TracelakeError, match=problem):
            themes.correct(*correction)
    assert themes.table("patterns").sort(pl.col("pattern_id")).equals(before)
