"""The local observer's outcome and sentiment figures: `python -m benchmarks.observer_quality DATA`.

Each conversation is observed with models that never saw its task group (or its whole set), and scored as
`tracelake evaluate` scores a lake.
"""

import argparse
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from statistics import mean

import polars as pl
from sklearn.model_selection import GroupKFold

from tracelake.observe.findings import Finding, most_telling
from tracelake.observe.local.predictors import (
    LinearModel,
    OutcomeModel,
    load_annoyance_model,
    load_outcome_model,
)
from tracelake.query.evaluation import FEELING, OUTCOME, Detection, score_agreement, score_detection
from training.chats import written_chats
from training.datasets import read_set
from training.fitting import OUTCOME_SETS, Example, as_examples, fit_annoyance, fit_outcome, load_examples

_FOLDS = 5


def signed(findings: Sequence[Sequence[Finding]], score: pl.Expr) -> pl.Series:
    schema = {"at": pl.Int64, "resolution": pl.String, "sentiment": pl.String, "confidence": pl.Float64}
    rows = [
        (at, finding.resolution, finding.sentiment, round(finding.confidence, 3))
        for at, own in enumerate(findings)
        for finding in most_telling(own)
    ]
    scores = dict(pl.DataFrame(rows, schema, orient="row").group_by("at").agg(score=score).iter_rows())
    return pl.Series([scores.get(at) or 0.0 for at in range(len(findings))])


def held_out(
    examples: Sequence[Example],
    fold_of: Callable[[Example], Hashable],
    fit: Callable[[list[Example]], object],
) -> list[tuple[Example, object]]:
    """Each example with a model fitted without its fold. Those whose fold is None only train."""
    folds = dict.fromkeys(fold for example in examples if (fold := fold_of(example)) is not None)
    models = {fold: fit([e for e in examples if fold_of(e) != fold]) for fold in folds}
    return [(example, models[fold_of(example)]) for example in examples if fold_of(example) is not None]


def group_folds(examples: Sequence[Example]) -> dict[tuple[str, str | None], int]:
    folds = {}
    for name in OUTCOME_SETS:
        groups = [example.group for example in examples if example.source == name]
        for fold, (_, held) in enumerate(GroupKFold(_FOLDS).split(groups, groups=groups)):
            folds |= {(name, groups[at]): fold for at in held}
    return folds


def score_outcome(pairs: Sequence[tuple[Example, OutcomeModel]]) -> Detection:
    findings = [example.case.findings(model, load_annoyance_model()) for example, model in pairs]
    return score_detection(
        signed(findings, OUTCOME), pl.Series([not example.success for example, _ in pairs])
    )


def feelings(pairs: Sequence[tuple[Example, LinearModel]]) -> pl.Series:
    return signed([example.case.findings(load_outcome_model(), model) for example, model in pairs], FEELING)


def figures(found: Detection) -> str:
    values = found.auroc, found.precision, found.recall, found.calibration_error
    return f"{found.conversations:,} | " + " | ".join(
        "-" if value is None else f"{value:.3f}" for value in values
    )


def print_outcome(examples: Sequence[Example], written: Sequence[Example]) -> None:
    examples = [example for example in examples if example.success is not None]
    folds = group_folds(examples)

    def fit(known: list[Example]) -> OutcomeModel:
        return OutcomeModel(fit_outcome(known))

    by_group = held_out(examples, lambda e: folds.get((e.source, e.group)), fit)
    by_set = held_out(examples, lambda e: e.source if e.source in OUTCOME_SETS else None, fit)
    print(
        "| Outcome | Conversations | AUROC | Precision | Recall | Calibration error | AUROC, set left out |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    aurocs = []
    for name in OUTCOME_SETS:
        group, whole = (
            score_outcome([p for p in pairs if p[0].source == name]) for pairs in (by_group, by_set)
        )
        aurocs.append((group.auroc, whole.auroc))
        print(f"| {name} | {figures(group)} | {whole.auroc:.3f} |")
    group_mean, set_mean = map(mean, zip(*aurocs, strict=True))
    print(f"| Mean | | {group_mean:.3f} | | | | {set_mean:.3f} |")
    print(f"| Written chats | {figures(score_outcome([(e, load_outcome_model()) for e in written]))} | |")


def print_sentiment(
    examples: Sequence[Example], written: Sequence[Example], rated: Sequence[Example]
) -> None:
    examples = [example for example in examples if example.annoyed is not None]
    star = held_out(examples, lambda e: e.group, lambda known: LinearModel(fit_annoyance(known)))
    shipped = load_annoyance_model()
    print("\n| Sentiment | Conversations | AUROC | Precision | Recall | Calibration error |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, pairs in {"star": star, "Written chats": [(example, shipped) for example in written]}.items():
        annoyed = pl.Series([example.annoyed for example, _ in pairs])
        print(f"| {name} | {figures(score_detection(feelings(pairs), annoyed))} |")
    scores = feelings([(example, shipped) for example in rated])
    ratings = pl.Series([float(example.labels["satisfaction"]) for example in rated])
    print(f"| conture, rated 3 or less | {figures(score_detection(scores, ratings <= 3))} |")
    print(f"\nSpearman correlation with conture's rating: {score_agreement(scores, ratings).spearman:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    data = parser.parse_args().data
    examples, written = load_examples(data), as_examples("written", written_chats())
    print_outcome(examples, written)
    print_sentiment(examples, written, as_examples("conture", read_set(data / "conture")))


if __name__ == "__main__":
    main()
