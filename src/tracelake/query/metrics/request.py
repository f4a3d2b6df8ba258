"""The grammar of a metrics request, checked against the catalogue."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from tracelake.lake import Window
from tracelake.query.conditions import Comparison, Operator, Scalar, convert
from tracelake.query.errors import InvalidRequest, Location, suggest
from tracelake.query.fields import VIEWS, ViewName, find_field
from tracelake.query.metrics.buckets import Buckets, Interval, parse_zone
from tracelake.query.validation import RequestModel

MAX_REQUEST_BYTES = 1_000_000

Aggregation = Literal[
    "count", "count_distinct", "sum", "avg", "min", "max", "p50", "p75", "p90", "p95", "p99"
]
FieldName = Annotated[str, Field(min_length=1, max_length=128)]
# In JSON, 100.0 is a whole number, and tools that hold all numbers as floats write it so.
_WHOLE = BeforeValidator(lambda value: int(value) if type(value) is float and value.is_integer() else value)
MetricIndex = Annotated[StrictInt, Field(ge=0, le=5), _WHOLE]
Number = Annotated[float, Field(strict=True)]
Value = StrictStr | StrictBool | StrictInt | Number


class Metric(RequestModel):
    aggregation: Aggregation
    measure: FieldName | None = None

    @model_validator(mode="after")
    def _check_measure(self) -> Self:
        if (self.aggregation == "count") != (self.measure is None):
            raise ValueError(f"{self.aggregation} {'takes no' if self.measure else 'needs a'} measure")
        return self


class Dimension(RequestModel):
    field: FieldName


class Filter(RequestModel):
    field: FieldName
    operator: Operator
    value: Value | Annotated[list[Value], Field(max_length=1000)] | None = None

    @field_validator("value", mode="wrap")
    @classmethod
    def _one_complaint(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError("must be a string, a number, true or false, or a list of up to 1,000") from None

    @property
    def values(self) -> list[Scalar]:
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]

    @model_validator(mode="after")
    def _check_value(self) -> Self:
        wanted = {"exists": "no value", "in": "a list", "nin": "a list"}.get(self.operator, "one value")
        given = (
            "no value" if self.value is None else "a list" if isinstance(self.value, list) else "one value"
        )
        if given != wanted or (self.value == "" and self.operator in ("gt", "gte", "lt", "lte")):
            raise ValueError(f"{self.operator} takes {wanted}")
        return self


class TimeDimension(RequestModel):
    granularity: Literal[Interval, "auto"] | None = None
    bins: Annotated[StrictInt, Field(ge=1, le=500), _WHOLE] | None = None

    @model_validator(mode="after")
    def _check_one_given(self) -> Self:
        if self.granularity and self.bins:
            raise ValueError("give granularity or bins, not both")
        return self


class Order(RequestModel):
    type: Literal["metric", "dimension", "time"]
    direction: Literal["asc", "desc"] = "asc"
    metric_index: MetricIndex | None = None
    field: FieldName | None = None

    @model_validator(mode="after")
    def _check_subject(self) -> Self:
        for kind, key in (("metric", "metric_index"), ("dimension", "field")):
            if (self.type == kind) != (getattr(self, key) is not None):
                raise ValueError(f"type {self.type} {'needs' if self.type == kind else 'takes no'} {key}")
        return self


class Having(RequestModel):
    metric_index: MetricIndex
    operator: Comparison
    value: Number


class Config(RequestModel):
    row_limit: Annotated[StrictInt, Field(ge=1, le=10_000), _WHOLE] = 100
    series_limit: Annotated[StrictInt, Field(ge=1, le=100), _WHOLE] | None = None
    time_zone: str = Field(default="UTC", description="For local days: an IANA name, or an offset.")
    as_of: Annotated[int, Field(ge=0, lt=10**12)] | None = Field(
        default=None, description="The `meta.as_of` of an earlier answer, to read that state of the lake."
    )

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        parse_zone(name)
        return name


class MetricsRequest(RequestModel):
    view: ViewName
    metrics: list[Metric] = Field(min_length=1, max_length=6)
    from_timestamp: datetime = Field(description="Included.")
    to_timestamp: datetime = Field(description="Excluded.")
    dimensions: list[Dimension] = Field(default=[], max_length=4)
    filters: list[Filter] = Field(default=[], max_length=20)
    time_dimension: TimeDimension | None = None
    order_by: list[Order] = Field(default=[], max_length=3)
    having: list[Having] = Field(default=[], max_length=6)
    config: Config = Config()

    @field_validator("dimensions", "filters", "order_by", "having", "config", mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any, info: ValidationInfo) -> Any:
        return cls.model_fields[str(info.field_name)].default if value is None else value

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.config.time_zone)

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        """In UTC. A timestamp with no offset is on the clock of `config.time_zone`."""
        start, end = (
            moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)
            for moment in (self.from_timestamp, self.to_timestamp)
        )
        return start, end

    @property
    def window(self) -> Window:
        return Window(*self.bounds)

    @property
    def buckets(self) -> Buckets | None:
        if self.time_dimension is None:
            return None
        start, end = self.bounds
        if self.time_dimension.bins:
            return Buckets.dividing(start, end, self.time_dimension.bins)
        return Buckets.on_calendar(self.time_dimension.granularity or "auto", end - start, self.zone)

    @property
    def order(self) -> list[Order]:
        """By default, time for a series, and else the largest first."""
        if self.order_by:
            return self.order_by
        if self.time_dimension:
            return [Order(type="time")]
        return [Order(type="metric", metric_index=0, direction="desc")] if self.dimensions else []


def parse_request(given: bytes | Mapping[str, Any]) -> MetricsRequest:
    """A request that is ready to run, from JSON or a mapping. Raises InvalidRequest."""
    request = MetricsRequest.parse(_decode(given) if isinstance(given, bytes) else given)
    found = [*_field_problems(request), *_reference_problems(request), *_window_problems(request)]
    if found:
        raise InvalidRequest({"type": "value_error", "loc": at, "msg": message} for at, message in found)
    return request


def _decode(text: bytes) -> Any:
    if len(text) > MAX_REQUEST_BYTES:
        raise InvalidRequest.at((), f"A request may have at most {MAX_REQUEST_BYTES:,} bytes.")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest.at((), f"The request is not valid JSON: {error}") from None


def _field_problems(request: MetricsRequest) -> Iterator[tuple[Location, str]]:
    fields = VIEWS[request.view].fields
    for part, key in (("metrics", "measure"), ("dimensions", "field"), ("filters", "field")):
        for index, item in enumerate(getattr(request, part)):
            if (name := getattr(item, key)) is None:
                continue
            if (field := find_field(fields, name)) is None:
                yield (part, index, key), f"The {request.view} view has no {name!r}. {suggest(name, fields)}"
            elif part == "metrics" and field.kind == "text" and item.aggregation != "count_distinct":
                numeric = ", ".join(name for name, field in fields.items() if field.kind != "text")
                yield (
                    (part, index, key),
                    f"{item.aggregation} needs a number, and {name} is text. Try {numeric}.",
                )
            elif part == "filters" and item.operator != "contains":
                try:
                    for value in item.values:
                        convert(value, field.kind)
                except ValueError as error:
                    yield (part, index, "value"), f"{name}: {error}"


def _reference_problems(request: MetricsRequest) -> Iterator[tuple[Location, str]]:
    grouped = [dimension.field for dimension in request.dimensions]
    if len(set(grouped)) < len(grouped):
        yield ("dimensions",), "A field is listed twice."
    for part in ("order_by", "having"):
        for index, item in enumerate(getattr(request, part)):
            if (item.metric_index or 0) >= len(request.metrics):
                yield (part, index, "metric_index"), f"The last metric has index {len(request.metrics) - 1}."
    for index, order in enumerate(request.order_by):
        if order.field and order.field not in grouped:
            yield ("order_by", index, "field"), f"{order.field!r} is not among the dimensions."
        if order.type == "time" and not request.time_dimension:
            yield ("order_by", index, "type"), "Ordering by time needs a time_dimension."
    if request.config.series_limit and not (request.time_dimension and grouped):
        yield ("config", "series_limit"), "A series limit needs a time_dimension and a dimension."


def _window_problems(request: MetricsRequest) -> Iterator[tuple[Location, str]]:
    try:
        start, end = request.bounds
    except OverflowError:
        yield ("from_timestamp",), "The window must lie within the years 1 to 9999."
        return
    if start >= end:
        yield ("to_timestamp",), "It must be after from_timestamp."
