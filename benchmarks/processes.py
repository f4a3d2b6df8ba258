"""Times whole processes, and watches the memory of all their children together."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

TRACELAKE = str(Path(sys.executable).with_name("tracelake"))


@dataclass(frozen=True)
class Measure:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    output: str


def measure(*command: object, kill_after: float | None = None, **environment: str) -> Measure:
    """Peak memory is the summed resident size of the process tree, sampled five times a second."""
    start, cpu, peak = time.perf_counter(), _children_cpu(), 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.2)
                break
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))
                )
            if kill_after and time.perf_counter() - start > kill_after:
                process.kill()
    if process.returncode and not kill_after:
        raise SystemExit(f"{command} failed")
    return Measure(time.perf_counter() - start, _children_cpu() - cpu, peak / 1e9, output)


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system


def tracelake(command: str, folder: Path, *options: object, kill_after: float | None = None) -> Measure:
    """A pipeline command on `folder`/inbox and `folder`/lake."""
    where = ("--inbox", folder / "inbox", "--lake", folder / "lake")
    return measure(TRACELAKE, command, *where, *options, kill_after=kill_after)


def print_table(header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        cells = (
            f"{c:,.2f}" if isinstance(c, float) else f"{c:,}" if isinstance(c, int) else str(c) for c in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
