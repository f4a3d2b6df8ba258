"""Landing's account of the inbox."""

from tracelake.lake.table import BOOL, CONVERSATION, INT, TEXT, TIME, Table

FILES = Table(
    "files",
    grain="One version of one inbox file.",
    key=("file", "fingerprint"),
    time="landed_at",
    columns={
        "file": (TEXT, "Its URI."),
        "fingerprint": (TEXT, "Its size and entity tag. A new one means that the file is read again."),
        "size_bytes": (INT, "As stored."),
        "modified_at": (TIME, "By the store's clock."),
        "landed_at": (TIME, "By the pipeline's clock."),
        "blocks_read": (INT, "Where an interrupted landing resumes."),
        "complete": (BOOL, "Whether it was read to its end."),
        "landed": (INT, "New spans, feedback and judgements."),
        "duplicates": (INT, "Records that the lake had already."),
        "erased": (INT, "Records left out because they were forgotten or have expired."),
        "rejected": (INT, "Records set aside."),
        "untimed": (INT, "Of those landed, how many took the file's time."),
    },
)

REJECTS = Table(
    "rejects",
    grain="One record, or one whole file, that could not be landed.",
    key=("reject_id",),
    time="rejected_at",
    columns={
        "reject_id": (TEXT, "Derived from the file, line and text."),
        "file": (TEXT, "Its URI."),
        "line": (INT, "Where the record starts. Null for a whole file."),
        "reason": (TEXT, "What is wrong."),
        "raw": (TEXT, "The record's text. Null where only the file has all of it."),
        "at_end": (BOOL, "The file ended in mid-record. The reject goes if the file grows."),
        "modified_at": (TIME, "The file's time, for a retry."),
        "rejected_at": (TIME, "By the pipeline's clock."),
    },
)

REPEATS = Table(
    "repeats",
    grain="One inbox file that repeats records of one conversation, so that `forget` can list it.",
    key=("conversation_key", "file"),
    columns={"conversation_key": CONVERSATION["conversation_key"], "file": (TEXT, "Its URI.")},
)

ERASURES = Table(
    "erasures",
    grain="One forgotten user or conversation, which landing leaves out from then on.",
    key=("erasure_key",),
    columns={
        "erasure_key": (INT, "64-bit hash of the scope and id. The id itself is not kept."),
        "erased_at": (TIME, "When."),
    },
)
