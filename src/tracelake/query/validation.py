"""What the models of all read requests share."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from tracelake.query.errors import InvalidRequest, suggest


class RequestModel(BaseModel):
    """An unknown key is an error: a misspelt filter that was ignored would give a wrong answer."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_max_length=10_000)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InvalidRequest(error.errors()) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                hint = {"hint": suggest(str(key), cls.model_fields)}
                unknown = PydanticCustomError("extra_forbidden", "Unknown key. {hint}", hint)
                raise ValidationError.from_exception_data(
                    cls.__name__, [InitErrorDetails(type=unknown, loc=(key,), input=None)]
                )
        return given
