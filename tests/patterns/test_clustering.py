import os
import subprocess
import sys
from collections import Counter
from itertools import product
from random import Random

import polars as pl
import pytest

from benchmarks.patterns_data import patterns_found, score
from tests.patterns.world import SIX_THEMES, World, labelled_requests, requests
from tracelake.patterns import grouping, recluster, revision
from tracelake.patterns.assign import assign
from tracelake.patterns.maps import map_markdown


def test_six_themes_are_six_patterns_with_distinct_names_and_examples(themes):
    assert {themes.pattern_of(theme) for theme in SIX_THEMES} == themes.names().keys()
    assert len(set(themes.names().values())) == 6
    for id, pattern in themes.patterns().items():
        members = themes.members().filter(pattern_id=id)
        phrase = pattern["name"].removeprefix("Requests like “").lower().rstrip("?”")
        assert set(pattern["example_ids"]) <= set(members["observation_id"])
        assert len(pattern["example_ids"]) == 5
        assert members["topic"].str.to_lowercase().str.contains(phrase, literal=True).any()
        assert not phrase.startswith(("hi", "hello", "okay", "excuse")) and "please" not in phrase


def test_a_second_run_changes_nothing(themes):
    before = themes.store.publish().versions
    report = themes.night()
    assert (report.scopes, report.skipped, report.patterns) == (0, 1, 6)
    assert themes.store.publish().versions == before


def test_an_empty_lake_says_why_it_has_no_pattern(world):
    assert world.night().notes == ["No pattern yet: there are no observations."]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_tiny_scope_says_why_it_has_no_pattern(world, size):
    world.add("refund", size)
    report = world.night()
    assert (report.patterns, report.failed) == (0, 0)
    notes = " ".join(report.notes)
    assert f"fewer than 10 observations in the window: default/no group/user_intent ({size})" in notes
    assert "with no observation: task_resolution" in notes


def test_twenty_observations_are_enough(world):
    world.add_themes(["refund", "weather", "music"], stop=7)
    world.night()
    assert len({world.pattern_of(theme) for theme in ("refund", "weather", "music")}) == 3


@pytest.mark.parametrize("lens", ["user_intent", "environment_issue"])
def test_200_copies_of_one_summary_are_one_pattern(world, lens):
    world.add("copy", ["The search index is out of date."] * 200, lens=lens)
    world.night()
    assert world.names() == {world.pattern_of("copy"): "The search index is out of date"}
    assert world.table("embeddings").height == 1


def test_one_theme_in_many_wordings_is_one_pattern(world):
    world.add("password", 120)
    world.night()
    assert list(world.names()) == [world.pattern_of("password")]


def test_five_closely_related_card_intents_are_several_patterns(world):
    wanted = {"card_arrival", "card_linking", "card_not_working", "lost_or_stolen_card", "card_swallowed"}
    texts = labelled_requests("banking77")
    world.add_all([row for row in texts if row[0] in wanted])
    world.night()
    result = score(
        patterns_found(world.store), dict(world.members().select("conversation_id", "label").rows())
    )
    assert 4 <= result.patterns <= 10 and result.accuracy > 0.65


def test_causes_of_one_tools_failure_stay_apart_and_its_values_do_not(world):
    causes = {
        "missing": "`get_order` failed (order #W{} not found).",
        "403": "`get_order` failed (HTTP 403 for /orders/{}).",
        "503": "`get_order` failed (HTTP 503 for /orders/{}).",
        "slow": "`get_order` timed out after {} ms.",
    }
    texts = [(cause, text.format(1_000 + number)) for cause, text in causes.items() for number in range(12)]
    world.add_all(texts, lens="environment_issue")
    world.night()
    assert len({world.pattern_of(cause) for cause in causes}) == len(world.names()) == 4


def test_causes_of_one_tools_failure_stay_apart_in_a_language_models_words(world):
    causes = {
        "slow": ("The get_order tool timed out", "The get_order request hit its timeout"),
        "denied": ("The get_order tool was not authorised", "get_order returned 403 Forbidden"),
        "missing": ("The get_order tool could not find the order", "get_order returned order not found"),
    }
    endings = (
        "",
        " while the user waited",
        " at first",
        ", which blocked the refund",
        ", delaying the reply",
    )
    texts = [(cause, text + end) for cause, own in causes.items() for text in own for end in endings]
    world.add_all(texts, lens="environment_issue")
    for day in (1, 2):
        world.add("slow", [f"get_order timed out{endings[day]}"], day, lens="environment_issue")
        world.night()
        assert len({world.pattern_of(cause) for cause in causes}) == len(world.names()) == 3


def test_requests_group_by_what_is_asked_and_not_by_the_product(world):
    products = ("tent", "water filter", "head torch", "down vest", "trekking poles", "camping stove", "kayak")
    wordings = {
        "return": ("Return the {}", "Send back the {} for a refund", "Start a return for my {}"),
        "warranty": ("How long is the warranty on the {}?", "Is my {} still under warranty?"),
        "stock": ("Is the {} in stock?", "When will the {} be back in stock?"),
    }
    world.add_all([(theme, w.format(p)) for theme, own in wordings.items() for w in own for p in products])
    world.night()
    assert len({world.pattern_of(theme) for theme in wordings}) == len(world.names()) == 3


def test_a_request_has_one_pattern_whether_or_not_its_tool_was_reached(world):
    for theme, tool in {"refund": "Issue credit", "parcel": "Query carrier", "flight": "Hold fare"}.items():
        world.add(theme, [f"{tool}: {text}" for text in requests(theme)[:30]] + requests(theme)[30:60])
    world.night()
    assert (
        len({world.pattern_of(theme) for theme in ("refund", "parcel", "flight")}) == len(world.names()) == 3
    )


