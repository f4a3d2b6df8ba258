import json
from random import Random

import pytest

from benchmarks.trends_compare import count_false_findings
from tracelake.errors import TracelakeError
from tracelake.query.scope import EVERYTHING
from tracelake.query.trends import compare


def verdicts(comparison):
    return dict(comparison.changes["name", "verdict"].rows())


def add_intents(world, commit, **sizes_and_faults):
    for intent, (size, faults) in sizes_and_faults.items():
        world.pattern(intent, lens="user_intent")
        world.add(0, size, {intent: size, "fault": faults}, commit)


def test_changes_come_with_intervals_and_a_direction(world):
    world.add(0, 400, {"worse": 8, "fixed": 60, "same": 40}, "a", cost_usd=0.01, duration_ms=0.1)
    world.add(1, 200, {"worse": 30, "fixed": 2, "same": 22}, "b", cost_usd=0.02, duration_ms=0.1)

    [found] = compare(world.publish(), EVERYTHING, "a", "b")

    assert verdicts(found) == {"worse": "worse", "fixed": "better", "Cost of a conversation": "worse"}
    row = found.measures.filter(name="worse").row(0, named=True)
    assert (row["a"], row["b"]) == (0.02, 0.15)
    assert 0.08 < row["low"] < row["difference"] < row["high"] < 0.19


def test_a_change_that_the_mix_of_intents_explains_is_called_that(world):
    add_intents(world, "a", refund=(100, 40), track=(400, 8))
    add_intents(world, "b", refund=(400, 160), track=(100, 2))
    [found] = compare(world.publish(), EVERYTHING, "a", "b")
    assert verdicts(found) == {"refund": "changed", "track": "changed", "fault": "mix"}
    assert "mix of intents explains" in found.notes[0]


def test_a_regression_that_the_mix_hides_is_found(world):
    add_intents(world, "a", refund=(400, 120), track=(100, 2))
    add_intents(world, "b", refund=(100, 65), track=(400, 57))
    [found] = compare(world.publish(), EVERYTHING, "a", "b")
    assert found.measures.filter(name="fault")["difference", "verdict"].rows() == [(0, "worse")]


def test_a_pattern_is_a_share_of_the_runtime_groups_that_involve_its_agent(world):
    world.pattern("fault", runtime_group="researcher")
    for commit, faults in (("a", 2), ("b", 30)):
        world.add(0, 100, {"fault": faults}, commit, runtime_group="orchestrator")
        world.add(0, 300, commit=commit, runtime_group="billing")
    [found] = compare(world.publish(), EVERYTHING, "a", "b")
    assert found.changes["name", "a", "b"].rows() == [("fault", 0.02, 0.3)]


@pytest.mark.parametrize("cost", [0.1, 0.003, 7e-5])
def test_a_constant_never_changes(world, cost):
    world.add(0, 37, commit="a", cost_usd=cost)
    world.add(0, 91, commit="b", cost_usd=cost)
    assert compare(world.publish(), EVERYTHING, "a", "b")[0].measures["verdict"].to_list() == ["unclear"]


def test_thin_data_is_called_thin(world):
    world.add(0, 12, {"fault": 1}, "a")
    world.add(1, 9, {"fault": 3}, "b")
    world.add(2, 9, commit="c", status="open")
    lake = world.publish()
    for other in "bc":
        [found] = compare(lake, EVERYTHING, "a", other)
        assert found.too_thin
        assert found.changes.is_empty()
        assert "too thin" in found.notes[-1]


def test_environments_are_compared_apart(world):
    world.add(0, 200, {"fault": 4}, "a", environment="production")
    world.add(1, 100, {"fault": 2}, "b", environment="production")
    world.add(1, 100, {"fault": 60}, "b", environment="staging")
    world.add(1, 100, {"fault": 60}, "c", environment="staging")
    lake = world.publish()

    [found] = compare(lake, EVERYTHING, "a", "b")
    assert (found.environment, found.b_conversations, verdicts(found)) == ("production", 100, {})
    with pytest.raises(TracelakeError, match="never pooled"):
        compare(lake, EVERYTHING, "a", "c")
    assert verdicts(compare(lake, EVERYTHING, "production", "staging", by="environment")[0]) == {
        "fault": "worse"
    }


def test_mixed_unattributed_and_unanalysed_conversations_are_counted_apart(world):
    for commit, size in (("a", 5), ("b", 6), (None, 3)):
        world.add(0, size, commit=commit)
    world.add(0, 2, commit="b", status="pending")
    world.conversation(0, commit="a", key=-1)
    world.conversation(1, commit="b", key=-1)
    [found] = compare(world.publish(), EVERYTHING, "a", "b")
    assert (found.a_conversations, found.b_conversations) == (5, 6)
    assert found.left_out == {"mixed": 1, "unattributed": 3, "not_analysed": 2}


@pytest.mark.parametrize("key", ["tier", "app.tier", "plan d'accès", 'a"b'])
def test_any_metadata_key_can_be_compared(world, key):
    world.add(0, 100, {"fault": 1}, metadata=json.dumps({key: "free"}))
    world.add(0, 100, {"fault": 30}, metadata=json.dumps({key: 2}))
    [found] = compare(world.publish(), EVERYTHING, "free", "2", by=f"metadata.{key}")
    assert verdicts(found) == {"fault": "worse"}


def test_commits_may_be_abbreviated_on_either_side(world):
    for commit in ("abc1234", "abd" + "0" * 37):
        world.add(0, 2, commit=commit)
    lake = world.publish()
    assert compare(lake, EVERYTHING, "abc1234" + "f" * 33, "ABD")[0].a == "abc1234"
    with pytest.raises(TracelakeError, match="could be any of"):
        compare(lake, EVERYTHING, "ab", "abd")
    with pytest.raises(TracelakeError, match=r"commonest are .*abc1234"):
        compare(lake, EVERYTHING, "fff", "abd")


def test_lopsided_random_splits_with_long_tailed_costs_rarely_raise_anything(world):
    random = Random(0)
    for _ in range(800):
        patterns = [f"p{number}" for number in range(1, 30) if random.random() < 0.3 / number]
        world.conversation(0, patterns, cost_usd=random.lognormvariate(0, 2))
    assert count_false_findings(world.publish(), 100, 0.1, "a") <= 5
