"""The whole path in C (Hastie, Rosset, Tibshirani and Zhu, 2004)."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Matrix, Vector
from svmqp.certificate import DEFAULT_TOL, Assessment, with_precise_rows
from svmqp.certificate.offsets import middle, offset_interval
from svmqp.conventions import Convention, standard_C
from svmqp.engine import Clock, minimize
from svmqp.errors import InputError, NotOptimalWarning, SvmqpError, TooLargeError
from svmqp.inputs import as_number, freeze
from svmqp.phrases import Phrase
from svmqp.qp import Candidate, DualQP
from svmqp.recovery.exact import as_solution
from svmqp.results import Solution
from svmqp.solving import warn_unless_optimal
from svmqp.study import homotopy
from svmqp.study.stored import MOST_ROWS, ON_BOUND, Stored, certified, fits, snapped
from svmqp.svms import SVM, Problem, Quantile, Regression, SoftMargin, check_problem
from svmqp.trace import Stop, Trace

# Events this close, as a share of C and of α, are one breakpoint.
TIE = 1e-11
# A segment over which C grows by less than this factor gains nothing from being halved.
SHORT = 1.5
# A path keeps up to two bytes for each row at each of its breakpoints, which are about as many.
MOST_PATH_ROWS = 30_000
BY_GRID = Phrase("Use {regularization_path}, which solves at the values of {C} that you give.")


class Event(NamedTuple):
    """A row changes its set.

    A classifier's row is "inside", "on" or "outside" the margin. A regression's target is "above",
    "on" or "below" f, or "inside" its tube.
    """

    C: float
    row: int
    before: str
    after: str


class _End(NamedTuple):
    C: float
    at: Assessment


class _Knot(NamedTuple):
    """An end of a segment. β is kept only where it is off its bounds."""

    C: float
    #: −1 for a variable at its lower bound, 1 at its upper, and 0 between them.
    sides: Any
    free: Vector
    w: Vector | None

    def beta(self, unit: DualQP) -> Vector:
        beta: Vector = np.where(self.sides > 0, unit.upper, unit.lower) * self.C
        beta[self.sides == 0] = self.free
        return beta


@dataclass(frozen=True, eq=False, repr=False)
class ExactPath:
    """The optimum at every C from `C_min` to `C_max`. α and w are linear between breakpoints."""

    #: The problem, with C = 1.
    svm: SVM
    #: Every change of a row's set, in order of C.
    events: tuple[Event, ...]
    #: For each segment, a bound on the relative duality gap at every C in it.
    gaps: Vector
    _knots: tuple[_Knot, ...]

    def __repr__(self) -> str:
        return (
            f"ExactPath of {type(self.svm).__name__}, C from {self.C_min:g} to {self.C_max:g}: "
            f"{len(self.breakpoints)} breakpoints, {self.status}, gap {self.gap:.1e}"
        )

    @property
    def C_min(self) -> float:
        return self._knots[0].C

    @property
    def C_max(self) -> float:
        return self._knots[-1].C

    @property
    def breakpoints(self) -> Vector:
        """The values of C at which some row changes its set, in rising order."""
        return np.array([knot.C for knot in self._knots[1:-1]])

    @property
    def gap(self) -> float:
        return float(self.gaps.max())

    @property
    def status(self) -> str:
        return "optimal" if self.gap <= DEFAULT_TOL else "optimal_inaccurate"

    def __call__(self, C: float | Convention) -> Solution:
        """The certified solution at any C in the path's range."""
        clock, svm = Clock(), self.svm.replace(C=C)
        assert svm.qp is not None
        beta, w = self._between_knots(_standard(svm, C, "C"))
        result = certified(svm.qp, Candidate(snapped(svm.qp, beta), np.zeros(1), w))
        solution = as_solution(svm, result, solver="ENGINE", form="dual")
        stopped = Stop.CONVERGED if result.certificate.optimal else Stop.FLOAT64
        trace = Trace(("exact path",), None, stopped.value)
        warn_unless_optimal(solution := replace(solution, trace=trace, seconds=clock.elapsed))
        return solution

    def alpha(self, C: Any) -> Matrix:
        """α alone, with a row for each of these values of C."""
        betas = (self._between_knots(_standard(self.svm, each, "C"))[0] for each in np.ravel(C))
        return np.array([self.svm.decode(Candidate(beta, np.zeros(1))).alpha for beta in betas])

    def _between_knots(self, C: float) -> tuple[Vector, Vector | None]:
        if not self.C_min * (1 - TIE) <= C <= self.C_max * (1 + TIE):
            raise InputError(
                f"C is {C:g}, but this path runs from {self.C_min:g} to {self.C_max:g}.",
                Phrase("Follow it further, with another {C_min} or {C_max}."),
            )
        unit = self.svm.qp
        assert unit is not None
        at = int(np.searchsorted(self.breakpoints, C))
        left, right = self._knots[at : at + 2]
        share = (C - left.C) / (right.C - left.C)
        w = None if left.w is None or right.w is None else left.w + share * (right.w - left.w)
        return (1 - share) * left.beta(unit) + share * right.beta(unit), w


