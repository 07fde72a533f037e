"""A solver's own scores and labels on test points, against those that its answer implies."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Mask, Matrix, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_matrix
from svmqp.kernels.tiles import tiles_of
from svmqp.model import Model
from svmqp.phrases import Message
from svmqp.preparation import Preparation
from svmqp.results import Solution
from svmqp.svms import Problem
from svmqp.verification.judging import rounding_doubt
from svmqp.verification.optimum import Optimum, score_unit
from svmqp.verification.readers.answer_file import AnswerFile
from svmqp.verification.readers.reading import class_positions
from svmqp.verification.tolerances import WIDEST_LIMIT, Criteria
from svmqp.verification.verdict import Finding, Verdict

# A solver's own f may be off by this many roundings of the sum of its terms' sizes.
SCORE_ROUNDINGS = 8


def with_predictions(
    verdict: Verdict, problem: Problem, answer: AnswerFile, criteria: Criteria
) -> Verdict:
    """The verdict, failed if the answer's predictions do not follow from it."""
    assert answer.test is not None
    if problem.outputs or problem.is_ordinal or problem.predict:
        raise InputError(
            "Test points are checked only where f's sign, or f itself, is the prediction.",
            'Leave "test" out.',
        )
    test, (order, signs) = answer.test, answer.placement(problem)
    exact, units, terms = _implied_scores(verdict, problem, test["X"])
    given = as_matrix(test["scores"], "scores") if "scores" in test else None
    if given is not None and given.shape != exact.shape:
        raise InputError(
            f'"scores" has shape {np.shape(test["scores"])}.',
            f"Give one for each of the {len(exact)} test points and each of the "
            f"{exact.shape[1]} machines.",
        )

    def findings(allowances: Matrix) -> list[Finding]:
        found, allowed_errors = [], criteria.tol * units + allowances
        if given is not None:
            found += _score_findings(given[:, order] * signs, exact, allowed_errors, signs)
        if "labels" in test:
            found += _label_findings(problem, list(test["labels"]), exact, allowed_errors)
        return found

    if wrong := findings(SCORE_ROUNDINGS * criteria.excusable_rounding * terms):
        return replace(verdict, outcome="not_optimal", findings=(*verdict.findings, *wrong))
    allowances = SCORE_ROUNDINGS * criteria.rounding * terms
    if verdict and findings(np.minimum(allowances, WIDEST_LIMIT * units)):
        return verdict.doubted(rounding_doubt("The predictions", criteria))
    return verdict


def _implied_scores(verdict: Verdict, problem: Problem, points: Any) -> Matrix:
    """Three tables of points × machines: f, the unit of its error, and its terms' total size."""
    X = problem.kernel.points(points, "The test points' X")
    if X.shape[1:] != problem.X.shape[1:]:
        raise InputError(
            f"The test points have shape {X.shape}, but the training rows have {problem.X.shape}.",
            "Give each point as a list with as many columns.",
        )
    if sparse.issparse(problem.X):
        X = sparse.csr_array(X)
    columns = []
    for machine, part in enumerate(verdict.machine_verdicts):
        assert part.answer is not None
        assert part.reference is not None
        # The points are in the features that the solver saw, as its w is.
        unprepared: Any = {"centre": None, "scale": None, "preparation": Preparation()}
        width = part.answer.svm.X.shape[1] if X.ndim == 2 else None
        model, points = replace(part.answer.model, n_features=width, **unprepared), X
        if verdict.parts and problem.kernel.is_pairwise:
            points = X[:, verdict.parts[machine].rows]
        scores = model.machine_scores(points)[:, 0]
        units = np.maximum(np.abs(scores), _spread_unit(part.reference))
        columns.append((scores, units, _term_sizes(model, points)))
    return np.transpose(columns, (1, 2, 0))


def _spread_unit(reference: Solution) -> float:
    if reference.svm.qp is None:
        return min(score_unit(reference), float(np.ptp(reference.scores)) or np.inf)
    return (optimum := Optimum(reference)).spread_unit / optimum.scale


def _term_sizes(model: Model, X: Points) -> Vector:
    magnitudes, offset = np.abs(model.coefs[0]), abs(model.offsets[0])
    if model.anchors is None:
        features: Any = model.kernel.features(X)
        return np.asarray(abs(features) @ magnitudes + offset)
    blocks = (model.kernel.block(X[part], model.anchors) for part in tiles_of(X.shape[0]))
    return np.concatenate([np.abs(block) @ magnitudes + offset for block in blocks])


def _score_findings(
    given: Matrix, exact: Matrix, allowed_errors: Matrix, signs: Vector
) -> list[Finding]:
    misses = np.abs(given - exact)
    if not (wrong := misses > allowed_errors).any():
        return []
    row, machine = np.unravel_index((misses / allowed_errors).argmax(), misses.shape)
    if (np.abs(given + exact) <= allowed_errors).all():
        cause = "They have the opposite sign: f is positive for the positive class."
    elif len(given) > 1 and (np.ptp(given - exact, axis=0) <= 2 * allowed_errors.max(axis=0)).all():
        cause = "They are off by a constant: check that b is subtracted, once."
    else:
        cause = "Check the kernel and the support vectors that the prediction code uses."
    theirs, ours = given[row, machine] * signs[machine], exact[row, machine] * signs[machine]
    message = (
        f"The scores at {wrong.any(axis=1).sum()} of {len(given)} test points do not follow from "
        f"the answer: point {row} has {theirs:.9g}, where f is {ours:.9g}."
    )
    return [Finding("wrong_scores", Message(message, cause))]


def _label_findings(
    problem: Problem, labels: list[Any], exact: Matrix, allowed_errors: Matrix
) -> list[Finding]:
    if problem.task in ("regression", "ranking"):
        raise InputError(
            f"{problem.task.capitalize()} has no labels.", 'Give its predictions as "scores".'
        )
    if len(labels) != len(exact):
        raise InputError(f'"labels" has {len(labels)} entries for {len(exact)} test points.')
    classes = np.array([-1, 1]) if problem.classes is None else problem.classes
    allowed = _possible_winners(problem, exact - allowed_errors, exact + allowed_errors)
    wrong = np.flatnonzero(~allowed[np.arange(len(labels)), class_positions(labels, classes)])
    if not len(wrong):
        return []
    message = (
        f"The labels at {len(wrong)} of {len(labels)} test points do not follow from the answer: "
        f"point {wrong[0]} has {labels[wrong[0]]!r}, where f gives "
        f"{classes[allowed[wrong[0]]].tolist()[0]!r}."
    )
    return [Finding("wrong_labels", Message(message, "Check the step from scores to labels."))]


def _possible_winners(problem: Problem, low: Matrix, high: Matrix) -> Mask:
    """Points × classes. Solvers break ties differently, so any class that could tie may win."""
    if problem.classes is None or problem.multi_class == "single":
        return np.column_stack([low <= 0, high >= 0])
    if problem.multi_class == "ovo":
        pairs = np.transpose([machine.members for machine in problem.machines()])
        first, second = np.eye(len(problem.classes))[pairs]
        fewest_votes = (high < 0) @ first + (low > 0) @ second
        low, high = fewest_votes, (low <= 0) @ first + (high >= 0) @ second
    winners: Mask = high >= low.max(axis=1, keepdims=True)
    return winners
