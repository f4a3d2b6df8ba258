"""Turns spikes into alerts: one for each cause, open until the rate is back."""

from datetime import datetime, timedelta
from typing import Any

import polars as pl

from tracelake.alerts.signals import COHORT, HISTORY, LONGEST_WINDOW, Recent, in_words
from tracelake.alerts.spikes import WINDOWS, Spike, find_spikes
from tracelake.alerts.traffic import Traffic, by_cohort
from tracelake.ids import derive_uuid
from tracelake.lake.tables.alerts import ALERTS
from tracelake.rates import odds_exceed, rise, surprise, z_score
from tracelake.settings.alerts import AlertSettings

Alert = dict[str, Any]

# By then the baseline is at the new rate too, so closing the alert does not raise another.
_ACCEPTED_AFTER = timedelta(days=7)


def update_alerts(
    alerts: pl.DataFrame, recent: Recent, now: datetime, settings: AlertSettings
) -> pl.DataFrame:
    """The rows of `alerts` as they should be at `now`."""
    rows = alerts.to_dicts()
    for traffic in by_cohort(recent, now):
        own = [row for row in rows if all(row[name] == traffic.cohort[name] for name in COHORT)]
        rows += _watch(traffic, own, now, settings)
    for row in rows:
        if row["status"] == "open" and now - row["raised_at"] >= _ACCEPTED_AFTER:
            row |= {"status": "accepted", "closed_at": now}
    return ALERTS.frame(rows)


def _watch(traffic: Traffic, alerts: list[Alert], now: datetime, settings: AlertSettings) -> list[Alert]:
    """Updates a cohort's alerts in place, and returns its new ones."""
    usable = traffic.ended_after(now - HISTORY)
    for alert in alerts:
        if alert["status"] == "open" and _has_recovered(traffic, alert, now, settings):
            alert |= {"status": "recovered", "closed_at": now}
        # A spike that is over must not be raised again, nor raise the baseline for the next one.
        if alert["status"] == "recovered":
            usable &= ~traffic.ended_after(alert["since"] - timedelta(seconds=1)) | traffic.started_after(
                alert["closed_at"]
            )
    still_open = [alert for alert in alerts if alert["status"] == "open"]
    raised: list[Alert] = []
    for spike in find_spikes(traffic, usable, now, settings):
        known = still_open + raised
        if any(spike.signal in (alert["signal"], *alert["related_signals"]) for alert in known):
            continue
        if cause := next((alert for alert in known if _explains(traffic, alert, spike)), None):
            cause["related_signals"] = [*cause["related_signals"], spike.signal]
        elif all(_stands_without(traffic, alert, spike) for alert in known):
            raised.append(_new_alert(traffic, spike, now))
    return raised


def _explains(traffic: Traffic, alert: Alert, spike: Spike) -> bool:
    """Whether most of the spike is gone once the alert's conversations are set aside."""
    hits, total = _count_without(traffic, alert, spike)
    midway = (spike.counts[0] / spike.counts[1] + spike.baseline[0] / spike.baseline[1]) / 2
    return hits <= midway * total


def _stands_without(traffic: Traffic, alert: Alert, spike: Spike) -> bool:
    """Whether what is left is more than chance. If it is too little to tell, a later tick will."""
    return bool(surprise(*_count_without(traffic, alert, spike), *spike.baseline) > z_score(1e-4))


def _count_without(traffic: Traffic, alert: Alert, spike: Spike) -> tuple[int, int]:
    return traffic.count(spike.signal, spike.among & ~traffic.having(alert["signal"]))


def _has_recovered(traffic: Traffic, alert: Alert, now: datetime, settings: AlertSettings) -> bool:
    baseline = alert["baseline_affected"], alert["baseline_conversations"]
    during = traffic.complete & traffic.ended_after(alert["since"] - timedelta(seconds=1))
    for length in WINDOWS:
        if now - length < alert["raised_at"]:
            break
        latest = traffic.complete & traffic.ended_after(now - length)
        counts = traffic.count(alert["signal"], latest)
        if rise(*counts, *baseline, settings.min_ratio) > z_score(0.05):
            continue
        # A few quiet conversations are no proof, unless they are all that a whole day brought.
        fell = surprise(*traffic.count(alert["signal"], during & ~latest), *counts) > z_score(1e-5)
        if fell or (length == LONGEST_WINDOW and not odds_exceed(*counts, *baseline, settings.min_ratio)):
            return True
    return False


def _new_alert(traffic: Traffic, spike: Spike, now: datetime) -> Alert:
    affected = traffic.having(spike.signal, spike.among)
    commit = next(iter(traffic.commits.filter(affected).drop_nulls().mode().sort()), None)
    (hits, total), (usual_hits, usual_total) = spike.counts, spike.baseline
    place = " / ".join(filter(None, traffic.cohort.values())).removeprefix("default / ")
    description = (
        f"{place}: {hits:,} of {total:,} conversations ({hits / total:.1%}) {spike.stretch} had "
        f"{in_words(spike.signal)}, against {usual_hits / usual_total:.1%} usually."
    )
    return {
        **traffic.cohort,
        "alert_id": derive_uuid("alert", traffic.cohort, spike.signal, now),
        "status": "open",
        "signal": spike.signal,
        "related_signals": [],
        "description": f"{description} Commit: {commit}." if commit else description,
        "recipe_git_commit_sha": commit,
        "since": traffic.first_end(affected),
        "affected": hits,
        "conversations": total,
        "baseline_affected": usual_hits,
        "baseline_conversations": usual_total,
        "raised_at": now,
    }
