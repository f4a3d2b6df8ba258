"""The daily limit on calls and dollars, shared through the lake by every stage and worker.

Calls are reserved at their worst case before they are sent, and settled afterwards. So neither a
race nor a crash can overspend.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from tracelake.lake import Transaction
from tracelake.lake.tables.llm import LLM_SPENDING
from tracelake.settings.observing import LlmSettings


def real_time() -> datetime:
    """Bills follow the real clock, whatever `--now` says."""
    return datetime.now(UTC)


def price_usd(settings: LlmSettings, input_tokens: int, output_tokens: int) -> float | None:
    """The price of one call, from the settings or the list bundled with genai-prices. None if unknown."""
    per_input, per_output = settings.input_usd_per_million, settings.output_usd_per_million
    if per_input is not None and per_output is not None:
        return (input_tokens * per_input + output_tokens * per_output) / 1e6
    from genai_prices import Usage, calc_price

    api, _, name = str(settings.model).partition(":")
    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    if settings.base_url:
        with suppress(LookupError):
            return float(calc_price(usage, name, provider_api_url=settings.base_url).total_price)
    with suppress(LookupError):
        return float(calc_price(usage, name, provider_id=api).total_price)
    return None


@dataclass(frozen=True)
class Reservation:
    day_start: datetime
    calls: int
    cost_usd: float
    refusal: str | None
    """Why not one call was granted."""


def reserve(settings: LlmSettings, worst_costs_usd: Sequence[float], tx: Transaction) -> Reservation:
    """Grants as many of the calls, from the first, as today's budget still covers."""
    today = real_time().replace(hour=0, minute=0, second=0, microsecond=0)
    used_calls, used_usd = _spent(tx, today)
    calls, cost = 0, 0.0
    for worst in worst_costs_usd[: max(0, settings.max_calls_per_day - used_calls)]:
        if worst and used_usd + cost + worst > settings.max_usd_per_day:
            break
        calls, cost = calls + 1, cost + worst
    if calls:
        _add(tx, today, calls, cost)
        return Reservation(today, calls, cost, None)
    limit, setting = (
        (f"{settings.max_calls_per_day:,} calls", "max_calls_per_day")
        if used_calls >= settings.max_calls_per_day
        else (f"${settings.max_usd_per_day:g}", "max_usd_per_day")
    )
    refusal = f"The daily budget of {limit} covers no further call. Raise llm.{setting} or wait for 00:00 UTC"
    return Reservation(today, 0, 0.0, refusal)


def settle(tx: Transaction, reservation: Reservation, calls: int, cost_usd: float) -> None:
    """Swaps what was reserved for what was used."""
    _add(tx, reservation.day_start, calls - reservation.calls, cost_usd - reservation.cost_usd)


def _spent(tx: Transaction, day_start: datetime) -> tuple[int, float]:
    day = tx.scan(LLM_SPENDING).filter(pl.col("day_start") == day_start)
    calls, cost = day.select(pl.sum("call_count", "cost_usd")).collect().row(0)
    return calls, cost


def _add(tx: Transaction, day_start: datetime, calls: int, cost_usd: float) -> None:
    if calls or cost_usd:
        used_calls, used_usd = _spent(tx, day_start)
        total = {"call_count": used_calls + calls, "cost_usd": round(used_usd + cost_usd, 9)}
        tx.upsert(LLM_SPENDING, LLM_SPENDING.frame([{"day_start": day_start, **total}]))
