"""The metrics contract: one bounded JSON request in, one table of aggregates out."""

from tracelake.query.metrics.answer import MetricsAnswer, query_metrics
from tracelake.query.metrics.request import MetricsRequest, parse_request

__all__ = ["MetricsAnswer", "MetricsRequest", "parse_request", "query_metrics"]
