"""What a model records of its training, as plain data, so that its problem can be stated again."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from inspect import signature
from typing import Any, TypedDict

import numpy as np

from svmqp.arrays import Indices
from svmqp.errors import InputError
from svmqp.phrases import Phrase
from svmqp.registry import CONVENTIONS, LOSSES, NOUNS, Registered
from svmqp.svms import SVM, Problem

_REGISTRIES = {registry.kind: registry for registry in (LOSSES, CONVENTIONS)}


class Training(TypedDict):
    #: The noun's registered name, and its arguments but for the data and the kernel.
    noun: str
    settings: dict[str, Any]
    n_samples: int
    is_weighted: bool
    #: Which training row each of the model's anchors is; None with explicit features.
    anchor_rows: Indices | None


def training_of(problem: Problem, anchor_rows: Indices | None) -> Training | None:
    """None where the problem holds code: a variant's change, or a class with no registered name."""
    names = {*problem.settings, "class_weight", "weigh_rest"}
    settings = {
        name: _named(value)
        for name in sorted(names)
        if (value := problem.settings.get(name, getattr(problem, name, None))) is not None
    }
    if problem.change or not problem.kind.registered_name or not _is_plain(settings):
        return None
    return Training(
        noun=problem.kind.registered_name,
        settings=settings,
        n_samples=problem.n_samples,
        is_weighted=bool((problem.sample_weight != 1).any()),
        anchor_rows=anchor_rows,
    )


def recorded_noun(training: Training) -> tuple[type[SVM], dict[str, Any]]:
    """The noun's class, and its settings."""
    settings = training["settings"]
    try:
        kind, built = NOUNS[training["noun"]], {name: _built(x) for name, x in settings.items()}
        signature(kind).bind_partial(**{k: x for k, x in built.items() if k != "weigh_rest"})
    except TypeError as error:
        raise InputError(
            f"This model's record of its training is damaged ({error}).", "Save it again."
        ) from None
    except KeyError as error:
        raise InputError(
            f"This model was trained with {error}, which is not one of svmqp's own.",
            Phrase("Import the module that defines it first, as a {plugin}, or install it."),
        ) from None
    return kind, built


def _named(value: Any) -> Any:
    if isinstance(value, Registered) and value.registered_name:
        parameters = asdict(value) if is_dataclass(value) else vars(value)
        return value.registry.kind, value.registered_name, dict(parameters)
    return value


def _built(value: Any) -> Any:
    match value:
        case (str(kind), str(name), dict(parameters)) if kind in _REGISTRIES:
            return _REGISTRIES[kind][name](**parameters)
    return value


def _is_plain(value: Any) -> bool:
    """An array is not: it may hold something of each training row."""
    if isinstance(value, Mapping | tuple | list):
        return all(map(_is_plain, value.items() if isinstance(value, Mapping) else value))
    return value is None or isinstance(value, int | float | str | np.generic)
