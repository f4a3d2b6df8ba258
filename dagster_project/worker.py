"""The Celery app of a worker: `celery -A tracelake.dagster_project.worker worker -Q dagster`."""

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from tracelake.dagster_project.execution import celery_options
from tracelake.settings import load_settings

app = make_app(celery_options(load_settings()))
create_task(app)