def test_outcomes_never_share_a_pattern(world):
    for resolution in ("resolved", "blocked"):
        world.add(
            resolution, ["The refund request ended."] * 10, lens="task_resolution", resolution=resolution
        )
    world.night()
    assert world.pattern_of("resolved") != world.pattern_of("blocked")
    assert len(set(world.names().values())) == 2


def test_scopes_never_share_a_pattern(world):
    scopes = {"a": {"project": "a"}, "b": {"project": "b"}, "c": {"project": "b", "runtime_group": "bot"}}
    for name, columns in scopes.items():
        world.add(name, requests("refund")[:12], **columns)
    world.night()
    assert len({world.pattern_of(name) for name in scopes}) == 3


def test_a_tick_sorts_what_fits_and_leaves_the_rest(themes):
    refunds = themes.pattern_of("refund")
    themes.add("new", requests("refund")[100:105], day=1)
    themes.add("odd", ["Prove that there are infinitely many primes"], day=1)
    report = themes.do(assign)
    assert (report.assigned, report.unassigned) == (5, 1)
    assert themes.pattern_of("new") == refunds
    themes.night()
    assert themes.members().filter(label="odd")["pattern_id"].to_list() == [None]


def test_observations_before_the_window_join_its_patterns(world):
    world.add("old", requests("refund")[50:55], day=-90)
    world.add_themes(["refund", "music"], stop=15)
    world.night()
    assert world.table("clustering_runs")["observation_count"].to_list() == [30]
    assert world.pattern_of("old") == world.pattern_of("refund")


def test_a_rare_new_failure_surfaces_in_a_large_scope_of_repeated_wordings(world):
    common = [(tool, f"`{tool}` timed out.") for tool in ("get_order", "send_mail", "search") * 5_000]
    world.add_all(common, lens="environment_issue")
    world.night()
    world.add("rare", ["`get_order` was denied access."] * 5, day=1, lens="environment_issue")
    assert world.night().created == 1
    assert world.names()[world.pattern_of("rare")] == "`get_order` was denied access"


def test_a_rare_new_theme_surfaces_though_the_sample_misses_it(themes, monkeypatch):
    monkeypatch.setattr(grouping, "SAMPLE_TEXTS", 60)
    before = themes.names()
    themes.add_themes(SIX_THEMES, 30, 110, day=1)
    endings = ("", " again", " at checkout", " on your site", " for me", " since noon")
    themes.add("rare", [f"The TLS certificate has expired{ending}" for ending in endings], day=1)
    themes.night()
    assert themes.names().keys() - before.keys() == {themes.pattern_of("rare")}
    assert {themes.pattern_of(theme) for theme in SIX_THEMES} == before.keys()


def test_shuffled_rows_on_one_thread_and_on_two_give_the_same_patterns(tmp_path):
    # Mixed themes leave many close calls, which any difference in order or rounding would tip.
    pairs = product(SIX_THEMES, SIX_THEMES, range(6))
    texts = [f"{requests(one)[n]} and {requests(other)[n + 6]}" for one, other, n in pairs]
    script = "import sys; from tests.patterns.world import World; World(sys.argv[1]).night()"
    results = []
    for threads in ("1", "2"):
        world = World(tmp_path / threads)
        Random(threads).shuffle(texts)
        world.add("mixed", texts)
        limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), threads)
        subprocess.run(
            [sys.executable, "-c", script, tmp_path / threads], check=True, env=os.environ | limits
        )
        names = world.names()
        results.append(
            {topic: names.get(id) for topic, id in world.members().select("topic", "pattern_id").rows()}
        )
    assert results[0] == results[1]
    assert len(Counter(results[0].values())) > 3


def test_a_poisonous_scope_is_set_aside_and_tried_again(themes, monkeypatch):
    def group(run, topics, *others):
        if topics["topic"].str.contains("poison").any():
            raise ValueError("the secret text of an observation")
        return grouping.group_topics(run, topics, *others)

    before = themes.names()
    themes.add("bad", ["poison"], day=1)
    themes.add("slow", ["`search` timed out."] * 10, day=1, lens="environment_issue")
    with monkeypatch.context() as patch:
        patch.setattr(revision, "group_topics", group)
        report = themes.night()
    assert (report.scopes, report.failed) == (2, 1)
    assert "user_intent keeps its earlier patterns" in report.notes[0] and "secret" not in str(report)
    assert themes.names() == before | {themes.pattern_of("slow"): "`search` timed out"}
    report = themes.do(recluster.recluster)
    assert (report.scopes, report.failed) == (1, 0)


@pytest.mark.parametrize("text", ["", " ", "???", "\x00\x1b[31m", "<script>" * 5_000, "🙂"])
def test_texts_without_words_do_not_fail_a_scope(world, text):
    for lens in ("user_intent", "agent_struggle"):
        world.add(lens, [text] * 12, lens=lens)
    assert world.night().failed == 0
    assert all(name.isprintable() and 0 < len(name) <= 160 for name in world.names().values())


def test_the_map_draws_each_pattern_and_keeps_names_as_text(themes):
    from base64 import b64decode
    from xml.etree import ElementTree

    from tracelake.patterns.corrections import rename

    themes.correct(rename, themes.pattern_of("refund"), "<script>Refunds</script>")
    picture = ElementTree.fromstring(b64decode(map_markdown(themes.store).split("base64,")[1].rstrip(")")))
    assert len(picture.findall("{*}circle")) == 6
    assert "<script>Refunds</script>" in [label.text for label in picture.findall("{*}text")]
    assert themes.table("patterns").select(pl.col("map_x").is_between(0, 1).all()).item()
