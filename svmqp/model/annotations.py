"""Whether a value from a file has the type that its field is declared with."""

from collections.abc import Mapping
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np


def conforms(value: Any, hint: Any) -> bool:
    """A list passes for a tuple and the reverse, and an array whatever it holds."""
    origin, parts = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        return (
            isinstance(value, dict)
            and hint.__required_keys__ <= value.keys()
            and fields_conform(value, hint)
        )
    if origin in (Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin in (dict, Mapping):
        return isinstance(value, dict) and all(all(map(conforms, x, parts)) for x in value.items())
    if origin in (list, tuple):
        if not isinstance(value, list | tuple):
            return False
        parts = parts[:1] * len(value) if origin is list or ... in parts else parts
        return len(value) == len(parts) and all(map(conforms, value, parts))
    value = value.item() if isinstance(value, np.generic) else value
    return hint is Any or isinstance(value, int | float if hint is float else origin or hint)


def fields_conform(values: Mapping[str, Any], kind: type) -> bool:
    hints = get_type_hints(kind)
    return all(conforms(values[name], hints[name]) for name in values.keys() & hints.keys())