def exact_path(svm: Problem, C_min: float | Convention, C_max: float | Convention) -> ExactPath:
    """The optimum at every C in a range, with each breakpoint. Every segment is certified.

    `svm` is a `SoftMargin` with the hinge or the pinball loss, a `Regression` or a `Quantile`.
    Its own C plays no part. Numbers are on the standard scale, ½‖w‖² + C Σζ.
    """
    noun = _checked(svm)
    low, high = _standard(noun, C_min, "C_min"), _standard(noun, C_max, "C_max")
    if low >= high:
        raise InputError(
            Phrase("{C_min} is {low:g} and {C_max} is {high:g}.", low=low, high=high),
            "Give the smaller C first.",
        )
    unit = noun.qp
    assert unit is not None
    stored = Stored(unit.gram)
    ends, copies = tee(_segment_ends(unit, stored, low, high))
    results = stored.certified((unit.scaled(C), candidate) for C, candidate, _ in copies)
    knots, events, gaps, last = list[_Knot](), list[Event](), [], None
    for (C, _, signs), result in zip(ends, results, strict=True):
        qp, beta = unit.scaled(C), result.candidate.beta
        sides = (beta >= qp.upper).astype(np.int8) - ((beta <= qp.lower) & (beta < qp.upper))
        knots.append(_Knot(C, sides, beta[sides == 0], result.candidate.w))
        if last is not None:
            gaps.append(_segment_gap(unit, last[0], _End(C, result)))
            events += _events(noun, C, last[1], signs)
        last = _End(C, result), signs
    path = ExactPath(noun, tuple(events), freeze(np.array(gaps)), tuple(knots))
    if short := np.count_nonzero(path.gaps > DEFAULT_TOL):
        cause = f"{short} of {len(gaps)} segments are not certified: the gap is {path.gap:.1e}."
        remedies = Phrase("Try {standardize=True}."), Phrase("Or lower {C_max}.")
        warnings.warn(NotOptimalWarning(cause, *remedies), stacklevel=2)
    return path


def _checked(svm: Problem) -> SVM:
    check_problem(svm)
    if svm.multi_class != "single":
        raise InputError(
            "Each machine of these classes has a path of its own.",
            "Follow machine.svm for each machine in machines().",
            BY_GRID,
        )
    if not isinstance(svm, SoftMargin | Regression | Quantile):
        raise InputError(
            f"The exact path is for SoftMargin, Regression and Quantile, not {type(svm).__name__}.",
            BY_GRID if svm.setting("C") is not None else "",
        )
    noun = svm.replace(C=1.0)
    if noun.qp is None or noun.qp.ridge.any() or noun.qp.is_hard:
        raise InputError(
            Phrase("The exact path needs a piecewise linear {loss} and the l2 {penalty}."), BY_GRID
        )
    if not fits(noun.gram) or noun.n_samples > MOST_PATH_ROWS:
        raise TooLargeError(
            f"The exact path takes {MOST_ROWS:,} rows, or {MOST_PATH_ROWS:,} with few features, "
            f"and X has {noun.n_samples:,}.",
            BY_GRID,
        )
    return noun


def _standard(svm: SVM, C: Any, name: str) -> float:
    return as_number(standard_C(C, svm.sample_weight), name, above=0)


def _segment_ends(
    unit: DualQP, stored: Stored, C: float, last: float
) -> Iterator[tuple[float, Candidate, Any]]:
    """C and the optimum at each end of a segment, with the signs of u from there on.

    Where α is not unique the basis may change while no sign does. That is no breakpoint: the line
    between the segment's ends is optimal too.
    """
    qp, hessian = unit.scaled(C), stored.hessian(unit)
    first = minimize(qp, None, DEFAULT_TOL, Clock())[0]
    beta, w = first.candidate.beta, first.candidate.w if stored.has_features else None
    box, rates = (qp.lower, qp.upper), (unit.lower, unit.upper)
    state = homotopy.start(hessian, beta, first.residuals, box, rates)

    def optimum(C: float, beta: Vector, image: Vector, *adjacent: Any) -> Candidate:
        qp = unit.scaled(C)
        for signs in adjacent:
            beta = np.where(signs > 0, qp.upper, np.where(signs < 0, qp.lower, beta))
        return Candidate(snapped(qp, beta), np.zeros(1), None if w is None else w + image)

    before, end = None, (C, beta, state.at.image.copy())
    while last > C:
        step = homotopy.advance(hessian, state, last - C)
        if math.isnan(step):
            raise SvmqpError(
                f"Rounding hides which way the path goes on from C = {C:.6g}.",
                Phrase("Try {standardize=True}."),
                BY_GRID,
            )
        C = last if step == last - C else min(C + step, last)
        is_tie = step <= TIE * C
        is_tie &= step * np.abs(state.rates.beta).max() <= TIE * np.abs(state.at.beta).max()
        if (is_tie or end[0] == C) and not (last == C and before is None):
            continue
        signs = _signs(unit, hessian, state, step)
        if before is None or (signs != before).any():
            yield end[0], optimum(*end, signs, signs if before is None else before), signs
        before, end = signs, (C, state.at.beta.copy(), state.at.image.copy())
    yield last, optimum(last, state.at.beta, state.at.image, before), before


