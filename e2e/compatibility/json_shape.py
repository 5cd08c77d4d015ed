"""The shape of a JSON value as a set of lines, so that compatibility is set inclusion."""

from collections.abc import Iterator

JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def describe_shape(path: str, value: object) -> Iterator[str]:
    """Yields the path of every field, and its type unless the value is null."""
    yield path
    if value is not None:
        yield f"{path}: {JSON_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, field in value.items():
            yield from describe_shape(f"{path}.{key}", field)
    elif isinstance(value, list):
        for item in value:
            yield from describe_shape(f"{path}[]", item)
