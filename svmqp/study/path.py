"""The whole path in C (Hastie, Rosset, Tibshirani and Zhu, 2004)."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Matrix, Vector
from svmqp.certificate import DEFAULT_TOL, TOL_SHARE, assess, with_precise_rows
from svmqp.certificate.segments import End, segment_gap
from svmqp.conventions import Convention, standard_C
from svmqp.engine import Clock, minimize
from svmqp.errors import InputError, NotOptimalWarning, SvmqpError, TooLargeError, warn
from svmqp.inputs import as_number, freeze
from svmqp.kernels.monomials import monomials_of
from svmqp.phrases import Phrase
from svmqp.qp import Candidate, DualQP
from svmqp.recovery.exact import as_solution
from svmqp.results import Solution
from svmqp.solving import warn_unless_optimal, with_monomials_tried
from svmqp.study import homotopy
from svmqp.study.stored import MOST_ROWS, Stored, batches, certified, fits, snapped
from svmqp.svms import SVM, Problem, Quantile, Regression, SoftMargin, check_problem
from svmqp.trace import Stop, Trace

# Events this close, as a share of C and of α, are one breakpoint.
TIE = 1e-11
# Where an end's gap is over this, its scores are worked out more precisely.
AIM = DEFAULT_TOL / 50
# A segment over which C grows by less than this factor gains nothing from being halved.
SHORT = 1.5
# A path keeps a byte or two for each row at each breakpoint, of which it has about as many.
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


class _Corner(NamedTuple):
    """An end of a segment, as the homotopy finds it."""

    unit: DualQP
    candidate: Candidate
    C: float
    #: The rows whose signs of u change here, each with its signs before and after.
    changes: list[tuple[int, Any]]


class _Knot(NamedTuple):
    """An end of a segment, as a path keeps it: with β only where it is off its bounds."""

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

    @cached_property
    def breakpoints(self) -> Vector:
        """The values of C at which some row changes its set, in rising order."""
        return freeze(np.array([knot.C for knot in self._knots[1:-1]]))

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
        result = certified(svm.qp, self._at(_standard(svm, C, "C")))
        solution = as_solution(svm, result, solver="ENGINE", form="dual")
        stopped = Stop.CONVERGED if result.certificate.optimal else Stop.FLOAT64
        trace = Trace(("exact path",), None, stopped.value)
        solution = replace(solution, trace=trace, seconds=clock.elapsed)
        warn_unless_optimal(best := with_monomials_tried(solution, {}, None))
        return best.solutions[0]

    def alpha(self, C: Any) -> Matrix:
        """α alone, with a row for each of these values of C."""
        points = (self._at(_standard(self.svm, each, "C")) for each in np.ravel(C))
        return np.array([self.svm.decode(point).alpha for point in points])

    def _at(self, C: float) -> Candidate:
        if not self.C_min * (1 - TIE) <= C <= self.C_max * (1 + TIE):
            raise InputError(
                f"C is {C:g}, but this path runs from {self.C_min:g} to {self.C_max:g}.",
                Phrase("Follow it further, with another {C_min} or {C_max}."),
            )
        unit = self.svm.qp
        assert unit is not None
        at = int(np.searchsorted(self.breakpoints, C))
        ends = [(knot.C, knot.beta(unit), knot.w) for knot in self._knots[at : at + 2]]
        return _between(unit, C, *ends)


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
    path = _followed(noun, low, high)
    # As in `solve`, weights on a polynomial's monomials may hold an optimum that α cannot.
    if path.status != "optimal" and (kernel := monomials_of(noun.gram.kernel, noun.X)) is not None:
        with suppress(SvmqpError):
            again = _followed(noun.replace(kernel=kernel), low, high)
            path = again if again.gap < path.gap else path
    if path.status != "optimal":
        share = f"{np.count_nonzero(path.gaps > DEFAULT_TOL)} of {len(path.gaps)}"
        cause = f"{share} segments are not certified: the gap is {path.gap:.1e}."
        remedies = Phrase("Try {standardize=True}."), Phrase("Or lower {C_max}.")
        warn(NotOptimalWarning(cause, *remedies))
    return path


def _followed(noun: SVM, low: float, high: float) -> ExactPath:
    unit = noun.qp
    assert unit is not None
    stored = Stored(unit.gram)
    knots, events, gaps, last = list[_Knot](), list[Event](), list[float](), None
    for corner, end in _judged(unit, stored, _corners(unit, stored, low, high)):
        C, changes = corner.C, corner.changes
        sides = (end.beta > C * unit.lower).astype(np.int8) - (end.beta < C * unit.upper)
        w = end.scores.w if stored.has_features else None
        knots.append(_Knot(C, sides, end.beta[sides == 0], w))
        events += [Event(C, row, *(_place(noun, row, u) for u in signs)) for row, signs in changes]
        gaps += [] if last is None else [_gap(unit, last, end)]
        last = end
    return ExactPath(noun, tuple(events), freeze(np.array(gaps)), tuple(knots))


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
    if not fits(noun) or noun.n_samples > MOST_PATH_ROWS:
        raise TooLargeError(
            f"The exact path takes {MOST_ROWS:,} rows, or {MOST_PATH_ROWS:,} with few features, "
            f"and X has {noun.n_samples:,}.",
            BY_GRID,
        )
    return noun


def _standard(svm: SVM, C: Any, name: str) -> float:
    return as_number(standard_C(C, svm.sample_weight), name, above=0)


def _corners(unit: DualQP, stored: Stored, C: float, last: float) -> Iterator[_Corner]:
    """The optimum at each end of a segment.

    Where α is not unique the basis may change while no sign does. That is no breakpoint: the line
    between the segment's ends is optimal too.
    """
    qp, hessian, count = unit.scaled(C), stored.hessian(unit), unit.gram.size
    first = minimize(qp, None, DEFAULT_TOL, Clock())[0]
    beta, w = first.candidate.beta, first.candidate.w if stored.has_features else None
    box, rates = (qp.lower, qp.upper), (unit.lower, unit.upper)
    state = homotopy.start(hessian, beta, first.residuals, box, rates)
    target_size = np.abs(unit.target).max()

    def corner(C: float, beta: Vector, image: Vector, before: Any, after: Any) -> _Corner:
        lower, upper, changed = C * unit.lower, C * unit.upper, np.flatnonzero(before != after)
        beta = snapped(beta, lower, upper, 0.0)
        for v in changed.tolist():
            beta[v] = upper[v] if (before[v] or after[v]) > 0 else lower[v]
        rows = sorted({v % count for v in changed.tolist()})
        changes = [(row, (before[row::count], after[row::count])) for row in rows]
        candidate = Candidate(beta, np.zeros(1), None if w is None else w + image)
        return _Corner(unit, candidate, C, changes)

    before, reached = None, (C, beta.copy(), state.at.image.copy())
    while last > C:
        step = homotopy.advance(hessian, state, last - C)
        if math.isnan(step):
            raise SvmqpError(
                f"Rounding hides which way the path goes on from C = {C:.6g}.",
                Phrase("Try {standardize=True}."),
                BY_GRID,
            )
        C = last if step == last - C else min(C + step, last)
        if _is_tie(state, step, C, reached[0]) and not (last == C and before is None):
            continue
        signs = homotopy.signs_on_the_way(hessian, state, step, target_size)
        if before is None or (signs != before).any():
            yield corner(*reached, signs if before is None else before, signs)
        before, reached = signs, (C, state.at.beta.copy(), state.at.image.copy())
    yield corner(last, state.at.beta, state.at.image, before, before)


def _is_tie(state: homotopy.State, step: float, C: float, previous: float) -> bool:
    """Whether the step from the `previous` C was too short to part two breakpoints."""
    if step > TIE * C:
        return False
    moved = step * np.abs(state.rates.beta).max()
    return bool(previous == C or moved <= TIE * np.abs(state.at.beta).max())


def _judged(
    unit: DualQP, stored: Stored, corners: Iterator[_Corner]
) -> Iterator[tuple[_Corner, End]]:
    for batch in batches(stored.scored(corners)):
        ends = [End.scored(unit, own.C, own.candidate.beta, scores) for own, scores in batch]
        _sharpen(unit, stored, ends)
        for (corner, scores), end in zip(batch, ends, strict=True):
            if end is None or not end.is_closed:
                best = end.scores if end else scores
                result = certified(unit.scaled(corner.C), corner.candidate, best)
                yield corner, End.assessed(unit, corner.C, result)
            else:
                yield corner, end


def _sharpen(unit: DualQP, stored: Stored, ends: list[End | None]) -> None:
    """The gap charges C for each unit of rounding that a margin row's score may have, and at a
    large C that is nearly all of it. So one end is scored precisely, and the others from it."""
    while wide := {at: end for at, end in enumerate(ends) if end and end.gap > AIM}:
        middle = list(wide)[len(wide) // 2]
        rows = np.unique(np.concatenate([end.margin_rows(unit) for end in wide.values()]))
        anchor = with_precise_rows(unit.gram, wide[middle].scores, rows)
        rescored = stored.rescored([end.scores for end in wide.values()], anchor)
        for (at, end), scores in zip(wide.items(), rescored, strict=True):
            ends[at] = End.scored(unit, end.C, end.beta, scores)
        if (own := ends[middle]) and own.gap > AIM:  # It is not the scores that hold it open.
            return


def _gap(unit: DualQP, left: End, right: End) -> float:
    """A large C multiplies the rounding in the margin's scores. Where that holds the gap open,
    they are worked out more precisely, and then a long segment is judged in halves."""
    is_long = right.C >= SHORT * left.C
    goal = DEFAULT_TOL * (TOL_SHARE if is_long else 1.0)
    if (gap := segment_gap(unit, left, right)) > goal:
        gap = segment_gap(unit, left.with_precise_margin(unit), right.with_precise_margin(unit))
    if gap <= goal or not is_long:
        return gap
    C = math.sqrt(left.C * right.C)
    ends = [(end.C, end.beta, end.scores.w) for end in (left, right)]
    qp, on_line = unit.scaled(C), _between(unit, C, *ends)
    best = certified(qp, on_line)
    if not np.array_equal(best.candidate.beta, on_line.beta):
        # The engine may give a better primal point, but it is the line's β that is to be judged.
        best = assess(qp, replace(best.candidate, beta=on_line.beta), DEFAULT_TOL, best.scores)
    halfway = End.assessed(unit, C, best)
    return max(_gap(unit, left, halfway), _gap(unit, halfway, right))


def _between(unit: DualQP, C: float, *ends: tuple[float, Vector, Vector | None]) -> Candidate:
    """On the line between two of (C, β, w)."""
    (low, beta, w), (high, next_beta, next_w) = ends
    share = (C - low) / (high - low)
    beta = snapped(beta + share * (next_beta - beta), C * unit.lower, C * unit.upper, 0.0)
    w = None if w is None or next_w is None else w + share * (next_w - w)
    return Candidate(beta, np.zeros(1), w)


def _place(svm: SVM, row: int, signs: Any) -> str:
    """From the signs of u for the row's variables."""
    if 0 in (signs := signs.tolist()):
        return "on"
    if isinstance(svm, SoftMargin):
        return "inside" if signs[0] == svm.signs[row] else "outside"
    return "inside" if not sum(signs) else "above" if signs[0] > 0 else "below"
