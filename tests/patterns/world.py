"""A lake that is given observations directly, and made-up requests on seven themes."""

import gzip
import json
from datetime import timedelta
from itertools import count, product
from random import Random

import polars as pl

from benchmarks.patterns_data import read_labels, store_observations
from tests.support import LATER, START, Pipeline, public_data
from tracelake.lake import Lake
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster

_THEMES = {
    "refund": "I want my money back|refund my purchase|I need a refund|give me a full refund|reimburse me"
    "|I'm asking for a refund of what I paid",
    "password": "I forgot my password|reset my password|my password is not accepted|I need a new password"
    "|I can't log in with my password|send me a password reset link",
    "parcel": "where is my parcel|my package has not arrived|track my delivery|my parcel is late"
    "|when will the package be delivered|the courier never brought my package",
    "flight": "book me a flight|I need a plane ticket|find me a flight|reserve a seat on a flight"
    "|I want to fly out on the first flight|get me an airline ticket",
    "weather": "what is the weather forecast|will it rain|is the weather going to be sunny"
    "|tell me the weather|is snow in the forecast|how cold will the weather be",
    "music": "play some jazz music|put on a song|play my music playlist|I want to listen to music"
    "|play a rock song|shuffle my favourite songs",
    "dentist": "I have a toothache|I need to see a dentist|my tooth is broken|arrange a dental check-up"
    "|my teeth need cleaning by the dentist|a filling fell out of my tooth",
}
_OPENINGS = ("", "Hi, ", "Hello, ", "Excuse me, ", "Okay, ", "So ")
_ENDINGS = ("", " please", " today", " now", ", thanks")
SIX_THEMES = list(_THEMES)[:6]


def requests(theme):
    """180 distinct wordings, in an order that is always the same."""
    texts = ["".join(parts) for parts in product(_OPENINGS, _THEMES[theme].split("|"), _ENDINGS)]
    Random(theme).shuffle(texts)
    return texts


def labelled_requests(name):
    """The intent and text of each conversation of a public set of single messages."""
    labels = read_labels(public_data(name))
    with gzip.open(public_data(name) / "traces.jsonl.gz") as lines:
        return [(labels[trace["sessionId"]], trace["response"]["text"]) for trace in map(json.loads, lines)]


class World(Pipeline):
    def __init__(self, folder, first_number=0, **patterns):
        super().__init__(folder, patterns=patterns)
        self.store = Lake(self.lake, create=True)
        self._numbers = count(first_number)

    def add(self, theme, texts, day=0, **columns):
        """One conversation for each text. A number of texts takes them from the theme's requests."""
        texts = requests(theme)[:texts] if isinstance(texts, int) else texts
        self.add_all([(theme, text) for text in texts], day, **columns)

    def add_all(self, themed, day=0, **columns):
        rows = pl.DataFrame(themed, schema=["label", "topic"], orient="row").with_columns(
            conversation_id=pl.Series([f"c{next(self._numbers):06}" for _ in themed]),
            observed_at=START + timedelta(days=day),
            **{name: pl.lit(value) for name, value in columns.items()},
        )
        store_observations(self.store, rows)

    def add_themes(self, themes, start=0, stop=30, day=0):
        self.add_all([(theme, text) for theme in themes for text in requests(theme)[start:stop]], day)

    def night(self):
        return self.do(assign, recluster)

    def correct(self, correction, *arguments):
        correction(self.store, *arguments, LATER)

    def patterns(self, **matching):
        rows = self.table("patterns")
        return {row["pattern_id"]: row for row in (rows.filter(**matching) if matching else rows).to_dicts()}

    def names(self):
        return {id: pattern["name"] for id, pattern in self.patterns(status="active").items()}

    def members(self):
        """Every observation, with its theme as `label` and its pattern or a null."""
        assignments = self.table("pattern_assignments").select("observation_id", "pattern_id", "method")
        return self.table("observations").join(assignments, on="observation_id", how="left")

    def pattern_of(self, theme):
        """The pattern that holds nine in ten of a theme's observations."""
        ids = self.members().filter(label=theme)["pattern_id"]
        id, held = ids.value_counts(sort=True).row(0)
        assert id and held >= 0.9 * len(ids), f"{theme} is spread over {ids.value_counts().rows()}"
        return id
