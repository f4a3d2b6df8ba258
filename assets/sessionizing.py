from tracelake.assets.stage import Stage, key_check
from tracelake.conversations.sessionize import queue_missing_segments, sessionize
from tracelake.lake.tables.derived import CONVERSATIONS, SEGMENTS

SESSIONIZE = Stage(
    "sessionize",
    "Rebuilds the conversations that new spans touched, split at gaps of 30 minutes.",
    after="spans",
    assets={"conversations": CONVERSATIONS, "segments": SEGMENTS},
    work=sessionize,
    backfill=queue_missing_segments,
)

CHECKS = [key_check(CONVERSATIONS), key_check(SEGMENTS)]
