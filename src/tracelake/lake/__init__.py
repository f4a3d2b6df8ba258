"""The tables, declared once, and the only code that writes Delta."""

from tracelake.lake.lake import HistoryExpired, Lake
from tracelake.lake.snapshot import ALL_TIME, Snapshot, Window
from tracelake.lake.table import Table
from tracelake.lake.transaction import Transaction

__all__ = ["ALL_TIME", "HistoryExpired", "Lake", "Snapshot", "Table", "Transaction", "Window"]
