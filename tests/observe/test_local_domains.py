"""Chats from domains that no data set covers. Each heading lists all that should be found, and no more."""

import pytest

from tracelake.observe.findings import most_telling
from tracelake.observe.local.observer import LocalObserver
from training.chats import parse_chat, read_chats

CHATS = dict(read_chats("other_domains.txt"))
RESOLUTIONS = {"resolved", "blocked", "abandoned"}


def observed(heading):
    (analysis,) = LocalObserver().observe([parse_chat(CHATS[heading])])
    return most_telling(analysis.findings)


@pytest.mark.parametrize("heading", CHATS)
def test_trouble_is_found_and_healthy_traffic_is_left_alone(heading):
    expected = set(heading.partition(":")[0].split())
    findings = observed(heading)
    found = {f.label for f in findings if f.lens in ("agent_struggle", "environment_issue")}
    assert found == expected - RESOLUTIONS
    assert expected & RESOLUTIONS <= {finding.resolution for finding in findings}


def resolution(heading):
    return next(finding for finding in observed(heading) if finding.lens == "task_resolution")


def test_an_unsupported_answer_is_resolved_only_at_a_low_confidence():
    doubted = resolution("unsupported_claim: a wrong figure")
    assert doubted.confidence < 0.3 < 0.5 < resolution("resolved: an answer from the handbook").confidence
    assert "do not support" in doubted.summary


@pytest.mark.parametrize("heading", ["resolved: German, healthy", "resolved: Japanese, healthy"])
def test_another_language_is_no_reason_to_doubt_the_outcome(heading):
    assert resolution(heading).confidence > 0.6
