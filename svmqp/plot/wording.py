"""Short names for the objects that a picture shows."""

import dataclasses
from typing import Any

from svmqp.kernels import RBF, Linear
from svmqp.multiclass import ManyClasses, Problem, data_of
from svmqp.svms import SVM, Variant

_NOT_SETTINGS = ("X", "y", "sample_weight", "class_weight", "kernel", "columns")


def brief(value: Any) -> str:
    """A setting, with its numbers to three digits."""
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1000 else f"{value:g}"
    if isinstance(value, RBF):
        return f"RBF(γ={brief(value.gamma)}, σ={brief(value.sigma)})"
    if dataclasses.is_dataclass(value) and all(
        isinstance(getattr(value, item.name), float | int) for item in dataclasses.fields(value)
    ):
        own = {item.name: brief(getattr(value, item.name)) for item in dataclasses.fields(value)}
        parts = (f"{key}={text}" for key, text in own.items())
        return f"{type(value).__name__}({', '.join(parts)})"
    return str(getattr(value, "__name__", value))


def heading(problem: Problem) -> str:
    """A problem's kind, and on a second line its main settings."""
    data = data_of(problem)
    noun: type[SVM]
    if isinstance(data, ManyClasses):
        noun, given, kind = data.kind, data.settings, f"{data.kind.__name__}, {data.multi_class}"
    else:
        noun, given, kind = type(data), vars(data), type(data).__name__
    settings = {
        item.name: value
        for item in sorted(dataclasses.fields(noun), key=lambda item: bool(item.kw_only))
        if item.name not in _NOT_SETTINGS
        and ((value := given.get(item.name, item.default)) != item.default or not item.kw_only)
    }
    if isinstance(problem, Variant):
        kind, settings = f"{kind}, {problem.name}", settings | dict(problem.params)
    parts = [f"{key}={brief(value)}" for key, value in settings.items()]
    if not isinstance(data.kernel, Linear) or not parts:
        parts.append(brief(data.kernel))
    return f"{kind}\n{', '.join(parts)}"
