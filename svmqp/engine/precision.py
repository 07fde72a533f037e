"""The ladder of precision: what to try, in order, while the gap stays open.

Its double-double rungs are iterative refinement (Wilkinson, 1963).
"""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.certificate import Assessment
from svmqp.certificate.primal import slack_costs
from svmqp.engine.checking import checked, is_finished
from svmqp.engine.finish.active_set import Precision
from svmqp.engine.iterate import Iterate
from svmqp.engine.progress import Run
from svmqp.engine.rounding import LARGEST_SHIFT, best_rounding
from svmqp.engine.routes import improve
from svmqp.kernels.functionals import FunctionalGram
from svmqp.qp import DualQP
from svmqp.trace import Start

# Up to this many free variables, Decimal pivoting takes well under a second.
QUICK_IN_DECIMAL = 60
# A coupling, or a functional of many points, is dear in Decimal past this many variables.
SMALL_IN_DECIMAL = 200


class Rung(NamedTuple):
    precision: Precision
    #: The margin shift, in roundings of the scores.
    roundings: float = 0.0


LADDER = (
    Rung(Precision.FLOAT64),
    Rung(Precision.DOUBLE_DOUBLE),
    Rung(Precision.DOUBLE_DOUBLE, 1.0),
    Rung(Precision.DECIMAL_FROM_ZERO),
    Rung(Precision.DECIMAL),
    Rung(Precision.DECIMAL, 1.0),
    Rung(Precision.DECIMAL, 0.4),
    Rung(Precision.DECIMAL, 0.1),
)


def close_gap(state: Iterate, tol: float, run: Run) -> tuple[Assessment, Start]:
    """The best answer on the ladder, and what had become of the start when it was found."""
    best = latest = checked(state, tol, run)
    start = state.start
    for rung in LADDER:
        is_dear = rung.precision >= Precision.DECIMAL
        if _is_drowned(state, best) or (is_dear and not _is_worth_decimal(state, best)):
            break
        # A rung is repeated for as long as it halves the gap.
        while not is_finished(state.problem.whole, latest, tol):
            if (result := _climb(state, rung, latest, run)) is None:
                break
            latest, error = result, best.certificate.error
            if not error < latest.certificate.error:
                best, start = latest, state.start
            if not latest.certificate.error < error / 2:
                break
        else:
            return latest, state.start
    if not (best.certificate.optimal or run.clock.expired):
        best = best_rounding(state.problem.whole, best, run)
    return best, start


def _climb(state: Iterate, rung: Rung, latest: Assessment, run: Run) -> Assessment | None:
    """One more try on this rung, unless time is up or its margin shift is of no use."""
    problem = state.problem
    shift = _margin_shift(problem.whole, latest.candidate.beta, latest, rung.roundings)
    if run.clock.expired or (rung.roundings and not shift.any()):
        return None
    state.adopt(latest.scores)
    if problem.whole.is_general:
        own = problem.signed(shift)
    else:
        own = _margin_shift(state.qp, state.beta, latest, rung.roundings)
    improve(state, rung.precision, own, run)
    return checked(state, latest.certificate.tol, run, rung.precision > Precision.FLOAT64, shift)


def _is_drowned(state: Iterate, result: Assessment) -> bool:
    """Whether a large ν problem's whole optimum is less than β's rounding.

    Under a kernel that separates points, more digits could not show it to be w = 0 either.
    """
    qp = state.problem.whole
    if qp.is_general or qp.is_hard or qp.target.any() or not qp.gram.kernel.separates:
        return False
    rounding = EPSILON * float(np.abs(state.beta) @ state.problem.lengths) ** 2
    return -result.certificate.dual <= rounding and int(state.free.sum()) > QUICK_IN_DECIMAL


def _is_worth_decimal(state: Iterate, best: Assessment) -> bool:
    """Once the KKT conditions hold to rounding only luck is left, and not worth a long wait."""
    certificate, gram = best.certificate, state.qp.gram
    is_long = isinstance(gram, FunctionalGram) and gram.has_long_rows
    if (state.problem.coupling or is_long) and state.qp.size > SMALL_IN_DECIMAL:
        return False
    at_rounding = (
        certificate.complementarity <= 4 * best.scores.resolution.max() and certificate.error < 1
    )
    return not certificate.optimal and not (at_rounding and state.free.sum() > QUICK_IN_DECIMAL)


def _margin_shift(qp: DualQP, beta: Vector, result: Assessment, roundings: float) -> Vector:
    """How far past the margin to aim, so that rounding cannot leave a row on its costly side.

    That costs β for each unit where falling short costs Cᵢ − β, so it pays only for a large C.
    """
    size = np.abs(qp.target) + qp.offset_sizes(result.candidate.offsets)
    unit = np.minimum(result.scores.resolution[qp.rows] + EPSILON * size, LARGEST_SHIFT * size)
    costs = slack_costs(qp)
    widths = np.minimum(qp.upper - qp.lower, np.where(costs > 0, costs, np.inf))
    pays = (qp.ridge == 0) & (widths > 4 * np.abs(beta))
    shift: Vector = roundings * qp.side * pays * unit
    return shift
