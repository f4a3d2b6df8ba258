"""Scores a lake's observations and patterns against labels."""

from dataclasses import dataclass

import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import Snapshot
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS
from tracelake.query.scope import Scope

_BAND_EDGES = [0.2, 0.4, 0.6, 0.8]


@dataclass(frozen=True)
class Band:
    """Observations of similar confidence."""

    count: int
    confidence: float
    share_right: float


@dataclass(frozen=True)
class Detection:
    """How well one lens finds the bad conversations. A figure that the labels cannot give is None."""

    conversations: int
    bad: int
    flagged: int
    auroc: float | None
    precision: float | None
    recall: float | None
    calibration_error: float | None
    calibration: list[Band]


@dataclass(frozen=True)
class Agreement:
    conversations: int
    spearman: float | None


@dataclass(frozen=True)
class Clustering:
    conversations: int
    intents: int
    patterns: int
    unassigned: int
    accuracy: float
    nmi: float
    ari: float


@dataclass(frozen=True)
class Evaluation:
    labelled: int
    not_in_lake: int
    not_analysed: int
    no_action_expected: int
    """Left out of `outcome`."""
    outcome: Detection | None
    sentiment: Detection | None
    satisfaction: Agreement | None
    intent: Clustering | None


def evaluate(lake: Snapshot, scope: Scope, labels: pl.DataFrame) -> Evaluation:
    """`labels` come from `read_labels`."""
    found = _match(lake, scope, labels)
    analysed = found.filter(pl.col("status") == "analysed")
    if analysed.is_empty():
        why = "is in the lake" if found.is_empty() else "has been analysed yet: see `tracelake status`"
        raise TracelakeError(f"None of the {labels.height:,} labelled conversations {why}.")
    rows = analysed.join(_verdicts(lake, analysed["conversation_key"]), on="conversation_key", how="left")
    rows = rows.with_columns(pl.col("outcome", "feeling").fill_null(0.0)).sort("conversation_key")
    idle = pl.col("no_action_expected").fill_null(False)
    outcomes = rows.filter(~idle).drop_nulls("success")
    feelings, ratings, intents = (
        rows.drop_nulls(name) for name in ("user_annoyed", "satisfaction", "intent")
    )
    return Evaluation(
        labelled=labels.height,
        not_in_lake=labels.height - found.height,
        not_analysed=found.height - analysed.height,
        no_action_expected=rows.filter(idle).drop_nulls("success").height,
        outcome=score_detection(outcomes["outcome"], ~outcomes["success"]) if outcomes.height else None,
        sentiment=score_detection(feelings["feeling"], feelings["user_annoyed"]) if feelings.height else None,
        satisfaction=score_agreement(ratings["feeling"], ratings["satisfaction"]) if ratings.height else None,
        intent=score_clustering(intents["pattern_id"], intents["intent"]) if intents.height else None,
    )


def _match(lake: Snapshot, scope: Scope, labels: pl.DataFrame) -> pl.DataFrame:
    known = lake.scan(CONVERSATIONS).filter(scope.holds())
    known = known.select("conversation_key", "conversation_id", "organization", "project", "status")
    agrees = [
        pl.col(f"{c}_label").is_null() | (pl.col(f"{c}_label") == pl.col(c))
        for c in ("organization", "project")
    ]
    found = known.join(labels.lazy(), on="conversation_id", suffix="_label").filter(agrees).collect()
    twice = found.filter(pl.struct("conversation_id", "organization_label", "project_label").is_duplicated())
    if twice.height:
        name = twice["conversation_id"].sort()[0]
        places = twice.filter(conversation_id=name).select("organization", "project").sort(pl.all())
        raise TracelakeError(
            f"The conversation {name} is in {' and '.join(map('/'.join, places.iter_rows()))}. "
            "Choose with --organization and --project, or add those columns to the labels."
        )
    return found


def worst_signed_confidence(field: str, good: str) -> pl.Expr:
    """Over a conversation's observations: from -1, surely bad, to 1, surely good. Null without any."""
    sign = (pl.col(field) == good).cast(pl.Int8) * 2 - 1
    return (sign * pl.col("confidence")).min()


OUTCOME = worst_signed_confidence("resolution", "resolved")
FEELING = worst_signed_confidence("sentiment", "positive")


def _verdicts(lake: Snapshot, keys: pl.Series) -> pl.DataFrame:
    assignments = lake.scan_conversations(PATTERN_ASSIGNMENTS, keys).select("observation_id", "pattern_id")
    is_intent = pl.col("lens") == "user_intent"
    by_merit = pl.col("pattern_id").sort_by(~is_intent, -pl.col("confidence"), "segment", "observation_id")
    return (
        lake.scan_conversations(OBSERVATIONS, keys)
        .join(assignments, on="observation_id", how="left")
        .group_by("conversation_key")
        .agg(outcome=OUTCOME, feeling=FEELING, pattern_id=pl.when(is_intent.any()).then(by_merit.first()))
        .collect()
    )


def score_detection(signed: pl.Series, bad: pl.Series) -> Detection:
    from sklearn.metrics import roc_auc_score

    flagged, bad_count = signed < 0, int(bad.sum())
    hits, flagged_count = int((flagged & bad).sum()), int(flagged.sum())
    bands = (
        pl.DataFrame({"confidence": signed.abs(), "right": flagged == bad})
        .filter(pl.col("confidence") > 0)
        .group_by(band=pl.sum_horizontal(pl.col("confidence") >= edge for edge in _BAND_EDGES))
        .agg(pl.len(), pl.mean("confidence"), pl.mean("right"))
        .sort("band")
    )
    calibration = [Band(*row) for row in bands.drop("band").iter_rows()]
    observed = sum(band.count for band in calibration)
    gap = sum(band.count * abs(band.confidence - band.share_right) for band in calibration)
    return Detection(
        conversations=len(bad),
        bad=bad_count,
        flagged=flagged_count,
        auroc=float(roc_auc_score(bad.to_numpy(), -signed.to_numpy())) if 0 < bad_count < len(bad) else None,
        precision=hits / flagged_count if flagged_count else None,
        recall=hits / bad_count if bad_count else None,
        calibration_error=gap / observed if observed else None,
        calibration=calibration,
    )


def score_agreement(signed: pl.Series, ratings: pl.Series) -> Agreement:
    varies = signed.n_unique() > 1 and ratings.n_unique() > 1
    return Agreement(
        len(ratings), pl.select(pl.corr(signed, ratings, method="spearman")).item() if varies else None
    )


def score_clustering(patterns: pl.Series, intents: pl.Series) -> Clustering:
    """An unassigned conversation is wrong for accuracy, and a cluster of its own for NMI and ARI."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
    from sklearn.metrics.cluster import contingency_matrix

    assigned = patterns.is_not_null().to_numpy()
    truth = intents.rank("dense").to_numpy()
    alone = -pl.int_range(len(patterns), eager=True) - 1
    clusters = patterns.cast(pl.String).rank("dense").cast(pl.Int64).fill_null(alone).to_numpy()
    right = 0
    if assigned.any():
        counts = contingency_matrix(truth[assigned], clusters[assigned])
        right = int(counts[linear_sum_assignment(counts, maximize=True)].sum())
    return Clustering(
        conversations=len(intents),
        intents=intents.n_unique(),
        patterns=patterns.drop_nulls().n_unique(),
        unassigned=patterns.null_count(),
        accuracy=right / len(intents),
        nmi=float(normalized_mutual_info_score(truth, clusters)),
        ari=float(adjusted_rand_score(truth, clusters)),
    )
