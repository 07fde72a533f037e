"""From users' labels to classes and class weights."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from svmqp.arrays import Labels, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_number, freeze
from svmqp.phrases import Phrase

# Rows × rival classes. More is nearly always a numeric y, by mistake.
MOST_TERMS = 20_000_000


def classes_of(y: Labels, weights: Vector) -> Labels:
    """The sorted labels that carry weight."""
    try:
        return freeze(np.unique(y[weights > 0]))
    except TypeError:
        raise InputError("y's labels cannot be sorted.", "Use numbers or strings.") from None


def several_classes(y: Labels, weights: Vector) -> Labels:
    if len(classes := classes_of(y, weights)) < 2:
        raise InputError("y has fewer than two classes with weight.", "Give two or more.")
    return classes


def class_weighted(
    y: Labels, sample_weight: Vector, class_weight: Any, number: Callable[[float], Any] = float
) -> Vector:
    """Each row's sample weight times its class's weight.

    "balanced" gives every class the same total, counting a sample weight of k as k rows.
    """
    if class_weight is None:
        return sample_weight
    weights = sample_weight.copy()
    if isinstance(class_weight, str) and class_weight == "balanced":
        classes = classes_of(y, sample_weight)
        for label in classes:
            share = sample_weight[y == label].sum() / sample_weight.sum()
            weights[y == label] /= share * len(classes)
        return weights
    if not isinstance(class_weight, Mapping):
        raise InputError(
            Phrase("{class_weight} is {value!r}.", value=class_weight),
            'Give a dict from labels to weights, or "balanced".',
        )
    labels = np.unique(y).tolist()
    # A spare key is harmless where every label has its own, as in a fold that lacks a class.
    unknown = [key for key in class_weight if key not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise InputError(
            Phrase("{class_weight} names {key!r}, which is no label.", key=unknown[0]),
            f"Name some of {labels}.",
        )
    for label in labels:
        factor = as_number(class_weight.get(label, 1.0), f"class_weight[{label!r}]", least=0)
        weights[y == label] *= number(factor)
    return weights


def two_classes(y: Labels, weights: Vector) -> Labels:
    classes = classes_of(y, weights)
    if len(classes) < 2:
        weighted = " with a positive weight" if not weights.all() else ""
        found = f"only one class{weighted}, {classes.tolist()[0]!r}" if len(classes) else "no class"
        raise InputError(
            Phrase("There is {found} in {y}.", found=found),
            Phrase("Give rows of two classes, or use {OneClass}."),
        )
    if len(classes) > 2:
        firsts = np.sort(np.unique(y[weights > 0], return_index=True)[1])
        row = int(np.flatnonzero(weights)[firsts[2]])
        raise InputError(
            f"y has {len(classes)} classes, the third being {y[row : row + 1].tolist()[0]!r} at "
            f"row {row}, but this SVM takes two.",
            Phrase("Use {multiclass.describe} or svmqp.SVC for many classes."),
            Phrase("Use {Regression} for numbers."),
        )
    return classes
