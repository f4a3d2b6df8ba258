"""Writes analysed conversations straight into a real lake, for tests that need exact rates."""

from collections import defaultdict
from datetime import timedelta
from itertools import count

from tests.support import START
from tracelake.lake import Lake
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.landed import SPANS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS


class World:
    def __init__(self, folder):
        self.lake = Lake(folder, create=True)
        self._rows = defaultdict(list)
        self._patterns = {}
        self._ids = count()

    def pattern(self, name, **fields):
        """A pattern's id is its name. Undeclared ones are environment issues."""
        defaults = {"lens": "environment_issue", "status": "active", "muted": False, "project": "shop"}
        row = {"organization": "default", "pattern_id": name, "name": name, **defaults, **fields}
        return self._patterns.setdefault(name, row)

    def add(self, day, size, having=None, commit="a", **fields):
        """`size` conversations spread over a day. `having` says how many of the first are in each pattern."""
        for number in range(size):
            patterns = [name for name, members in (having or {}).items() if number < members]
            self.conversation(day + (number * 0.618034) % 1, patterns, commit, **fields)

    def daily(self, members, size=100, name="fault", **fields):
        for day, today in enumerate(members):
            self.add(day, size, {name: today}, **fields)

    def conversation(self, day, patterns=(), commit="a", key=None, **fields):
        """Giving a `key` again adds a segment to that conversation."""
        number, time = next(self._ids), START + timedelta(days=day)
        row = {
            "organization": "default",
            "project": "shop",
            "conversation_key": number if key is None else key,
            "conversation_id": f"c{number if key is None else key}",
            "segment_id": f"s{number}",
            "recipe_git_commit_sha": commit,
            "commit_count": int(commit is not None),
            "status": "analysed",
            "observer": "test",
            "type": "user_message",
            **dict.fromkeys(("started_at", "last_activity_at", "observed_at", "start_time"), time),
            **fields,
        }
        if key is None or all(other["conversation_key"] != key for other in self._rows[CONVERSATIONS]):
            self._rows[CONVERSATIONS].append(row)
        self._rows[SEGMENTS].append(row)
        self._rows[SPANS].append(row)
        for name in patterns:
            pattern = self.pattern(name or "", project=row["project"], runtime_group=row.get("runtime_group"))
            observation = row | {
                "observation_id": f"o{next(self._ids)}",
                "lens": pattern["lens"],
                "label": pattern.get("label"),
                "summary": f"About {name}.",
                "severity": "medium",
                "confidence": 0.9,
                "pattern_id": name,
            }
            self._rows[OBSERVATIONS].append(observation)
            if name:
                self._rows[PATTERN_ASSIGNMENTS].append(observation)

    def fail_tool_calls(self, span_id):
        failure = {"type": "tool_call", "status": "Error"}
        self._rows[SPANS] = [
            row | failure if row.get("span_id") == span_id else row for row in self._rows[SPANS]
        ]

    def publish(self):
        def write(tx):
            tx.upsert(PATTERNS, PATTERNS.frame([row for name, row in self._patterns.items() if name]))
            for table, rows in self._rows.items():
                tx.append(table, table.frame(rows))

        self.lake.transact(write)
        self._rows.clear()
        self.lake.publish()
        return self.lake.published()
