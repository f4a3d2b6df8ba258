"""One scope's patterns and assignments as a clustering run leaves them."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tracelake.ids import derive_uuid
from tracelake.lake.tables.patterns import PATTERNS
from tracelake.patterns.centres import ATTRACTS, NOWHERE, Centres
from tracelake.patterns.embeddings import VectorStore
from tracelake.patterns.grouping import Grouping, Rules, group_topics
from tracelake.patterns.identity import Lineage, Pattern, record_change, trace_lineage
from tracelake.patterns.maps import lay_out
from tracelake.patterns.membership import COUNTS_FOR
from tracelake.patterns.naming import Namer, typical_ids
from tracelake.patterns.scopes import Scope, by_outcome
from tracelake.run import Run


@dataclass
class Revision:
    scope: Scope
    run_id: str
    at: datetime
    """The data's time: the end of the window."""
    before: pl.DataFrame
    patterns: dict[str, Pattern] = field(default_factory=dict)
    assignments: pl.DataFrame = field(default_factory=pl.DataFrame)
    changes: list[tuple[str, Pattern]] = field(default_factory=list)
    """`created`, `revived`, `changed`, `merged` or `retired`, and the pattern."""

    def change(self, pattern: Pattern, kind: str, reason: str) -> None:
        action = {"created": "created", "merged": "retired", "retired": "retired"}.get(kind, "updated")
        record_change(pattern, action, reason, self.at, self.run_id)
        self.changes.append((kind, pattern))

    def changed(self, *kinds: str) -> list[Pattern]:
        return [pattern for kind, pattern in self.changes if kind in kinds]

    def after(self) -> pl.DataFrame:
        return PATTERNS.frame(list(self.patterns.values()))


