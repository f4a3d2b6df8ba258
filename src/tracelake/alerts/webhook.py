"""Tells the webhook about each alert, once."""

from datetime import timedelta
from html import escape
from typing import Any

import httpx
import msgspec
import polars as pl

from tracelake.lake import Transaction
from tracelake.lake.table import TIME
from tracelake.lake.tables.alerts import ALERTS
from tracelake.run import Run

_TIMEOUT_SECONDS = 10
_MAX_A_TICK = 20
_CLAIM_LASTS = timedelta(minutes=9)
_STALE_AFTER = timedelta(days=1)


def notify(run: Run, url: str) -> tuple[int, int]:
    """Returns how many alerts were delivered, and how many the next tick will try again."""

    def claim(tx: Transaction) -> pl.DataFrame:
        due = tx.scan(ALERTS).filter(
            pl.col("notified_at").is_null(),
            pl.col("closed_at").fill_null(run.now) > run.now - _STALE_AFTER,
            (pl.col("notifying_at") < run.now - _CLAIM_LASTS).fill_null(True),
        )
        claimed = due.sort("raised_at", "alert_id").head(_MAX_A_TICK).collect()
        tx.upsert(ALERTS, claimed.with_columns(notifying_at=run.now))
        return claimed

    claimed = run.lake.transact(claim)
    delivered = []
    for alert in claimed.drop("notifying_at", "notified_at").iter_rows(named=True):
        if failure := _post(url, alert):
            run.say(f"The alert webhook {failure}. The next tick will try again.")
        else:
            delivered.append(alert["alert_id"])

    def release(tx: Transaction) -> None:
        rows = tx.scan(ALERTS).join(claimed.lazy(), "alert_id", how="semi").collect()
        notified_at = pl.when(pl.col("alert_id").is_in(delivered)).then(run.now).otherwise("notified_at")
        tx.upsert(ALERTS, rows.with_columns(notifying_at=pl.lit(None, TIME), notified_at=notified_at))

    if claimed.height:
        run.lake.transact(release)
    return len(delivered), claimed.height - len(delivered)


def _post(url: str, alert: dict[str, Any]) -> str | None:
    """What went wrong, in words that leave out the URL, which may hold a token."""
    # Slack shows `text`, and would read <!channel> in a tool's name as a mention.
    body = msgspec.json.encode({"text": escape(alert["description"], quote=False), "alert": alert})
    headers = {"Content-Type": "application/json", "Idempotency-Key": alert["alert_id"]}
    try:
        with httpx.stream("POST", url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS) as response:
            return None if response.is_success else f"answered {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"could not be reached ({type(error).__name__})"
