"""The γ, or the other kernel, that an answer's α fits."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from svmqp.arrays import TINY, Matrix, Points
from svmqp.errors import InputError
from svmqp.inputs import LARGEST_VALUE
from svmqp.kernels import RBF, Custom, Kernel, Laplacian, Linear, Polynomial, scale_gamma
from svmqp.numerics.rows import take
from svmqp.phrases import Message, Phrase, Setting
from svmqp.svms import SVM, NuMargin
from svmqp.verification.claim import qp_of, starting_point
from svmqp.verification.diagnosis.evidence import LOOSEST_FIT, Evidence
from svmqp.verification.diagnosis.hyperparameters import SAME_SETTING, grid_minimum, values_to_try
from svmqp.verification.diagnosis.hypotheses import Hypothesis, other_problem
from svmqp.verification.optimum import snapped_to_box
from svmqp.verification.verdict import Finding

# The search for γ covers this many powers of ten each way, in these steps.
DECADES, GRID_STEP = 4, 1 / 3
# γ is fitted on this many of the rows that should lie on the margin.
SAMPLED_ROWS = 32
Family = Callable[[float], Kernel]


def other_gammas(start: Hypothesis, evidence: Evidence) -> Iterator[Hypothesis]:
    kernel: Any = start.svm.kernel
    if not (hasattr(kernel, "gamma") and dataclasses.is_dataclass(start.svm.kernel)):
        return
    stated, slips = kernel.gamma, _gamma_slips(start.svm)

    def family(gamma: float) -> Any:
        return dataclasses.replace(kernel, gamma=gamma)

    usual = scale_gamma(start.svm.X, start.svm.weights)
    centre = stated if abs(math.log10(stated / usual)) < DECADES / 2 else usual
    for guess in _gammas(start, family, centre, slips):
        for gamma, why in values_to_try(guess, stated, slips):
            fits, setting = f"gamma = {gamma:.6g}, not {stated:.6g}{why}", f"{{gamma={gamma:.6g}}}"
            finding = other_problem(
                "gamma_scale", fits, "Correct the solver's kernel.", setting, gamma
            )
            yield from _with_kernel(start, family(gamma), finding, evidence)


def other_kernels(start: Hypothesis, evidence: Evidence) -> Iterator[Hypothesis]:
    """The common kernels, each at the γ that suits the answer."""
    svm, stated = start.svm, start.svm.kernel
    if not stated.is_formula or start.claim.alpha is None or start.claim.w is not None:
        return
    yield from _with_kernel(start, Linear(), _wrong_kernel(Linear(), stated), evidence)
    degrees = {2, 3}
    if isinstance(stated, Polynomial):
        degrees |= {max(stated.degree - 1, 1), stated.degree, stated.degree + 1}
    shifts = {0.0, 1.0, max(getattr(stated, "coef0", 0.0), 0.0)}
    powers = [partial(Polynomial, d, coef0=c) for d in sorted(degrees) for c in sorted(shifts)]
    slips = _gamma_slips(svm)
    centre = getattr(stated, "gamma", None) or scale_gamma(svm.X, svm.weights)
    families: list[Family] = [RBF, _unsquared, Laplacian, *powers]
    for family in families:
        for guess in _gammas(start, family, centre, slips) if family(centre) != stated else ():
            if evidence.clock.expired:
                return
            kernel = family(guess)
            if family is _unsquared:
                cause = f"The answer fits exp(−γ‖x − z‖) with gamma = {guess:.6g}: an RBF kernel"
                message = Message(f"{cause} that does not square its distance.", "Square it.")
                finding = Finding("unsquared_distance", message, guess)
            else:
                finding = _wrong_kernel(kernel, stated, guess)
            yield from _with_kernel(start, kernel, finding, evidence)


def _wrong_kernel(kernel: Any, stated: Kernel, gamma: float | None = None) -> Finding:
    values = dataclasses.asdict(kernel)
    listed = "".join(f", {{{name}={value:.6g}}}" for name, value in values.items())
    restate = Phrase(f"Verify against {{kind}}{listed}.", kind=Setting(type(kernel).__name__))
    words = "".join(f", {name} = {value:.6g}" for name, value in values.items())
    cause = f"The answer fits the {kernel.registered_name} kernel{words}, not {stated!r}."
    return Finding("wrong_kernel", Message(cause, restate, "Or correct the solver."), gamma)


def _unsquared(gamma: float) -> Kernel:
    def block(A: Points, B: Points) -> Matrix:
        # The logarithm undoes the RBF's exponential, which at this γ underflows only far off.
        squares = -np.log(RBF(gamma**2 / 10).block(A, B).clip(TINY, 1))
        return np.asarray(np.exp(-np.sqrt(10 * squares)))

    return Custom(block, psd=True)


def _with_kernel(
    start: Hypothesis, kernel: Kernel, finding: Finding, evidence: Evidence
) -> Iterator[Hypothesis]:
    with suppress(InputError):  # The kernel overflows on these rows.
        other = start.svm.replace(kernel=kernel)
        # A flat enough kernel makes f constant, which fits almost any α.
        variation = np.ptp(evidence.scores(other, start.claim).high) / evidence.unit
        if evidence.misfit(other, start.claim) <= LOOSEST_FIT * variation:
            yield start.changed(other, finding)


def _gamma_slips(svm: SVM) -> dict[str, float]:
    slips: dict[str, float] = {}
    if gamma := getattr(svm.kernel, "gamma", None):
        slips |= {"gamma were halved": gamma / 2, "gamma were doubled": 2 * gamma}
        if isinstance(svm.kernel, RBF):
            slips |= {
                "gamma were the width σ in exp(−d²/2σ²)": 0.5 / gamma / gamma,
                "gamma were the width σ in exp(−d²/σ²)": 1 / gamma / gamma,
                "gamma were the variance σ² in exp(−d²/2σ²)": 0.5 / gamma,
                "the width σ had been given as gamma": svm.kernel.sigma,
            }
        slips["the kernel divided by gamma"] = 1 / gamma
    slips |= {
        "gamma were left at LIBSVM's default, 1/features": 1 / svm.X.shape[1],
        'gamma were left at scikit-learn\'s "scale"': scale_gamma(svm.X, np.ones(svm.n_samples)),
        "gamma were left out": 1.0,
    }
    return {why: value for why, value in slips.items() if 1 / LARGEST_VALUE < value < LARGEST_VALUE}


def _gammas(
    start: Hypothesis, family: Family, centre: float, slips: Mapping[str, float]
) -> list[float]:
    """The γ at which a sample of rows best meets the KKT conditions."""
    svm, qp, alpha, b = start.svm, qp_of(start.svm), start.claim.alpha, start.claim.b
    if alpha is None or (point := starting_point(svm, start.claim)) is None:
        return []
    beta = snapped_to_box(qp, point.beta, SAME_SETTING**2 * np.abs(point.beta).max())
    free, guesses = np.flatnonzero(qp.free(beta))[:SAMPLED_ROWS], [centre, *slips.values()]
    if len(free) < len(qp.sums) + 2:
        # Too few to fit γ on. With none, a whole range fits, and the answer speaks for none of it.
        return guesses if len(free) else []
    sample = np.concatenate([free, np.linspace(0, qp.size - 1, SAMPLED_ROWS).astype(np.intp)])
    coefs, support = svm.coefficients(alpha), np.flatnonzero(alpha)
    points, anchors = take(svm.X, qp.rows[sample]), take(svm.X, support)
    targets, groups = qp.target - qp.ridge * beta, qp.group[sample]
    if isinstance(svm, NuMargin):
        targets, groups = svm.signs, np.zeros_like(groups)
    counts = np.bincount(groups[: len(free)], minlength=2).clip(1)
    can_rise, can_fall = (beta < qp.upper)[sample], (beta > qp.lower)[sample]

    def spread(decades: float) -> float:
        with suppress(InputError):
            values = family(centre * 10**decades).block(points, anchors) @ coefs[support]
            misses = targets[sample] - values
            means = np.bincount(groups[: len(free)], misses[: len(free)], 2) / counts
            misses += -means[groups] if b is None or groups.any() else b
            misses *= np.where(misses > 0, can_rise, can_fall)
            # With no targets, a flat kernel would win unless the misses are set against f's range.
            scale = 1.0 if np.ptp(targets) else np.ptp(values)
            return float(np.nan_to_num(misses @ misses / scale**2, nan=math.inf))
        return math.inf

    return [float(centre * 10 ** grid_minimum(spread, np.arange(-DECADES, DECADES, GRID_STEP)))]
