"""A run in a process of its own, which can be made to die at any step of any commit."""

import os
import signal
from itertools import count
from multiprocessing import get_context

from deltalake import DeltaTable

from tests.support import LATER
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake.journal import Journal
from tracelake.observe.observing import observe
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster
from tracelake.upkeep import keep_up

EVERY_STAGE = (land, sessionize, observe, assign, recluster, keep_up)


def publish(run):
    run.lake.publish()


WHOLE_RUN = (*EVERY_STAGE, publish)


def start(pipeline, stages=WHOLE_RUN, die_at=None):
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__, "pytest", "scipy.optimize"])
    process = context.Process(target=_run, args=(pipeline, stages, die_at))
    process.start()
    return process


def _run(pipeline, stages, die_at):
    steps = count()

    def step():
        if next(steps) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def stepping(commit, *, also_before):
        def wrapped(*arguments, **options):
            if also_before:
                step()
            commit(*arguments, **options)
            step()

        return wrapped

    # The moment before a Delta commit is the moment after the journal entry or the commit before it.
    Journal.append = stepping(Journal.append, also_before=True)
    DeltaTable.create_write_transaction = stepping(DeltaTable.create_write_transaction, also_before=False)
    run = pipeline.context(LATER)
    for stage in stages:
        stage(run)
