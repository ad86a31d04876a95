"""A rule's `parameters`. They look like JSON Schema, but are a small dialect whose objects are closed."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]

_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_NUMBER_KEYS: dict[str, type | tuple[type, ...]] = {
    "const": (int, float),
    "enum": list,
    **dict.fromkeys(_BOUNDS, (int, float)),
}
# For each type, the keys that it takes and what each must hold.
_KEYS: dict[str, Mapping[str, type | tuple[type, ...]]] = {
    "object": {"properties": dict, "required": list, "additionalProperties": bool},
    "array": {"items": dict, "minItems": int, "maxItems": int},
    "string": {"const": str, "enum": list, "minLength": int, "maxLength": int},
    "integer": _NUMBER_KEYS,
    "number": _NUMBER_KEYS,
    "boolean": {"const": bool, "enum": list},
}
_PYTHON_TYPES = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


def faults(schema: object, where: str = "parameters") -> Iterator[str]:
    """Why APPA would not load this schema."""
    kind = schema.get("type") if isinstance(schema, Mapping) else None
    if not isinstance(schema, Mapping) or not isinstance(kind, str) or kind not in _KEYS:
        yield f"has no single known type in {where}"
        return
    if where == "parameters" and kind != "object":
        yield "has parameters whose type is not object"
    for key, value in schema.items():
        if key in ("type", "description"):
            continue
        if key not in _KEYS[kind]:
            yield f"has {key} in {where}, which APPA's schemas do not take there"
        elif not isinstance(value, _KEYS[kind][key]):
            yield f"has a value of the wrong kind in {where}.{key}"
        elif key == "items":
            yield from faults(value, f"{where}.items")
        elif key == "properties" and isinstance(value, dict):
            for name, inner in value.items():
                yield from faults(inner, f"{where}.properties.{name}")
    if kind == "array" and "items" not in schema:
        yield f"has an array with no items in {where}"


def violation(schema: Schema, value: Any, name: str = "the arguments") -> str | None:
    """How a value breaks a schema that has no `faults`, if it does."""
    if type(value) not in _PYTHON_TYPES[schema["type"]]:
        return f"{name} must be of the type {schema['type']}"
    if value != schema.get("const", value) or value not in schema.get("enum", [value]):
        return f"{name} is not one of the listed values"
    for key, holds in _BOUNDS.items():
        if key in schema and not holds(value, schema[key]):
            return f"{name} is beyond its {key}"
    if isinstance(value, dict):
        return _object_violation(schema, value)
    if isinstance(value, str | list):
        unit = "Length" if isinstance(value, str) else "Items"
        if not schema.get(f"min{unit}", 0) <= len(value) <= schema.get(f"max{unit}", len(value)):
            return f"{name} is too short or too long"
    if isinstance(value, list):
        return next(filter(None, (violation(schema["items"], each, name) for each in value)), None)
    return None


def _object_violation(schema: Schema, value: dict[str, Any]) -> str | None:
    properties = schema.get("properties", {})
    required = list(map(str, schema.get("required", ())))
    for name in required:
        if name not in value:
            return f"{name!r} is required"
    for name, inner in value.items():
        if name in properties:
            if found := violation(properties[name], inner, repr(name)):
                return found
        elif name not in required and not schema.get("additionalProperties", False):
            return f"{name!r} is not among the parameters"
    return None


def example(schema: Schema, text: str = "example") -> Any:
    """A value that fits a schema with no `faults`, unless its limits contradict one another."""
    if "const" in schema:
        return schema["const"]
    if schema.get("enum"):
        return schema["enum"][0]
    match schema["type"]:
        case "object":
            properties = schema.get("properties", {})
            required = map(str, schema.get("required", ()))
            return {name: example(properties.get(name, {"type": "string"})) for name in required}
        case "array":
            length = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", 100))
            return [example(schema["items"], text)] * length
        case "string":
            return text.ljust(schema.get("minLength", 0), "0")[: schema.get("maxLength")]
        case "boolean":
            return True
    limits = [schema[key] for key in _BOUNDS if key in schema]
    numbers = [1, *(int(limit) + step for limit in limits for step in (0, 1, -1)), *limits]
    numbers.append(sum(limits) / max(len(limits), 1))
    return next((number for number in numbers if violation(schema, number) is None), 1)


def argument_schema(schema: Schema | None, argument: str) -> Schema:
    """What the schema says of one argument; empty if nothing."""
    properties = schema.get("properties") if schema else None
    found = properties.get(argument) if isinstance(properties, dict) else None
    return found if isinstance(found, dict) else {}
