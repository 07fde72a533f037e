"""The C, class weight, ε or ν that an answer fits, and the convention that would lead to it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from svmqp.arrays import Mask
from svmqp.conventions import BUILT_IN, standard_C
from svmqp.errors import InputError
from svmqp.inputs import LARGEST_VALUE
from svmqp.svms import SVM, HardMargin, NuMargin, NuRegression, OneClass, Regression, Regressor
from svmqp.svms.classification import SoftMargin
from svmqp.verification.claim import Claim, as_candidate, qp_of
from svmqp.verification.diagnosis.evidence import Evidence
from svmqp.verification.diagnosis.hypotheses import Hypothesis, other_problem
from svmqp.verification.verdict import Finding

# Settings that are this close, relatively, are the same one seen through a loose solver.
SAME_SETTING = 5e-3
# Without α, C is looked for within this many powers of ten, and other settings around these.
DECADES = 6
NEAR_DECADES = (-1.3, -0.6, -0.25, 0.0, 0.25, 0.6, 1.3)
# A minimum is worth refining once it is this many times below its neighbours on the grid.
SHALLOW = 3
# Stands in for the infinite misfit of a problem with no optimum.
LARGEST_MISFIT = 1e9


class _Parameter(NamedTuple):
    """A number in a problem's statement, which a solver may have had another value for."""

    code: str
    name: str
    stated: float
    problem: Callable[[float], SVM]
    #: Its value as α shows it.
    estimate: Callable[[], float]
    remedy: str
    #: The argument that states it, if one does; and the values that known slips give.
    argument: str = ""
    slips: Mapping[str, float] = {}


def other_settings(start: Hypothesis, evidence: Evidence) -> Iterator[Hypothesis]:
    """The same hypothesis with one number refitted; first as a known slip gives it, if one does."""
    if isinstance(start.svm, NuMargin | OneClass):
        yield from _rescaled(start, evidence)
    if isinstance(start.svm, HardMargin) and start.claim.alpha is not None:
        yield from _softened(start, start.svm, evidence)
    for each in _parameters(start, evidence):
        if any(finding.code == each.code for finding in start.findings):
            continue
        fitted = (
            _by_solving(start, each, evidence) if start.claim.alpha is None else each.estimate()
        )
        for value, why in values_to_try(fitted, each.stated, each.slips):
            fits = f"{each.name} = {value:.6g}, not {each.stated:.6g}{why}"
            setting = f"{{{each.argument}={value:.6g}}}" if each.argument else "that {class_weight}"
            with suppress(InputError):  # The value is outside the parameter's range.
                finding = other_problem(each.code, fits, each.remedy, setting, value)
                yield start.changed(each.problem(value), finding)


def values_to_try(
    fitted: float, stated: float, slips: Mapping[str, float]
) -> Iterator[tuple[float, str]]:
    """The values to try for one that was fitted, each with the slip that would give it."""
    if not 0 <= fitted < LARGEST_VALUE or math.isclose(fitted, stated, rel_tol=SAME_SETTING**2):
        return
    for why, value in slips.items():
        if value != stated and math.isclose(value, fitted, rel_tol=SAME_SETTING):
            yield value, f", as if {why}"
            break
    yield fitted, ""


def _parameters(start: Hypothesis, evidence: Evidence) -> Iterator[_Parameter]:
    svm: Any = start.svm

    def plain(code: str, name: str, stated: float, estimate: Any, remedy: str) -> _Parameter:
        return _Parameter(
            code, name, stated, lambda value: svm.replace(**{name: value}), estimate, remedy, name
        )

    if isinstance(svm, NuMargin | NuRegression | OneClass):
        remedy = "Check the solver's ν, which sets Σ|α|."
        yield plain("wrong_nu", "nu", svm.nu, lambda: _nu(start), remedy)
    if isinstance(svm, SoftMargin | Regressor):
        C = standard_C(svm.C, svm.sample_weight)
        remedy = "Here the objective is ½‖w‖² + C Σζ, so convert C."
        cost = plain("C_scale", "C", C, lambda: C * _cost_ratio(start, evidence), remedy)
        yield cost._replace(slips=C_slips(C, float(svm.sample_weight.sum())))
    if isinstance(svm, Regression):
        remedy = "Here ε is the tube's half-width."
        yield plain("wrong_epsilon", "epsilon", svm.epsilon, lambda: _tube(start, evidence), remedy)
    if isinstance(svm, SoftMargin):
        yield from (_class_weight(start, svm, positive, evidence) for positive in (1, 0))


