"""Every speed benchmark, each at two sizes ten times apart, as Markdown. About two hours on 2 cores."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import measure

Command = tuple[object, ...]


def plan(data: Path, peer: Path, folder: Path, shrink: int) -> dict[str, list[Command]]:
    """Each section's modules and their arguments. Later sections use the lakes that earlier ones left."""

    def sizes(large: int) -> tuple[int, int]:
        return large // shrink // 10, large // shrink

    spans, imported = sizes(10_000_000), sizes(100_000)
    return {
        "landing": [("landing", data, "--traces", *sizes(2_000_000))],
        "observing": [("observer_speed", data, "--conversations", size) for size in sizes(10_000)],
        "patterns": [
            ("patterns_speed", data, "--peer", peer),
            *(("patterns_scale", data, "--observations", size) for size in sizes(1_000_000)),
        ],
        "ticks": [("ticks", "--keep", folder, "--spans", *spans, "--files", *sizes(100_000))],
        "reads": [("reads", "--keep", folder / f"{size}-spans", "--spans", size) for size in spans],
        "importing": [
            ("importing", data, "--keep", folder, "--conversations", *imported),
            *(("pages", "--lake", folder / f"{size}/lake") for size in imported),
        ],
        "ageing": [("ageing", "--ticks", size) for size in sizes(1_000)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--peer", type=Path, default=sys.executable, help="A Python that has bertopic.")
    parser.add_argument("--only", nargs="+", choices=plan(*[Path()] * 3, 1), help="Just these sections.")
    parser.add_argument("--quick", action="store_true", help="A tenth of each size.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sections = plan(options.data, options.peer, Path(folder), 10 if options.quick else 1)
        for name in options.only or sections:
            print(f"## {name.capitalize()}\n", flush=True)
            for module, *arguments in sections[name]:
                taken = measure(sys.executable, "-m", f"benchmarks.{module}", *arguments)
                print(f"{taken.output}\nWith its set-up: {taken.peak_gb:.2f} GB at most.\n", flush=True)


if __name__ == "__main__":
    main()
