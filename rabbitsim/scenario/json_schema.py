"""The JSON Schema of scenario files, generated from the models."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from rabbitsim.scenario.schema import Scenario


class _InputSchema(GenerateJsonSchema):
    """Describes what the user types. So it omits defaults, which are in nanoseconds, and null, which is never valid."""

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    return {"$schema": _InputSchema.schema_dialect, **Scenario.model_json_schema(schema_generator=_InputSchema)}