def _class_weight(start: Hypothesis, svm: SoftMargin, which: int, evidence: Evidence) -> _Parameter:
    """One class's weight. The other's is as α shows it, or else as it was stated."""
    labels, sides = svm.classes.tolist(), (svm.signs < 0, svm.signs > 0)
    stated = [float(svm.weights[side].sum() / svm.sample_weight[side].sum()) for side in sides]
    shown = stated
    if start.claim.alpha is not None:
        shown = [stated[at] * _cost_ratio(start, evidence, sides[at]) for at in (0, 1)]
    weights = dict(zip(labels, shown, strict=True))
    return _Parameter(
        "class_weight",
        f"class_weight[{labels[1 - which]!r}] = {shown[1 - which]:.6g} and "
        f"class_weight[{labels[which]!r}]",
        stated[which],
        lambda value: svm.replace(class_weight=weights | {labels[which]: value}),
        lambda: shown[which],
        "Bound each α by C times its class's weight.",
    )


def C_slips(C: float, n: float) -> dict[str, float]:
    """The C on the standard scale that each other reading of this number gives."""
    return {
        "the objective were ½‖w‖² + (C/n) Σζ": C / n,
        "the losses were doubled": 2 * C,
        "C had been multiplied by the number of rows": C * n,
        **{
            f"the objective were {kind.formula} ({kind.__name__})": kind(C).equivalent_C(n)
            for kind in BUILT_IN
        },
    }


def _cost_ratio(start: Hypothesis, evidence: Evidence, rows: Mask | None = None) -> float:
    """The answer's C over the stated one. A row past its margin has α = Cᵢ × the loss's slope."""
    qp = qp_of(start.svm)
    point, scores = as_candidate(start.svm, start.claim, evidence.scores(start.svm, start.claim))
    beta = point.beta if rows is None else point.beta * rows
    residuals = scores.residuals(qp, point.offsets)
    if qp.ridge.any():
        return float((beta @ beta) / (beta @ qp.best_response(residuals)))
    ends = np.where(beta > 0, qp.upper, qp.lower)
    shares = np.divide(beta, ends, out=np.zeros(qp.size), where=ends != 0)
    # The largest α is a bound only if it holds some row back.
    held = shares >= shares.max() * (1 - SAME_SETTING)
    is_bound = (np.sign(beta) * residuals)[held].max(initial=0.0) > SAME_SETTING * evidence.unit
    return float(shares.max()) if is_bound else max(float(shares.max()), 1.0)


def _nu(start: Hypothesis) -> float:
    """Σ|α| is ν times the sum of its bounds. Dividing by ρ leaves the largest α to show those."""
    svm: Any = start.svm
    sizes = np.abs(np.asarray(start.claim.alpha))
    bounds = svm.costs if isinstance(svm, NuRegression) else svm.weights
    if isinstance(svm, NuMargin):
        bounds = bounds * (sizes[bounds > 0] / bounds[bounds > 0]).max()
    return float(sizes.sum() / bounds.sum())


def _tube(start: Hypothesis, evidence: Evidence) -> float:
    """The widest tube that leaves every support vector on its edge or outside."""
    svm, alpha, b = start.svm, np.asarray(start.claim.alpha), start.claim.b
    misses = svm.targets - evidence.scores(svm, start.claim).high + (b or 0.0)
    least = SAME_SETTING**2 * np.abs(alpha).max()
    edges = [(sign * misses)[sign * alpha > least].min(initial=math.inf) for sign in (1, -1)]
    return max(float(np.mean(edges) if b is None else np.min(edges)), 0.0)