def _signs(unit: DualQP, hessian: homotopy.Hessian, state: homotopy.State, step: float) -> Any:
    """The sign of each u during the last step, with b in the middle of any interval."""
    at, rates = state.at, state.rates
    beta, u, lower, upper = (
        now - step / 2 * rate for now, rate in zip(at[:4], rates, strict=False)
    )
    near = ON_BOUND * np.abs(beta).max()
    can_rise, can_fall = upper - beta > near, beta - lower > near
    is_free = can_rise & can_fall
    if unit.fixes_sums and not is_free.any():
        u = u + middle(offset_interval(-u, can_rise, can_fall))
    terms = hessian.lengths.max() * (np.abs(beta) @ hessian.lengths)
    noise = 16 * EPSILON * (terms + 16 * np.abs(unit.target).max())
    is_on = is_free | (np.abs(u) + step * np.abs(rates.u) <= noise)
    return np.where(is_on | (lower == upper), 0, np.where(can_rise, -1, 1)).astype(np.int8)


def _segment_gap(unit: DualQP, left: _End, right: _End) -> float:
    """A large C multiplies the rounding in the margin's scores. Where that holds the gap open,
    they are worked out more precisely, and then a long segment is judged in halves."""
    if (gap := _gap_between(unit, left, right)) <= DEFAULT_TOL:
        return gap
    ends = [_End(C, _with_precise_margin(unit, at)) for C, at in (left, right)]
    gap = _gap_between(unit, *ends)
    if gap <= DEFAULT_TOL or right.C < SHORT * left.C:
        return gap
    C = math.sqrt(left.C * right.C)
    share, (one, other) = (C - left.C) / (right.C - left.C), (at.candidate for _, at in ends)
    qp, beta = unit.scaled(C), one.beta + share * (other.beta - one.beta)
    w = None if one.w is None or other.w is None else one.w + share * (other.w - one.w)
    halfway = _End(C, certified(qp, Candidate(snapped(qp, beta), np.zeros(1), w)))
    return max(_segment_gap(unit, left, halfway), _segment_gap(unit, halfway, right))


def _with_precise_margin(unit: DualQP, at: Assessment) -> Assessment:
    is_near = (
        np.abs(at.residuals) <= 4 * at.scores.error[unit.rows] + at.certificate.complementarity
    )
    scores = with_precise_rows(unit.gram, at.scores, np.unique(unit.rows[is_near]))
    return replace(at, scores=scores, residuals=scores.residuals(unit, at.candidate.offsets))


def _gap_between(unit: DualQP, *points: _End) -> float:
    """A bound on the relative gap all along the line between two certified optima.

    The gap is Σ (upper − β)u⁺ + (β − lower)u⁻. Each room is linear in C and each u± convex, so the
    gap is at most a quadratic whose Bernstein coefficients pair one end's rooms with either's u.
    The optimum is concave in C, and so at least the line between the ends' dual bounds.
    """
    ends = [(unit.scaled(C), at) for C, at in points]
    rooms = [(qp.upper - at.candidate.beta, at.candidate.beta - qp.lower) for qp, at in ends]
    free = np.flatnonzero((rooms[0][0] + rooms[1][0] > 0) & (rooms[0][1] + rooms[1][1] > 0))
    pairs = np.zeros((2, 2))
    for end, (qp, at) in enumerate(ends):
        u, error = at.residuals, at.scores.error[qp.rows]
        if qp.fixes_sums and len(free) and at.certificate.primal:
            # Where b is an interval at this end, the segment starts from one end of that.
            u = u if qp.free(at.candidate.beta).any() else u - u[free].mean()
        over, under = np.maximum(error + u, 0.0), np.maximum(error - u, 0.0)
        pairs[end] = [above @ over + below @ under for above, below in rooms]
    optima = np.array([at.certificate.dual for _, at in ends])
    gaps = [at.certificate.error for _, at in ends]
    if optima.min() > 0:
        gaps += [*(pairs.diagonal() / optima), (pairs[0, 1] + pairs[1, 0]) / optima.sum()]
    return float(max(gaps))


def _events(svm: SVM, C: float, before: Any, after: Any) -> list[Event]:
    count = svm.n_samples

    def place(row: int, signs: Any) -> str:
        if not (own := signs[row::count]).all():
            return "on"
        if isinstance(svm, SoftMargin):
            return "inside" if own[0] == svm.signs[row] else "outside"
        return ("inside", "above", "below")[np.sign(own.sum())]

    rows = np.unique(np.flatnonzero(before != after) % count).tolist()
    return [Event(C, row, place(row, before), place(row, after)) for row in rows]
