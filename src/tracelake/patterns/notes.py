"""Tells the operator why a scope has no pattern, or why its patterns may be poor."""

import polars as pl

from tracelake.models.encoder import load_tokenizer
from tracelake.observe.findings import LENSES
from tracelake.run import Run
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LISTED = 5
_FOREIGN_SHARE = 0.2
_FOREIGN_PIECES_PER_WORD = 1.6
_ENGLISH = r"(?i)\b(the|my|me|you|your|and|with|what|how|why|this|please)\b"
_SAMPLE = 2_000


def explain_gaps(run: Run, latest: pl.DataFrame) -> list[str]:
    """A line for each kind of gap. `latest` has each scope's last clustering run."""
    whole = run.shard.count == 1
    if latest.is_empty():
        return ["No pattern yet: there are no observations."] if whole else []
    needed = run.settings.patterns.min_observations
    name = pl.format("{}/{}/{}", "project", pl.col("runtime_group").fill_null("no group"), "lens")
    runs = latest.with_columns(name=name).sort("name")
    bare = runs.filter(status="completed", pattern_count=0)
    bare = bare.with_columns(name=pl.format("{} ({})", "name", "observation_count"))
    too_few = pl.col("observation_count") < needed
    gaps = {
        "No pattern yet, with no observation": [
            lens for lens in LENSES if whole and lens not in runs["lens"]
        ],
        f"No pattern yet, with fewer than {needed} observations in the window": [
            *bare.filter(too_few)["name"]
        ],
        "No pattern yet, as too few observations are alike": [*bare.filter(~too_few)["name"]],
    }
    failures = runs.filter(status="failed").select("name", "error").rows()
    return [
        *(f"{name} keeps its earlier patterns, because its run failed: {error}" for name, error in failures),
        *(f"{why}: {_listing(names)}." for why, names in gaps.items() if names),
    ]


def _listing(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def language_note(run: Run, observations: pl.DataFrame) -> str | None:
    """Whether many of a project's requests are beyond the default model, which knows only English."""
    if (
        run.settings.patterns.embedding_model != DEFAULT_EMBEDDING_MODEL
        or run.settings.patterns.embedding_url
    ):
        return None
    requests = observations.filter(lens="user_intent").sort("text_key").head(_SAMPLE)
    words = requests["topic"].str.head(400).str.extract_all(r"[\p{L}\p{M}]+")
    words = words.filter(words.list.len() > 0)
    if len(words) < run.settings.patterns.min_observations:
        return None
    # The vocabulary has most English words whole, and must spell those of other languages in pieces.
    encodings = load_tokenizer().encode_batch(words.list.join(" ").to_list())
    pieces = pl.Series([len(encoding.ids) - 2 for encoding in encodings])
    is_spelt_out = pieces / words.list.len() >= _FOREIGN_PIECES_PER_WORD
    share = (is_spelt_out & ~words.list.join(" ").str.contains(_ENGLISH)).sum() / len(words)
    if share < _FOREIGN_SHARE:
        return None
    return (
        f"About {share:.0%} of the requests in {requests['project'][0]} do not look English, "
        "the only language of the embedding model, so they group by language more than by meaning. "
        f'Set patterns.embedding_model = "{MULTILINGUAL_MODEL}".'
    )
