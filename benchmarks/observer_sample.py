"""Struggle and environment observations to check by reading: `python -m benchmarks.observer_sample DATA`.

It prints a random sample of those made on the public sets, each with the turns around its evidence.
"""

import argparse
import random
from pathlib import Path

from tracelake.conversations.segment import Segment
from tracelake.observe.findings import Finding, most_telling
from tracelake.observe.local.observer import LocalObserver
from tracelake.observe.local.sentences import clip
from training.datasets import read_set
from training.fitting import OUTCOME_SETS

_SETS = (*OUTCOME_SETS, "agent_failures", "conture")
_LENSES = ("agent_struggle", "environment_issue")


def trouble_in(data: Path) -> list[tuple[str, Segment, Finding]]:
    found = []
    for name in _SETS:
        segments = [segment for conversation in read_set(data / name) for segment in conversation.segments]
        for segment, analysis in zip(segments, LocalObserver().observe(segments), strict=True):
            found += [(name, segment, f) for f in most_telling(analysis.findings) if f.lens in _LENSES]
    return found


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
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--around", type=int, default=3, help="Turns to show on each side of the evidence.")
    options = parser.parse_args()
    found = trouble_in(options.data)
    print(f"{options.count} of {len(found):,} observations")
    for number, (name, segment, finding) in enumerate(
        random.Random(options.seed).sample(found, options.count), 1
    ):
        print(f"\n{number}. {name} {segment.row['conversation_id']} {finding.label}: {finding.summary}")
        print_turns(segment, finding, options.around)


if __name__ == "__main__":
    main()
