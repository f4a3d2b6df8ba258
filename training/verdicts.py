"""Trains the outcome and annoyance models: `python -m training.verdicts DATA`. Run `training.acts` first."""

import argparse
from pathlib import Path

import numpy as np

from training import WEIGHTS
from training.fitting import fit_annoyance, fit_outcome, load_examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    examples = load_examples(parser.parse_args().data)
    np.savez_compressed(WEIGHTS / "outcome.npz", **fit_outcome(examples))
    np.savez_compressed(WEIGHTS / "annoyance.npz", **fit_annoyance(examples))


if __name__ == "__main__":
    main()