def _by_solving(start: Hypothesis, parameter: _Parameter, evidence: Evidence) -> float:
    """Without α, the value whose optimum is nearest to the claim. Each that is tried is a solve."""
    if parameter.name == "C":
        norm = math.sqrt(evidence.scores(start.svm, start.claim).squared_norm)

        def norm_at(C: float) -> float:
            optimum = evidence.optimum(start.svm if parameter.stated == C else parameter.problem(C))
            return math.nan if optimum is None else optimum.norm

        return C_from_norms(parameter.stated, norm, norm_at)
    base = parameter.stated or evidence.unit / 10

    def squared_misfit(decades: float) -> float:
        with suppress(InputError):
            misfit = evidence.misfit(parameter.problem(base * 10**decades), start.claim)
            return min(misfit, LARGEST_MISFIT) ** 2
        return LARGEST_MISFIT**2

    if evidence.misfit(start.svm, replace(start.claim, b=None)) <= SAME_SETTING:
        return parameter.stated
    return float(base * 10 ** grid_minimum(squared_misfit, NEAR_DECADES))


def grid_minimum(function: Callable[[float], float], grid: Iterable[float]) -> float:
    """The best point of a grid, refined by Brent's method (1973) unless the valley is shallow."""
    function, points = cache(function), sorted(set(grid))
    best = min(points, key=function)
    at = points.index(best)
    bounds = points[max(at - 1, 0)], points[min(at + 1, len(points) - 1)]
    for steps in (5, 40):
        options = {"xatol": 1e-8, "maxiter": steps}
        refined = minimize_scalar(function, bounds=bounds, options=options).x
        best = min(best, refined, key=function)
        if SHALLOW * function(best) > min(map(function, bounds)):
            break
    return float(best)


def C_from_norms(stated: float, norm: float, norm_at: Callable[[float], float]) -> float:
    """‖w‖ never falls as C rises, so the C that gives this norm is a root in one variable."""

    @cache
    def excess(decades: float) -> float:
        if math.isnan(ratio := norm_at(stated * 10**decades) / norm - 1):
            raise ArithmeticError
        # Under L1, a small enough C gives w = 0.
        ratio = math.log1p(max(ratio, SAME_SETTING - 1))
        return ratio if abs(ratio) > SAME_SETTING**3 else 0.0

    with suppress(ArithmeticError):
        step = -math.copysign(1.0, excess(0.0))
        for end in step * np.arange(1.0, DECADES + 1) if abs(excess(0.0)) > SAME_SETTING**2 else ():
            if excess(end) * step >= 0:
                return float(stated * 10 ** brentq(excess, end - step, end, xtol=1e-7, disp=False))
    return stated


def _softened(start: Hypothesis, svm: HardMargin, evidence: Evidence) -> Iterator[Hypothesis]:
    soft = SoftMargin(
        svm.X,
        svm.y,
        kernel=svm.kernel,
        sample_weight=np.sign(svm.weights),
        intercept_mode=svm.intercept_mode,
        intercept_scaling=svm.intercept_scaling,
    )
    if 0 < (C := _cost_ratio(start._replace(svm=soft), evidence)) < LARGEST_VALUE:
        fits, remedy = f"a soft margin with C = {C:.6g}", "Remove the upper bound on α."
        finding = other_problem("C_scale", fits, remedy, "{SoftMargin}", C)
        yield start.changed(soft.replace(C=C), finding)


def _rescaled(start: Hypothesis, evidence: Evidence) -> Iterator[Hypothesis]:
    """Texts normalise the ν-SVMs differently, which multiplies α, w and b by one factor."""
    svm, claim, reference = start.svm, start.claim, evidence.reference
    if claim.alpha is not None:
        factor = float(claim.alpha.sum() / reference.alpha.sum())
    else:
        factor = float(np.sqrt(evidence.scores(svm, claim).squared_norm) / reference.norm)
    if 1 / LARGEST_VALUE < factor < LARGEST_VALUE and abs(factor - 1) > SAME_SETTING:
        parts: Any = (None if x is None else x / factor for x in (claim.alpha, claim.w, claim.b))
        message = (
            f"The answer is the optimum times {factor:.6g}, so it is normalised differently. "
            f"{type(svm).__name__} is scaled as in LIBSVM: divide α, w and b by that factor."
        )
        findings = (*start.findings, Finding("C_scale", message, factor))
        yield Hypothesis(svm, Claim(*parts), findings)
