"""What every resource's type is built from. An attribute's docstring is its description in `kubectl explain`."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from podgate.api.raw import Json


class Model(BaseModel):
    """A frozen value, camelCase on the wire. Unknown fields are ignored, so a newer release's objects still open."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def rules(*checks: tuple[str, str]) -> dict[str, Any]:
    """Turn pairs of a CEL rule and its message into schema extras, which the API server enforces at apply."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in checks]}
