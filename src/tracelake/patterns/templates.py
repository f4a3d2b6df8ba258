"""Tells repeated wordings, such as one error message about many orders, by what stays the same in them."""

import polars as pl

from tracelake.ids import derive_key
from tracelake.lake.table import INT

# Status and exit codes name a cause. Other numbers, quoted values, paths and mid-sentence names do not.
_CODE = r"(?i)\b(http|status|code|error|errno|exit)[ :=]{1,3}(\d{1,3})\b"
_VALUE = r"""\B'[^']{0,200}'\B|"[^"]{0,200}"|“[^”]{0,200}”|[^\s`]*[/@][^\s`]*"""
_WITH_DIGIT = r"(^|[^\w`])[\w.#-]*\d[\w.-]*"
_NAME = r"\b(from|to|for|in|at|on|named|user|customer|city|and|of) (?:\p{Lu}\p{Ll}+\b ?|\p{Lu}{3}\b ?)+"
_FILLER = ["a", "an", "the", "is", "was", "with", "to", "tool", "call", "error", "failed", "because"]


def with_templates(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `template`: equal for topics that differ only in their values. Requests have none."""
    shape = (
        pl.concat_str(
            pl.col("topic").str.extract_all(_CODE).list.join(" "),
            pl.col("topic").str.extract_all(r"`[^`\s]{1,100}`").list.join(" "),
            pl.col("topic")
            .str.replace_all(_VALUE, " ")
            .str.replace_all(_WITH_DIGIT, " ")
            .str.replace_all(_NAME, "$1 "),
            separator=" ",
        )
        .str.to_lowercase()
        .str.extract_all(r"\w+")
        .list.set_difference(_FILLER)
        .list.sort()
        .list.join(" ")
    )
    topics = rows.filter(pl.col("lens") != "user_intent").select("lens", "topic").unique()
    shapes = topics.with_columns(shape=shape)
    keys = pl.Series("template", [derive_key(text) for text in shapes["shape"]], dtype=INT)
    return rows.join(topics.with_columns(keys), on=["lens", "topic"], how="left", maintain_order="left")
