"""Solutions of problems with a user's terms, where the backend's answer is the last word."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.builders.factor import rounding_share
from svmqp.builders.formulation import Formulation, Outcome
from svmqp.builders.primal_form import Primal
from svmqp.certificate import Scores, score
from svmqp.certificate.residuals import residual_certificate
from svmqp.certificate.scores import score_rows
from svmqp.kernels.gram import Gram
from svmqp.qp import Candidate
from svmqp.recovery.functions import Output, combined, factor_giving, is_near, solution_of
from svmqp.results import Solution

# Shares of the largest α, of which the greatest that leaves the model as it is counts as noise.
NOISE_LEVELS = (*np.logspace(-3, -12, 10), 0.0)
# With explicit features, dropping α's noise may move the w that it gives by this share.
PRUNING_ACCURACY = 1e-6


def custom_solutions(
    formulation: Formulation, outcome: Outcome, candidate: Candidate, tol: float
) -> Callable[[Sequence[float]], Solution]:
    """The backend's own numbers, judged once. A primal's model is read from w alone.

    The result takes noise levels. With any, α is the one for which w = Σαyφ(x), with zeros up to
    the highest of them that leaves the model as it is.
    """
    noun, scale, form = formulation.solved(outcome), formulation.scale, formulation.form
    svm, is_balanced, b = noun.base, True, candidate.offsets.mean(axis=0)
    if isinstance(formulation, Primal):
        assert formulation.chart is not None
        gram, level = formulation.chart.gram, outcome.parts.get(formulation.level or "")
        outputs = _primal_outputs(gram, candidate, outcome.prices, scale * svm.norm_factor)
    else:
        assert svm.qp is not None
        gram, level = svm.gram, svm.decode(candidate).level
        outputs = [Output(score(svm.qp, candidate), svm.qp.per_row(candidate.beta))]
        is_balanced = abs(candidate.beta.sum()) <= tol**0.5 * np.abs(candidate.beta).sum()
    convexity = svm.gram.convexity(is_balanced and (svm.qp is None or svm.qp.is_balanced))
    certificate = residual_certificate(outcome.conic, tol, (convexity.decision,))
    # The residuals are those of the problem on a factor of K, which may have lost what matters.
    lost = sum(rounding_share(gram, each.coefs, outcome.value / scale) for each in outputs)
    certificate = replace(
        certificate, stationarity=max(certificate.stationarity, lost), rounding=lost
    )
    sizes = [np.abs(each.scores.high - own).max() for each, own in zip(outputs, np.ravel(b))]  # noqa: B905
    allowed = tol * max(*sizes, svm.unit(level))

    def pruned(output: Output, levels: Sequence[float]) -> Output:
        if form == "dual" or gram.feature_tiles is None:
            return _as_model(gram, output, levels, allowed)
        return Output(output.scores, _describing_w(gram, output, levels))

    return lambda levels: solution_of(
        noun,
        gram.X,
        [pruned(each, levels) for each in outputs] if levels else outputs,
        b,
        level,
        certificate,
        objective=outcome.value / scale,
        solver=outcome.solver,
        form=form,
        variables=dict(outcome.variables),
        multipliers={name: _divided(value, scale) for name, value in outcome.multipliers.items()},
    )


def _primal_outputs(
    gram: Gram, candidate: Candidate, prices: Vector | None, scale: float
) -> list[Output]:
    count = candidate.offsets[0].size

    def columns(array: Any) -> Any:
        return [None] * count if array is None else array.reshape(-1, count).T.copy()

    prices = np.full((gram.size, count), np.nan) if prices is None else prices / scale
    parts = zip(*map(columns, (candidate.w, candidate.expansion, prices)), strict=True)
    return [Output(score_rows(gram, w, expansion), coefs) for w, expansion, coefs in parts]


def _multiples(gram: Gram, output: Output) -> list[Vector]:
    """The points' prices, if they are known, and the multiple of them that is nearest to w."""
    if not np.isfinite(prices := output.coefs).all():
        return []
    square = score_rows(gram, None, prices).squared_norm
    return [prices, prices * (prices @ output.scores.high / square)] if square > 0 else [prices]


def _as_model(gram: Gram, output: Output, levels: Sequence[float], allowed: float) -> Output:
    """In a dual, or with a kernel, α is the model, so it must keep the certified scores."""
    own: Scores = output.scores
    for coefs in (_pruned(prices, at) for prices in _multiples(gram, output) for at in levels):
        found = score_rows(gram, None, coefs)
        if np.abs(found.high - own.high).max() <= allowed:
            return Output(found, coefs)
    return output if own.expansion is None else Output(own, own.expansion)


def _describing_w(gram: Gram, output: Output, levels: Sequence[float]) -> Vector:
    """The points' coefficients in an explicit w; NaN where the backend left them unknown."""
    if not np.isfinite(prices := output.coefs).all():
        return np.full(gram.size, np.nan)
    whole, trials = combined(gram, prices), (_pruned(prices, at) for at in levels)
    kept = next(c for c in trials if is_near(gram, c, combined(gram, c), whole, PRUNING_ACCURACY))
    return kept * factor_giving(gram, prices, whole, output.scores.w)


def _pruned(coefs: Vector, level: float) -> Vector:
    return np.where(np.abs(coefs) <= level * np.abs(coefs).max(), 0.0, coefs)


def _divided(value: Any, scale: float) -> Any:
    """A cone's multiplier is a list of arrays."""
    return [_divided(item, scale) for item in value] if isinstance(value, list) else value / scale
