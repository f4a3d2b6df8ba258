"""Where steps run: in one process by default, or on Celery workers."""

from typing import Any

import dagster as dg

from tracelake.errors import TracelakeError
from tracelake.lake.lake import SCRATCH_NOTES, Lake
from tracelake.settings import Settings


def choose_execution(settings: Settings) -> tuple[dg.ExecutorDefinition, Any]:
    if settings.dagster.celery_broker is None:
        return dg.in_process_executor, dg.mem_io_manager
    try:
        from dagster_celery import celery_executor
    except ImportError as error:
        raise TracelakeError("dagster.celery_broker needs the extra: install tracelake[celery].") from error
    # Given as a function, so that a password in the URL stays out of the config that Dagster stores.
    executor = celery_executor.configured(lambda _: celery_options(settings), config_schema={})
    return executor, ReportStore(lake=settings.lake)


def celery_options(settings: Settings) -> dict[str, Any]:
    if settings.dagster.celery_broker is None:
        raise TracelakeError("A worker needs dagster.celery_broker, such as redis://localhost:6379/0.")
    broker = settings.dagster.celery_broker.get_secret_value()
    # A step whose worker dies goes to another. One that is merely slow may run twice, which is safe.
    redelivery = {
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "worker_prefetch_multiplier": 1,
        "broker_transport_options": {"visibility_timeout": settings.dagster.redeliver_seconds},
    }
    return {"broker": broker, "backend": broker, "config_source": redelivery}


class ReportStore(dg.ConfigurableIOManager):
    """Hands each shard's report to the next step through the lake, which is all that workers share."""

    lake: str

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if obj is not None:
            Lake(self.lake).write_note(_note(context), obj)

    def load_input(self, context: dg.InputContext) -> Any:
        assert context.upstream_output
        return Lake(self.lake).read_note(_note(context.upstream_output))


def _note(output: dg.OutputContext) -> str:
    return f"{SCRATCH_NOTES}/{output.run_id}-{output.step_key}"
