"""Setting up and running the pivoting on one working set, in float64 or in Decimal."""

import decimal
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine import pivoting
from svmqp.engine.clock import Clock
from svmqp.engine.iterate import Iterate
from svmqp.engine.pivoting import BASIC, OUTSIDE, VACANT, Basis, Block
from svmqp.engine.smo import smo
from svmqp.kernels.base import as_decimals
from svmqp.kernels.convexity import not_convex
from svmqp.kernels.standard import Polynomial
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import DOUBLED_ERROR
from svmqp.qp import leftovers

# Curvature below this share of the terms that make it up is rounding.
FLAT = 4 * EPSILON
# The first factor takes only variables whose curvature is well clear of that.
FIRST_PIVOT = 1e-12
# Enough digits for a quartic kernel on data eight digits from the origin, and its square.
DECIMAL_DIGITS = 160
# In a block this large, a pivot costs as much as hundreds of SMO steps, so those go first.
# They do too where the block is the whole problem, which has then had no head start.
SMO_FIRST = 600
SMO_REDUCTION = 1e-3
SMO_STEPS = 10
# Multiply-adds between looks at the clock.
WORK_BETWEEN_PAUSES = 2e8


class Outcome(NamedTuple):
    #: The change in β as a double-double, and β after it with exact bounds.
    step: tuple[Vector, Vector]
    beta: Vector
    #: A direction in which the dual seems to rise for ever.
    ray: Vector | None


def solve_block(
    state: Iterate, variables: Indices, pull: Vector, noise: Vector, first: Matrix, clock: Clock
) -> Outcome:
    """The optimum over these variables with the rest held, reached by way of the steps `first`."""
    qp, beta = state.qp, state.beta[variables]
    H = state.hessian(variables, np.float64)
    lengths = np.sqrt(np.abs(H.diagonal()) if qp.gram.kernel.is_psd else np.abs(H).max(axis=1))
    if len(variables) > SMO_FIRST or len(variables) == qp.size:
        goal = SMO_REDUCTION * float(state.eagerness()[variables].max())
        nearer = smo(state, variables, H, pull, max(goal, noise.max()), SMO_STEPS * len(beta))[0]
        first = np.array([nearer - beta, sum_correction(state, variables, nearer)])
    block = _block(H, state, variables, pull, noise, lengths, first, np.array)
    ray = _run(block, state, FLAT, clock)
    return _outcome(state, variables, block, beta + block.step, np.zeros(len(beta)), ray)


def solve_block_in_decimal(
    state: Iterate, variables: Indices, pull: Vector, noise: Vector, first: Matrix, clock: Clock
) -> Outcome:
    """As `solve_block`, for a block whose curvature float64 cannot resolve."""
    qp, gram = state.qp, state.qp.gram
    exact = gram.features is not None or isinstance(gram.kernel, Polynomial)
    rounding = Decimal(10) ** (10 - DECIMAL_DIGITS) if exact else Decimal(DOUBLED_ERROR)
    if not exact and not gram.kernel.is_formula:
        rounding = Decimal(EPSILON / 4)
    with decimal.localcontext(decimal.Context(prec=DECIMAL_DIGITS if exact else 50)):
        H = gram.decimal_block(qp.rows[variables])
        state.decimal_work -= 30 * H.size
        slack = variables == state.real
        H[slack, :] = H[:, slack] = Decimal(0)
        H[np.diag_indices(len(H))] += as_decimals(qp.ridge[variables])
        lengths = np.sqrt(np.abs(H.diagonal()) if gram.kernel.is_psd else np.abs(H).max(axis=1))
        block = _block(H, state, variables, pull, noise, lengths, first, as_decimals)
        ray = _run(block, state, rounding, clock)
        beta = (as_decimals(state.beta[variables]) + block.step).astype(np.float64)
        low = (block.step - as_decimals(block.step.astype(np.float64))).astype(np.float64)
        return _outcome(state, variables, block, beta, low, ray)


def sum_correction(state: Iterate, variables: Indices, beta: Vector) -> Vector:
    """A step from `beta` that clears the rounding out of the sums, on each group's roomiest."""
    qp, step, whole = state.qp, np.zeros(len(variables)), state.beta.copy()
    whole[variables] = beta
    below, above = qp.lower[variables] - beta, qp.upper[variables] - beta
    for group, excess in enumerate(leftovers(qp, whole)):
        room = np.where(qp.group[variables] == group, np.minimum(-below, above), 0.0)
        if room[taker := room.argmax()] > 0:
            step[taker] = min(max(-excess, below[taker]), above[taker])
    return step


