"""A cold start for a large dual with a constraint on all the scores, found on a sample of its rows.

Such a constraint's multiplier can rise in each round only as far as one working set can answer it,
so from 0 it would take hundreds of rounds to arrive.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import TINY, Indices, Vector
from svmqp.engine.iterate import Iterate, iterate_for
from svmqp.engine.kernel.decomposition import decompose
from svmqp.engine.progress import Run
from svmqp.engine.working import FEW_GROUPS, WorkingQP
from svmqp.kernels.functionals import FunctionalGram
from svmqp.numerics.rows import evenly_spread
from svmqp.qp import DualQP, Grouping

# One variable stands for this many, in a problem that has at least so many.
COPIES, LEAST_SIZE = 10, 8000
# β crosses its box as the residual moves by this share of the targets, so few start inside it.
SMOOTHING = 1e-3
BISECTIONS = 40


def start_from_sample(state: Iterate, dtype: Any, run: Run) -> bool:
    """Returns whether it did, which is only where that pays."""
    problem, qp = state.problem, state.problem.whole
    if qp.size < LEAST_SIZE or len(qp.sums) > FEW_GROUPS or not isinstance(qp.gram, FunctionalGram):
        return False
    heavy = problem.heavy[problem.heavy < qp.size]
    if not (0 < len(heavy) < qp.size / COPIES and qp.gram.can_be_sampled):
        return False
    kept = np.union1d(evenly_spread(qp.size // COPIES, qp.size), heavy)
    copies = np.where(np.isin(kept, heavy), 1.0, (qp.size - len(heavy)) / (len(kept) - len(heavy)))
    gram, values_of = qp.gram.sample(qp.rows[kept])
    sample = DualQP(
        gram,
        np.arange(len(kept)),
        qp.target[kept],
        lower=qp.lower[kept] * copies,
        upper=qp.upper[kept] * copies,
        ridge=qp.ridge[kept] / copies,
        sums=qp.sums,
        equalities=qp.equalities[kept],
    )
    small = iterate_for(WorkingQP(sample))
    if not start_from_sample(small, dtype, run):
        small.restart(dtype)
    if not decompose(small, dtype, run) or run.clock.expired:
        return False
    run.log("start from a sample")
    small.centre_offsets(np.flatnonzero(small.free))
    found = small.candidate()
    residuals = qp.target - values_of(found.beta.astype(dtype))[qp.rows]
    held = found.beta[np.searchsorted(kept, heavy)]
    beta = _best_response(qp, residuals + qp.equalities @ found.offsets, heavy, held, problem.unit)
    state.move(problem.every, problem.gathered(beta))
    assert isinstance(problem.reduction, Grouping)
    state.shift_multipliers(problem.reduction.multipliers(found.offsets))
    state.centre_offsets(np.flatnonzero(state.free))
    return True


def _best_response(qp: DualQP, u: Vector, heavy: Indices, held: Vector, unit: float) -> Vector:
    """The losses' slopes, with each offset in turn moved until its equality holds."""
    widths = np.maximum(qp.upper - qp.lower, TINY**0.5)
    smooth = replace(qp, ridge=np.maximum(qp.ridge, SMOOTHING * unit / widths))

    def slopes(at: Vector) -> Vector:
        beta = smooth.best_response(at)
        beta[heavy] = held
        return beta

    for coefs, total, scale in zip(
        qp.equalities.T.toarray(), qp.sums, qp.equality_scales, strict=True
    ):
        step = unit / scale
        for _ in range(BISECTIONS):
            u = u + np.sign(total - coefs @ slopes(u)) * step * coefs
            step /= 2
    return slopes(u)
