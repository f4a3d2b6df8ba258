from tracelake.assets.stage import Stage
from tracelake.upkeep import keep_up

UPKEEP = Stage(
    "keep_up",
    "Applies the retention period, compacts small files, and drops expired history.",
    after="patterns",
    assets={"upkeep": None},
    work=keep_up,
    sharded=False,
)