def _block(
    H: Any,
    state: Iterate,
    variables: Indices,
    pull: Vector,
    noise: Vector,
    lengths: Any,
    first: Matrix,
    number: Any,
) -> Block:
    qp, beta, step = state.qp, number(state.beta[variables]), number(first).sum(axis=0)
    moved = np.flatnonzero(step)
    return Block(
        H,
        origin=number(pull),
        pull=number(pull) - step[moved] @ H[moved, : len(beta)],
        step=step,
        below=number(qp.lower[variables]) - beta,
        above=number(qp.upper[variables]) - beta,
        group=qp.group[variables],
        noise=number(noise),
        lengths=lengths,
        direction=step * 0,
    )


def _run(block: Block, state: Iterate, rounding: Any, clock: Clock) -> Vector | None:
    """Pivot to the end, factoring afresh whenever the basis runs out of places."""
    in_decimal, count = block.H.dtype.hasobject, len(block.step)
    pivot = getattr(pivoting.pivot, "py_func", pivoting.pivot) if in_decimal else pivoting.pivot
    ray_slack = np.sqrt(rounding) if state.whole.is_hard else rounding - 1
    block.noise[:] += rounding / 16 * (np.abs(block.step) @ block.lengths) * block.lengths
    outcome, pivots_left = pivoting.FULL, 30 * count + 200
    while outcome in (pivoting.FULL, pivoting.PAUSED) and pivots_left > 0 and not clock.expired:
        if outcome == pivoting.FULL:
            basis, size = _first_basis(block, len(state.offsets))
        work = count * (size + 16) * (500 if in_decimal else 1)
        pivots = int(min(max(WORK_BETWEEN_PAUSES / work, 12), 2 * count + 16))
        outcome, size = pivot(block, basis, size, rounding, ray_slack, pivots)
        pivots_left -= pivots
        if in_decimal:
            state.decimal_work -= pivots * count * (size + 16)
            pivots_left *= state.decimal_work > 0
    direction = block.direction.astype(np.float64)
    if outcome == pivoting.CONCAVE and not state.qp.gram.kernel.is_psd:
        H = block.H[:, :count].astype(np.float64)
        raise not_convex(direction @ H @ direction / (direction @ direction), bound=True)
    return direction if outcome == pivoting.RAY else None


def _first_basis(block: Block, groups: int) -> tuple[Basis, int]:
    """As many free variables as are clearly independent, by a pivoted Cholesky factorisation."""
    count, dtype = len(block.step), block.H.dtype
    free = (block.below < block.step) & (block.step < block.above)
    # A short reference takes the fewest digits from the differences.
    order = np.lexsort((block.lengths.astype(np.float64), ~free))
    references = np.array([order[np.argmax(block.group[order] == g)] for g in range(groups)])
    roles = np.full(count, OUTSIDE)
    roles[references], free[references] = BASIC, False
    others, rank = np.flatnonzero(free), 0
    if not dtype.hasobject and len(others):
        scales = block.lengths[others] + block.lengths[references[block.group[others]]] + 1e-150
        paired = np.empty((len(others), len(others)))
        _pair_hessian(block.H, others, references[block.group[others]], 1 / scales, paired)
        factor, order, rank, _ = lapack.dpstrf(paired.T, FIRST_PIVOT, lower=1, overwrite_a=1)
        order = order[:rank] - 1
        if rank and factor[0, 0] ** 2 <= FIRST_PIVOT:  # LAPACK does not test the first pivot.
            rank = 0

    places = 3 * count if dtype.hasobject else rank + min(count, 64 + rank // 4) + 8
    zero = block.noise[0] * 0
    U = np.full((places, places), zero) if dtype.hasobject else np.zeros((places, places))
    D, members = np.full(places, zero + 1), np.full(places, VACANT)
    if rank:
        members[:rank], roles[others[order]] = others[order], BASIC
        diagonal = factor.diagonal()[:rank] * scales[order]
        np.multiply(factor.T[:rank, :rank], scales[order], out=U[:rank, :rank])
        U[:rank, :rank] /= diagonal[:, None]
        D[:rank] = diagonal**2
    return Basis(roles, references, members, U, D, np.full((2, places), zero)), int(rank)


@compiled
def _pair_hessian(
    H: Matrix, others: Indices, references: Indices, scales: Vector, out: Matrix
) -> None:
    """The upper triangle of the Hessian for moves that each raise one and lower its reference."""
    for i in range(len(others)):
        row, base = H[others[i]], H[references[i]]
        for j in range(i):
            out[i, j] = 0.0
        for j in range(i, len(others)):
            v, reference = np.uint64(others[j]), np.uint64(references[j])
            entry = (row[v] - base[v]) - (row[reference] - base[reference])
            out[i, j] = entry * scales[i] * scales[j]


def _outcome(
    state: Iterate, variables: Indices, block: Block, beta: Vector, low: Vector, ray: Vector | None
) -> Outcome:
    lower, upper = state.qp.lower[variables], state.qp.upper[variables]
    beta = np.where(
        block.step <= block.below, lower, np.where(block.step >= block.above, upper, beta)
    )
    return Outcome((block.step.astype(np.float64), low), np.clip(beta, lower, upper), ray)
