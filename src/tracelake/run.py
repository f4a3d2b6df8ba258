"""What every stage of the pipeline is given."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import polars as pl

from tracelake.lake import Lake
from tracelake.settings import Settings

Advance = Callable[[int], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def no_progress(description: str, total: int) -> Iterator[Advance]:
    yield lambda done: None


@dataclass(frozen=True)
class Shard:
    """One worker's part of a stage's work."""

    index: int = 0
    count: int = 1

    def owns(self, key: pl.Expr) -> pl.Expr:
        return key % self.count == self.index


@dataclass(frozen=True)
class Run:
    lake: Lake
    settings: Settings
    now: datetime
    shard: Shard = Shard()
    trigger: Literal["manual", "schedule"] = "manual"
    progress: Progress = no_progress
    """`with run.progress("Embedding", total) as advance:` shows a bar in a terminal."""
    say: Callable[[str], None] = lambda message: None
    """Tells the operator something, on stderr or in Dagster's log. Never pass trace text."""