def revise(
    run: Run,
    revision: Revision,
    observations: pl.DataFrame,
    store: VectorStore,
    namer: Namer,
    *,
    afresh: bool,
) -> None:
    """Fills in a revision. `observations` are the window's, with their current assignments."""
    revision.patterns = {row["pattern_id"]: row for row in revision.before.sort("pattern_id").to_dicts()}
    comparable = _comparable(run, revision.before)
    may_add = observations.height >= run.settings.patterns.min_observations
    rules = Rules(
        min_weight=min(max(observations.height // 10, 3), 5),
        may_add=may_add,
        afresh=afresh,
        by_cause=revision.scope.lens == "environment_issue",
    )
    owners: list[Pattern] = []
    heirs: dict[str, Pattern] = {}
    placed = [_placements(observations.clear(), observations["text_key"].clear(), Grouping.empty(0), [])]
    for (*_, outcome), part in sorted(by_outcome(observations).items(), key=lambda item: str(item[0])):
        earlier = comparable.filter(pl.col("outcome").eq_missing(outcome))
        topics = _topics(part, earlier)
        centres, corrected = Centres.of(earlier), earlier["corrected"].to_numpy()
        # On one thread, sums are added in one order, and ties between neighbours break one way.
        with threadpool_limits(1):
            active = earlier.filter(status="active").height
            grouping = group_topics(run, topics, store, corrected, replace(rules, active=active))
        settled = topics["settled"].to_numpy()
        lineage = trace_lineage(grouping.centres, grouping.labels, centres, settled, corrected)
        ancestors = [revision.patterns[id] for id in earlier["pattern_id"]]
        own = _give_identities(run, revision, outcome, grouping, lineage, ancestors)
        heirs |= {ancestors[pattern]["pattern_id"]: own[group] for pattern, group in lineage.heirs.items()}
        placed.append(_placements(part, topics["text_key"], grouping, own))
        owners += own
    _retire_the_rest(revision, owners, heirs)

    credits = revision.after().select(COUNTS_FOR.alias("pattern_id"), matched_pattern_id="pattern_id")
    revision.assignments = (
        pl.concat(placed)
        .join(credits, on="matched_pattern_id", how="left")
        .with_columns(method=pl.lit("patterned"), run_id=pl.lit(revision.run_id))
    )
    _describe(revision, namer)
    shown = [p for p in revision.patterns.values() if p["status"] == "active" and p["centroid"]]
    for pattern, (x, y) in zip(shown, lay_out(np.array([p["centroid"] for p in shown])), strict=True):
        pattern |= {"map_x": x, "map_y": y}


def _placements(
    observations: pl.DataFrame, keys: pl.Series, grouping: Grouping, owners: list[Pattern]
) -> pl.DataFrame:
    # NOWHERE is -1, so it takes the last.
    ids = pl.Series([*(pattern["pattern_id"] for pattern in owners), None], dtype=pl.String)
    scores = pl.Series(grouping.scores).cast(pl.Float64).round(4)
    texts = keys.to_frame().with_columns(matched_pattern_id=ids.gather(grouping.labels), score=scores)
    return observations.drop("matched_pattern_id").join(texts, on="text_key")


def _comparable(run: Run, patterns: pl.DataFrame) -> pl.DataFrame:
    """The patterns that a group can continue: all but those that clustering merged away."""
    targets = pl.col("replacement_pattern_id").filter("merged_by_user").implode()
    corrected = (
        pl.col("muted")
        | pl.col("merged_by_user")
        | (pl.col("named_by") == "user")
        | pl.col("pattern_id").is_in(targets)
    )
    return (
        patterns.with_columns(corrected=corrected)
        .filter(
            ATTRACTS | pl.col("replacement_pattern_id").is_null(),
            pl.col("centroid").is_not_null(),
            model=run.settings.patterns.embedding_model,
        )
        .sort("pattern_id")
    )


def _topics(observations: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """A row for each distinct text, in an order that depends on the texts alone."""
    positions = earlier.select(
        "fitted_run_id", matched_pattern_id="pattern_id", position=pl.int_range(pl.len())
    )
    is_provisional = (pl.col("method") == "classified") & pl.col("run_id").eq_missing(pl.col("fitted_run_id"))
    return (
        observations.join(positions, on="matched_pattern_id", how="left")
        .with_columns(settled=pl.when(~is_provisional).then("position"))
        .group_by("text_key")
        .agg(
            pl.first("topic", "template"),
            pl.min("position").alias("current"),
            pl.min("settled"),
            pl.min("assigned_at", "observed_at"),
            weight=pl.col("conversation_key").n_unique(),
        )
        .with_columns(
            pl.col("current", "settled").fill_null(NOWHERE),
            arrival=pl.struct("assigned_at", "observed_at").rank("min"),
        )
        .drop("assigned_at", "observed_at")
        .sort("text_key")
    )


def _give_identities(
    run: Run,
    revision: Revision,
    outcome: str | None,
    grouping: Grouping,
    lineage: Lineage,
    earlier: list[Pattern],
) -> list[Pattern]:
    """The pattern of each group."""
    owners = []
    for group, centre in enumerate(grouping.centres.columns().to_dicts()):
        if group in lineage.continues:
            pattern = earlier[lineage.continues[group]]
            if pattern["status"] == "retired" and not pattern["merged_by_user"]:
                revision.change(pattern, "revived", "Came back")
            elif pattern["status"] == "active" and group in lineage.heirs.values():
                revision.change(pattern, "changed", "Another was merged into it")
            elif pattern["status"] == "active" and lineage.continues[group] in lineage.parents.values():
                revision.change(pattern, "changed", "A part of it became a pattern of its own")
        else:
            parent = earlier[lineage.parents[group]]["pattern_id"] if group in lineage.parents else None
            pattern = dict.fromkeys(PATTERNS.columns) | revision.scope._asdict()
            pattern |= {
                "pattern_id": derive_uuid("pattern", revision.run_id, outcome, group),
                "derived_from_pattern_id": parent,
            }
            pattern |= {"outcome": outcome, "muted": False, "merged_by_user": False}
            revision.patterns[pattern["pattern_id"]] = pattern
            revision.change(pattern, "created", "Grew out of another" if parent else "Found by clustering")
        pattern |= centre | {"model": run.settings.patterns.embedding_model, "fitted_run_id": revision.run_id}
        owners.append(pattern)
    return owners


def _retire_the_rest(revision: Revision, owners: list[Pattern], heirs: dict[str, Pattern]) -> None:
    def credited(pattern: Pattern) -> str:
        return str(pattern["replacement_pattern_id"] or pattern["pattern_id"])

    alive = {credited(pattern) for pattern in owners}
    merged = {}
    for id, pattern in revision.patterns.items():
        if id in alive and pattern["status"] == "retired":
            revision.change(pattern, "revived", "Came back")
        elif id not in alive and pattern["status"] == "active":
            if id in heirs:
                merged[id] = pattern["replacement_pattern_id"] = credited(heirs[id])
                revision.change(pattern, "merged", "Another took over its observations")
            else:
                revision.change(pattern, "retired", "No longer found in the window")
    for pattern in revision.patterns.values():
        replacement = pattern["replacement_pattern_id"]
        pattern["replacement_pattern_id"] = merged.get(replacement, replacement)


def _describe(revision: Revision, namer: Namer) -> None:
    columns = ("pattern_id", "observation_id", "observed_at", "topic", "score")
    parts = revision.assignments.select(columns).drop_nulls("pattern_id").partition_by("pattern_id")
    members = {part["pattern_id"][0]: part for part in parts}
    for id, own in members.items():
        pattern = revision.patterns[id]
        pattern["example_ids"] = typical_ids(own)
        pattern["created_at"] = pattern["created_at"] or own["observed_at"].min()
    # The larger pattern has first pick of the names.
    due = sorted(revision.changed("created", "changed"), key=lambda p: -members[p["pattern_id"]].height)
    namer.write(due, members, list(revision.patterns.values()))
