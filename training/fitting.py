"""Fits the outcome and annoyance models, and exports them as plain arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from tracelake.observe.local.observer import Case, open_cases
from tracelake.observe.local.shipped import Arrays, pack_terms
from training.chats import composed_chats
from training.datasets import Conversation, read_set

OUTCOME_SETS = ("tau_retail", "tau_airline", "workbench", "swe_mini", "intercode_sql", "star", "sgd")
COMPOSED = "composed"
_DEPTH = 6
_FALSE_ALARMS = 0.02
"""The share of users not labelled annoyed who may be called so. Labels miss some who plainly are."""


@dataclass(frozen=True)
class Example:
    source: str
    labels: dict[str, str | None]
    case: Case

    @property
    def group(self) -> str | None:
        return self.labels.get("task_group")

    @property
    def success(self) -> bool | None:
        """Where doing nothing passes, the label says little about the conversation."""
        if self.labels.get("no_action_expected") == "1" or not self.labels.get("success"):
            return None
        return self.labels["success"] == "1"

    @property
    def annoyed(self) -> bool | None:
        return self.labels["user_annoyed"] == "1" if self.labels.get("user_annoyed") else None


def as_examples(source: str, conversations: Sequence[Conversation]) -> list[Example]:
    cases = open_cases([conversation.segments[-1] for conversation in conversations])
    return [Example(source, c.labels, case) for c, case in zip(conversations, cases, strict=True)]


def load_examples(data: Path) -> list[Example]:
    public = [example for name in OUTCOME_SETS for example in as_examples(name, read_set(data / name))]
    return public + as_examples(COMPOSED, composed_chats(2_400))


def fit_outcome(examples: Sequence[Example]) -> Arrays:
    examples = [e for e in examples if e.success is not None and e.case.outcome_signals]
    sizes = Counter(example.source for example in examples)
    weights = [(1_000 / sizes[example.source]) ** 0.7 for example in examples]
    names = list(examples[0].case.outcome_signals)
    rows = np.array([list(example.case.outcome_signals.values()) for example in examples])
    model = HistGradientBoostingClassifier(
        max_iter=220, learning_rate=0.05, max_depth=_DEPTH, min_samples_leaf=30, max_features=0.1,
        max_bins=32, early_stopping=False, random_state=0,
    )  # fmt: skip
    model.fit(rows, [example.success for example in examples], weights)
    return {"signals": pack_terms(names), **export_trees(model)}


def export_trees(model: HistGradientBoostingClassifier) -> Arrays:
    """scikit-learn has no public view of these trees. A test checks that the export predicts as they do."""
    trees = [predictor.nodes for (predictor,) in model._predictors]
    roots = np.cumsum([0, *map(len, trees)])[:-1]
    nodes = np.concatenate(trees)
    offsets, own = np.repeat(roots, list(map(len, trees))), np.arange(len(nodes))
    return {
        "roots": roots,
        "depth": nodes["depth"].max(),
        "signal": nodes["feature_idx"],
        "threshold": nodes["num_threshold"],
        "left": np.where(nodes["is_leaf"], own, nodes["left"] + offsets),
        "right": np.where(nodes["is_leaf"], own, nodes["right"] + offsets),
        "value": nodes["value"],
        "bias": model._baseline_prediction[0, 0],
    }


def fit_annoyance(examples: Sequence[Example]) -> Arrays:
    """Each group has its own intercept, so that a domain of rude users teaches nothing about domains."""
    examples = [e for e in examples if e.annoyed is not None and e.case.sentiment_signals]
    rows = np.array([list(example.case.sentiment_signals.values()) for example in examples])
    annoyed = np.array([example.annoyed for example in examples])
    is_real = np.array([example.source != COMPOSED for example in examples])
    groups = OneHotEncoder(sparse_output=False).fit_transform([[str(example.group)] for example in examples])
    model = LogisticRegression(max_iter=500).fit(np.c_[rows, 3 * groups], annoyed, np.where(is_real, 1, 0.25))
    slopes = model.coef_[0, : rows.shape[1]]
    cut = np.quantile(rows[is_real & ~annoyed] @ slopes, 1 - _FALSE_ALARMS)
    return {"signals": pack_terms(list(examples[0].case.sentiment_signals)), "slopes": slopes, "bias": -cut}
