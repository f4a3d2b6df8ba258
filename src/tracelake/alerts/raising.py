"""The last stage of a tick."""

from dataclasses import dataclass, field

import polars as pl

from tracelake.alerts.incidents import update_alerts
from tracelake.alerts.signals import HISTORY, TABLES_READ, read_recent
from tracelake.alerts.webhook import notify
from tracelake.lake import Transaction
from tracelake.lake.tables.alerts import ALERTS
from tracelake.run import Run


@dataclass
class AlertReport:
    spikes: list[str] = field(default_factory=list)
    """The description of each open alert."""
    raised: int = 0
    closed: int = 0
    notified: int = 0
    undelivered: int = 0


def raise_alerts(run: Run) -> AlertReport:
    recent = read_recent(run.lake.current(*TABLES_READ), run.now)

    def update(tx: Transaction) -> AlertReport:
        old = tx.scan(ALERTS).filter(pl.col("closed_at").fill_null(run.now) > run.now - HISTORY).collect()
        new = update_alerts(old, recent, run.now, run.settings.alerts)
        tx.replace(ALERTS, old, new)
        spikes = new.filter(status="open").sort("raised_at", "description")["description"].to_list()
        raised = new.height - old.height
        return AlertReport(spikes, raised, closed=old.filter(status="open").height + raised - len(spikes))

    report = run.lake.transact(update)
    if url := run.settings.alerts.webhook_url:
        report.notified, report.undelivered = notify(run, url.get_secret_value())
    return report
