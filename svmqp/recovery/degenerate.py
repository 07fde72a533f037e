"""A ν problem whose optimum is f = 0 on its rows, and so tells no points apart, is refused."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import EPSILON
from svmqp.errors import InputError
from svmqp.numerics.rows import compact_rows, first_copies
from svmqp.phrases import Phrase
from svmqp.results import Solution
from svmqp.svms import SVM, NuMargin, OneClass

# A w, or its scores, within this many times their rounding are nothing but rounding.
ROUNDINGS = 4
# A derived dual leaves scores of 0 within this share of their terms.
ZERO_SCORES = 64 * EPSILON


class NoOutliersError(InputError):
    """A one-class optimum calls no point like the rows an outlier. `solution` is that optimum."""

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message)
        self.solution = solution


def refuse_degenerate_one_class(svm: OneClass, solution: Solution) -> None:
    if _has_zero_w(svm, solution):
        raise NoOutliersError(degenerate_error(svm).message, _without_rounding(solution))
    if _has_zero_scores(svm, solution):
        raise NoOutliersError(degenerate_error(svm).message, solution)


def refuse_if_copies_cancel(svm: NuMargin) -> None:
    """If the points that are in both classes can take all of α, then w = 0 under any kernel."""
    sides = (np.bincount(svm.gram.first_copy, svm.weights * (svm.signs == s)) for s in (1, -1))
    if 2 * np.minimum(*sides).sum() >= (1 + ZERO_SCORES) * svm.nu * svm.weights.sum():
        raise degenerate_error(svm)


def refuse_degenerate_extension(svm: SVM, solution: Solution) -> None:
    """An extended ν problem is held to the same rule as the plain one, if its f is 0 too."""
    if not isinstance(svm, OneClass | NuMargin) or not solution.certificate.optimal:
        return
    lengths, rows = svm.gram.lengths, svm.gram.present
    terms = np.abs(solution.alpha) @ lengths * lengths[rows].max()
    is_zero = np.abs(solution.scores[rows]).max() <= ZERO_SCORES * terms
    if is_zero and (
        isinstance(svm, NuMargin) or _has_zero_w(svm, solution) or _has_zero_scores(svm, solution)
    ):
        raise degenerate_error(svm)


def degenerate_error(svm: OneClass | NuMargin) -> InputError:
    if isinstance(svm, NuMargin):
        cause = (
            "{nu} = {value:g} is too small for these classes: they overlap so much that it gives "
            "w = 0, which classifies nothing."
        )
        remedy = "Raise {nu} if it has room, or use a richer kernel."
    else:
        cause = (
            "With {kernel!r} and {nu} = {value:g}, the optimum is w = 0, but for rounding and for "
            "what is constant over the rows. It calls no point like them an outlier: the rows "
            "surround the kernel's origin."
        )
        remedy = "Use {RBF}."
    return InputError(Phrase(cause, kernel=svm.kernel, value=svm.nu), Phrase(remedy))


def _has_zero_w(svm: OneClass, solution: Solution) -> bool:
    """Whether α gives w = 0 but for rounding. The optimum's w is then no longer than that."""
    gram, alpha, rows = svm.gram, solution.alpha, solution.support
    coarseness = gram.rounding / EPSILON
    rounding = ROUNDINGS * gram.rounding * float(alpha @ gram.lengths) ** 2
    if -solution.certificate.primal > rounding:
        return False
    if (features := gram.feature_tiles) is not None:
        w, errors = features.precise_combine(rows, alpha[rows])
        return bool((np.abs(w) <= ROUNDINGS * errors).all())
    scores, _, errors = gram.scores(gram.present, rows, alpha[rows])
    return bool((np.abs(scores) <= ROUNDINGS * coarseness * errors).all())


def _without_rounding(solution: Solution) -> Solution:
    """f = 0 exactly, so that rounding can make no outlier."""
    w, expansion = (
        x if x is None else 0 * x for x in (solution.answer.w, solution.answer.expansion)
    )
    answer = replace(solution.answer, w=w, expansion=expansion, b=0.0)
    return replace(solution, answer=answer, scores=0 * solution.scores, norm=0.0)


def _has_zero_scores(svm: OneClass, solution: Solution) -> bool:
    """Whether f is 0 on more distinct rows than chance allows, as a constant feature makes it."""
    rows, features = svm.gram.present, svm.gram.features
    if features is None or not solution.certificate.optimal:
        return False
    if np.abs(solution.scores[rows]).max() > ROUNDINGS * solution.score_error:
        return False
    return bool(len(np.unique(first_copies(compact_rows(features[rows])))) > features.shape[1])
