"""LIBLINEAR's models, which hold w alone: not α, C, ν, ε, the class weights or the option -R."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Matrix, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_labels
from svmqp.model.exchange.liblinear import CRAMMER_SINGER, SOLVERS, LiblinearModel
from svmqp.phrases import Message, Phrase, Setting
from svmqp.registry import LOSSES
from svmqp.svms import (
    SVM,
    Classifier,
    CrammerSinger,
    JointClassifier,
    OneClass,
    Regression,
    SoftMargin,
    describe,
)
from svmqp.verification.claim import Claim
from svmqp.verification.diagnosis.liblinear import default_stop
from svmqp.verification.readers.reading import Reading, label_places, refuse_unused, wrong_data

# What each task's solvers take. The first must be given.
_SETTINGS = {
    "classification": ("C", "class_weight", "intercept_mode"),
    "regression": ("C", "epsilon", "intercept_mode"),
    "novelty": ("nu",),
}
_DEFAULTS = {"C": 1, "nu": 0.5, "epsilon": 0.1}
_FREED = Message(
    "The intercept: the model does not say if it was trained with -R, and fits that better.",
    Phrase('Give {intercept_mode="penalized"} to hold it to the problem without.'),
)


def read_liblinear(
    model: LiblinearModel, X: Points, y: Any, weights: Vector, given: Mapping[str, Any]
) -> list[Reading]:
    """`given` holds the settings that the user remembers. A possible -R is a second reading."""
    used, features = _SETTINGS[model.task], model.coefs.shape[1]
    refuse_unused(given, used, model.solver_type)
    if used[0] not in given:
        raise InputError(
            Phrase("A LIBLINEAR model holds no {name}.", name=Setting(used[0])),
            f"Give the one that it was trained with; LIBLINEAR's default is {_DEFAULTS[used[0]]}.",
        )
    # LIBLINEAR counts features up to the last one that occurs.
    if X.shape[1] < features or sparse.csr_array(X[:, features:]).nnz:
        raise wrong_data(f"it has {features} features, and X has {X.shape[1]}")
    coefs = np.pad(model.coefs, ((0, 0), (0, X.shape[1] - features)))
    settings = {"sample_weight": weights, **given}
    if model.task != "novelty":
        settings = constant_feature(max(model.bias, 0.0)) | settings
    stated = replace(_reading(model, X, y, coefs, settings), explanation=default_stop)
    may_be_free = SOLVERS[model.solver_type].may_free_intercept and model.bias == 1
    if "intercept_mode" in given or not may_be_free:
        return [stated]
    freed = _reading(model, X, y, coefs, settings | {"intercept_mode": "free"})
    freed = replace(freed, assumptions=(_FREED, *freed.assumptions), explanation=default_stop)
    return [stated, replace(freed, is_guess=True)]


def _reading(
    model: LiblinearModel, X: Points, y: Any, coefs: Matrix, settings: dict[str, Any]
) -> Reading:
    solver, offsets = SOLVERS[model.solver_type], model.offsets
    if model.task == "novelty":
        return single_machine(OneClass(X, **settings), coefs, model.rho)
    if model.task == "regression":
        default: dict[str, Any] = {"epsilon": _DEFAULTS["epsilon"]}
        problem = Regression(X, y, squared=solver.loss != "hinge", **default | settings)
        assumed = Phrase("{epsilon}: the model holds none, so LIBLINEAR's default was taken.")
        reading = single_machine(problem, coefs, offsets[0])
        return reading if "epsilon" in settings else replace(reading, assumptions=(assumed,))
    places = label_places(model.labels, y := as_labels(y, X.shape[0]))
    if model.solver_type == CRAMMER_SINGER:
        return all_classes(CrammerSinger(X, y, **settings), places, coefs, offsets)
    own = {"loss": LOSSES[solver.loss](), "penalty": solver.penalty}
    return one_vs_rest(X, y, places, coefs, offsets, settings | own)


def constant_feature(value: float) -> dict[str, Any]:
    """The settings for an intercept that is a feature's weight, or with a value of 0 for none."""
    return {"intercept_mode": "penalized" if value else "none", "intercept_scaling": value or 1.0}


def single_machine(svm: SVM, coefs: Matrix, b: float) -> Reading:
    claim = Claim(None, coefs[0], float(b))
    return Reading(svm, lambda machine, svm, rows: claim, problem_is_known=False)


def one_vs_rest(
    X: Points,
    y: Labels,
    places: Indices,
    coefs: Matrix,
    offsets: Vector,
    settings: Mapping[str, Any],
) -> Reading:
    """A w for each class against the rest; for two, the first class's alone.

    `places` has the row of `coefs` for each training row's class.
    """
    problem = describe(SoftMargin, X, y, multi_class="ovr", weigh_rest=False, **settings)
    if len(coefs) > 1 and len(problem.machines()) != len(coefs):
        raise _weightless_classes()

    def claim_for(machine: int, svm: Classifier, rows: Indices) -> Claim:
        place = int(places[rows[svm.signs > 0][0]])
        if len(coefs) > 1:
            return Claim(None, coefs[place].copy(), float(offsets[place]))
        claim = Claim(None, coefs[0].copy(), float(offsets[0]))
        return claim.negated() if place else claim

    return Reading(problem, claim_for, problem_is_known=False)


def all_classes(
    problem: JointClassifier, places: Indices, coefs: Matrix, offsets: Vector
) -> Reading:
    """As `one_vs_rest`. For two classes, one row of `coefs` is the first's w less the second's."""
    order = places[np.unique(problem.y, return_index=True)[1]]
    if len(coefs) == 1:
        coefs, offsets = np.vstack([coefs, -coefs]) / 2, np.append(offsets, -offsets) / 2
    if problem.outputs != len(coefs):
        raise _weightless_classes()
    claim = Claim(None, coefs[order].T, offsets[order])
    return Reading(problem, lambda machine, svm, rows: claim, problem_is_known=False)


def _weightless_classes() -> InputError:
    return InputError("Some of the model's classes have no weight.", "Refit without their rows.")
