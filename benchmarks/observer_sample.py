"""Struggle and environment observations to check by reading: `python -m benchmarks.observer_sample DATA`.

It prints a random sample of those made on the public sets, each with the turns around its evidence.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from tracelake.conversations.segment import Segment
from tracelake.observe.findings import Finding, most_telling
from tracelake.observe.local.observer import LocalObserver
from tracelake.observe.local.sentences import clip
from training.datasets import read_set
from training.fitting import OUTCOME_SETS

Found = tuple[str, Segment, Finding]

_SETS = (*OUTCOME_SETS, "agent_failures", "conture")
_LENSES = ("agent_struggle", "environment_issue")


def trouble_in(data: Path) -> list[Found]:
    found = []
    for name in _SETS:
        segments = [segment for conversation in read_set(data / name) for segment in conversation.segments]
        for segment, analysis in zip(segments, LocalObserver().observe(segments), strict=True):
            found += [(name, segment, f) for f in most_telling(analysis.findings) if f.lens in _LENSES]
    return found


def draw(found: list[Found], count: int, seed: int, *, per_label: bool) -> list[Found]:
    groups = defaultdict(list)
    for each in found:
        groups[each[2].label if per_label else ""].append(each)
    chance = random.Random(seed)
    return [each for _, own in sorted(groups.items()) for each in chance.sample(own, min(count, len(own)))]


def print_turns(segment: Segment, finding: Finding, around: int) -> None:
    cited = [at for at, turn in enumerate(segment.turns) if turn.span_id in finding.evidence]
    for at, turn in enumerate(segment.turns):
        if turn.role != "system" and any(abs(at - place) <= around for place in cited):
            said = f"{turn.tool} {turn.arguments} -> " if turn.role == "tool" else f"{turn.role}: "
            print(f" {'*' if at in cited else ' '}{at:>3} {clip(said, 300)} {clip(turn.text, 400)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--around", type=int, default=3, help="Turns to show on each side of the evidence.")
    parser.add_argument("--per-label", action="store_true", help="Draw --count of each label.")
    options = parser.parse_args()
    found = trouble_in(options.data)
    drawn = draw(found, options.count, options.seed, per_label=options.per_label)
    print(f"{len(drawn)} of {len(found):,} observations")
    for number, (name, segment, finding) in enumerate(drawn, 1):
        print(f"\n{number}. {name} {segment.row['conversation_id']} {finding.label}: {finding.summary}")
        print_turns(segment, finding, options.around)


if __name__ == "__main__":
    main()
