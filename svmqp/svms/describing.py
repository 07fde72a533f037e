"""`describe`: the problem that suits a noun's class and some labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_vector, as_weights, check_choice
from svmqp.losses import Hinge
from svmqp.phrases import Phrase, Setting
from svmqp.svms.base import SVM
from svmqp.svms.classification import Classifier, SoftMargin
from svmqp.svms.joint import CrammerSinger, WestonWatkins
from svmqp.svms.labels import class_weighted, classes_of
from svmqp.svms.many_classes import SCHEMES, ManyClasses
from svmqp.svms.problem import DATA
from svmqp.svms.ranking import Ranking, pairs_from

#: The soft margins that take every class in one problem.
JOINT = {"crammer_singer": CrammerSinger, "weston_watkins": WestonWatkins}


def describe(
    kind: type[SVM], X: Any, y: Any = None, *, multi_class: Any = "ovo", **settings: Any
) -> SVM | ManyClasses:
    """`kind(X, y, **settings)`, or a `ManyClasses` of it where y has more than two classes.

    "crammer_singer" and "weston_watkins" give those nouns in place of a `SoftMargin`, even for two
    classes. For `Ranking`, y may be targets, which are paired within any `groups`.
    """
    check_choice(multi_class, "multi_class", (*SCHEMES, *JOINT))
    weigh_rest = settings.pop("weigh_rest", True)
    if multi_class in JOINT:
        return JOINT[multi_class](X, y, **_joint_settings(kind, multi_class, settings))
    if issubclass(kind, Ranking):
        return _ranking(kind, X, y, **settings)
    if issubclass(kind, Classifier) and _has_many_classes(y, settings):
        own = {key: settings.pop(key) for key in settings.keys() & (DATA | {"class_weight"})}
        return ManyClasses(kind, X, y, settings, multi_class, weigh_rest=weigh_rest, **own)
    return kind(X, **settings) if kind.task == "novelty" else kind(X, y=y, **settings)  # type: ignore[call-arg]


def _joint_settings(kind: type[SVM], scheme: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    own = {"loss": Hinge(), "penalty": "l2"}
    is_hinge = all(settings.get(name, value) == value for name, value in own.items())
    if kind not in (SoftMargin, JOINT[scheme]) or not is_hinge:
        raise InputError(
            Phrase(
                "{chosen} is a soft margin with the hinge loss and the l2 penalty.",
                chosen=Setting("multi_class", f'"{scheme}"'),
            ),
            Phrase('For any other SVM, use {multi_class="ovo"} or {multi_class="ovr"}.'),
        )
    return {name: value for name, value in settings.items() if name not in own}


def _ranking(kind: type[Ranking], X: Any, y: Any, groups: Any = None, **settings: Any) -> Ranking:
    """With targets, a weight belongs to a row. It has k copies, and so have its pairs."""
    if "pairs" in settings or np.shape(y)[1:] == (2,):
        return kind(X, **{"pairs": y} | settings)
    pairs = pairs_from(as_vector(y, X.shape[0] if hasattr(X, "shape") else len(X), "y"), groups)
    weights = as_weights(settings.pop("sample_weight", None), len(y))
    return kind(X, pairs, sample_weight=weights[pairs].prod(axis=1), **settings)


def _has_many_classes(y: Any, settings: Mapping[str, Any]) -> bool:
    if not np.ndim(y) or not len(y):
        return False
    labels = as_labels(y, len(y))
    others = labels[labels != labels[0]]
    if not len(others) or (others == others[0]).all():
        return False
    weights = as_weights(settings.get("sample_weight"), len(labels))
    weights = class_weighted(labels, weights, settings.get("class_weight"))
    return bool(weights.all()) or len(classes_of(labels, weights)) > 2
