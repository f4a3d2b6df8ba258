"""List prices for calls whose trace gives no cost. They come with `genai-prices`, and are never fetched."""

from contextlib import suppress
from datetime import timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from tracelake.ingest.times import EPOCH
from tracelake.lake.table import FLOAT

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo

_COST = "gen_ai.cost.usd"
_MODEL = pl.col("gen_ai.response.model")
_TOKENS = [
    f"gen_ai.usage.{kind}_tokens" for kind in ("input", "output", "cache_read.input", "cache_creation.input")
]
# Prices change with the date, and a few with the time of day.
_PERIOD = timedelta(minutes=30)
_SELF_HOSTED = ("ollama", "vllm", "llama.cpp", "llamacpp", "lmstudio", "local")


class _Rates(NamedTuple):
    """USD a million tokens, for calls with more input tokens than `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    request: float


def with_list_prices(spans: pl.DataFrame) -> pl.DataFrame:
    calls = (
        spans.lazy()
        .with_row_index()
        .filter(pl.col(_COST).is_null(), _MODEL.is_not_null(), pl.col(_TOKENS[0]).is_not_null())
        .select(
            "index",
            "gen_ai.provider.name",
            _MODEL,
            pl.col("start_time").dt.epoch("ms") // (_PERIOD // timedelta(milliseconds=1)),
            pl.col(_TOKENS).fill_null(0),
        )
        .collect()
    )
    if calls.is_empty():
        return spans
    costs = pl.Series([_price(*call) for call in calls.drop("index").iter_rows()], dtype=FLOAT)
    return spans.with_columns(spans[_COST].clone().scatter(calls["index"], costs))


def _price(
    provider: str | None, model: str, period: int, input: int, output: int, read: int, written: int
) -> float | None:
    for above, per_input, per_output, per_read, per_written, request in _tiers(provider, model, period):
        if input > above:
            fresh = max(0, input - read - written)
            return (
                fresh * per_input + output * per_output + read * per_read + written * per_written + request
            ) / 1e6
    return None


@lru_cache(2**16)
def _tiers(provider: str | None, name: str, period: int) -> tuple[_Rates, ...]:
    """The highest first. None at all for an unknown model."""
    if (model := _find_model(provider, name)) is None:
        return ()
    price = model.get_prices(EPOCH + period * _PERIOD)
    listed = vars(price)
    if listed and not listed.get("input_mtok") and not listed.get("output_mtok"):
        return ()  # It is not priced by the token.
    amounts = [
        listed.get("input_mtok"),
        listed.get("output_mtok"),
        *(listed.get(name, listed.get("input_mtok")) for name in ("cache_read_mtok", "cache_write_mtok")),
    ]
    steps = {tier.start for amount in amounts for tier in getattr(amount, "tiers", ())}
    request = float(listed.get("requests_kcount") or 0) * 1_000
    return tuple(
        _Rates._make([above, *(_rate(amount, above) for amount in amounts), request])
        for above in sorted({-1, *steps}, reverse=True)
    )


def _rate(amount: Any, above: int) -> float:
    if not hasattr(amount, "tiers"):
        return float(amount or 0)
    return float(next((tier.price for tier in reversed(amount.tiers) if tier.start <= above), amount.base))


@lru_cache(2**12)
def _find_model(provider: str | None, name: str) -> ModelInfo | None:
    if provider and provider.lower() in _SELF_HOSTED:
        return None
    # Frameworks often give their own name as the provider, or put the provider before the model's name.
    prefix, _, bare = name.rpartition("/")
    for owner, reference in ((provider, name), (provider, bare), (prefix or None, bare), (None, bare)):
        with suppress(LookupError):
            return _price_list().find_provider_model(reference[:200], None, owner, None)[1]
    return None


@cache
def _price_list() -> DataSnapshot:
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    return DataSnapshot(providers, from_auto_update=False)
