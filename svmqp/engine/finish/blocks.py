"""Setting up and running the pivoting on one working set, in float64 or in Decimal."""

import decimal
import inspect
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine.finish import pivoting
from svmqp.engine.finish.basis import decimal_basis, threaded_basis
from svmqp.engine.finish.multipliers import Multipliers
from svmqp.engine.finish.pivoting import FLAT, Block
from svmqp.engine.finish.snapping import sum_correction
from svmqp.engine.iterate import Iterate
from svmqp.engine.kernel.smo import smo
from svmqp.engine.optimality import largest_ordinary
from svmqp.engine.progress import Run
from svmqp.engine.rays import refuse_if_ray
from svmqp.kernels.base import as_decimals
from svmqp.kernels.convexity import Convexity, broken_promise
from svmqp.kernels.standard import Polynomial
from svmqp.numerics.doubled import DOUBLED_ERROR
from svmqp.trace import Stop

# Enough digits for a quartic kernel on data eight digits from the origin, and its square.
DECIMAL_DIGITS = 160
# Enough where the kernel's values come with 31 digits at the most.
ROUNDED_DIGITS = 50
# In Decimal, a coupling's penalty is firmer than in float64 by this many digits.
PENALTY_DIGITS = 30
# A Decimal multiply-add in compiled ones, and a Decimal kernel value in Decimal ones.
DECIMAL_COST, DECIMAL_ENTRY_COST = 500, 30
# Decimal multiply-adds that one solve may spend: a few seconds' worth. A hard margin gets more,
# as only Decimal can prove that a kernel formula allows none.
DECIMAL_WORK, DECIMAL_WORK_FOR_RAYS = 8e6, 4e7
# In a block this large, a pivot costs as much as hundreds of SMO steps, so those go first, unless
# few bounds are in doubt. They do too in a small whole problem, as nothing else has run.
SMO_FIRST, FEW_IN_DOUBT = 600, 40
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
    #: What became of a coupling.
    multipliers: Multipliers | None = None


def solve_block(
    state: Iterate, variables: Indices, gradient: Vector, noise: Vector, first: Matrix, run: Run
) -> Outcome:
    """The optimum over these variables with the rest held, reached by way of the steps `first`."""
    problem, beta, coupling = state.problem, state.beta[variables], state.problem.coupling
    H = problem.hessian(variables, np.float64)
    if coupling:
        coupling.add_penalty(H, variables, coupling.penalties)
    violations = state.violations()[variables]
    worst = float(violations.max())
    in_doubt = np.count_nonzero((violations > -worst) & ~state.free[variables])
    if in_doubt > FEW_IN_DOUBT if len(variables) > SMO_FIRST else len(variables) == state.qp.size:
        goal = max(SMO_REDUCTION * worst, largest_ordinary(noise))
        nearer = smo(state.qp, variables, beta, H, gradient, goal, SMO_STEPS * len(beta))[0]
        if not problem.has_run_away(nearer, np.float32, variables):
            first = np.array([nearer - beta, corrected_sums(state, variables, nearer)])
    multipliers = Multipliers(state, variables, H) if coupling else None
    block = _block(H, state, variables, gradient, noise, first, np.array)
    if multipliers:
        multipliers.begin(block)
    ray = _pivot_to_end(block, state, variables, FLAT, run, multipliers)
    outcome = _outcome(state, variables, block, beta + block.step, np.zeros(len(beta)), ray)
    return outcome._replace(multipliers=multipliers)


def solve_block_in_decimal(
    state: Iterate, variables: Indices, gradient: Vector, noise: Vector, first: Matrix, run: Run
) -> Outcome:
    """As `solve_block`, for a block whose curvature float64 cannot resolve."""
    gram = state.qp.gram
    exact = gram.features is not None or isinstance(gram.kernel, Polynomial)
    rounding = Decimal(10) ** (10 - DECIMAL_DIGITS) if exact else Decimal(DOUBLED_ERROR)
    if not exact and not gram.kernel.is_formula:
        rounding = Decimal(EPSILON / 4)
    coupling = state.problem.coupling
    digits = (DECIMAL_DIGITS if exact else ROUNDED_DIGITS) + 2 * PENALTY_DIGITS * bool(coupling)
    with decimal.localcontext(decimal.Context(prec=digits)):
        H = state.problem.decimal_hessian(variables)
        run.decimal_work += DECIMAL_ENTRY_COST * H.size
        block = _block(H, state, variables, gradient, noise, first, as_decimals)
        update_multipliers = _hold_coupling(state, variables, block) if coupling else None
        ray = _pivot_to_end(block, state, variables, rounding, run)
        if update_multipliers:
            update_multipliers()
        beta = (as_decimals(state.beta[variables]) + block.step).astype(np.float64)
        low = (block.step - as_decimals(block.step.astype(np.float64))).astype(np.float64)
        return _outcome(state, variables, block, beta, low, ray)


def _hold_coupling(state: Iterate, variables: Indices, block: Block) -> Callable[[], None]:
    """With digits to spare, one very firm penalty does. Returns the multipliers' step, to be taken
    once the block is solved."""
    coupling = state.problem.coupling
    assert coupling
    E, rho = as_decimals(coupling.E.toarray()), as_decimals(coupling.penalties) * 10**PENALTY_DIGITS
    excess, E = as_decimals(state.beta) @ E - as_decimals(coupling.sums), E[variables]
    block.H[:] += (E * rho) @ E.T
    block.initial_gradient[:] -= E @ (rho * excess)
    block.gradient[:] -= E @ (rho * (excess + block.step @ E))
    return lambda: state.shift_multipliers((-rho * (excess + block.step @ E)).astype(np.float64))


def has_decimal_work_left(state: Iterate, run: Run) -> bool:
    limit = DECIMAL_WORK_FOR_RAYS if state.problem.may_be_unbounded else DECIMAL_WORK
    return run.decimal_work < limit


def corrected_sums(state: Iterate, variables: Indices, beta: Vector) -> Vector:
    """`sum_correction`, with these variables at `beta`."""
    whole = state.beta.copy()
    whole[variables] = beta
    return sum_correction(state.qp.terms, whole, variables)


def _block(
    H: Any,
    state: Iterate,
    variables: Indices,
    gradient: Vector,
    noise: Vector,
    first: Matrix,
    number: Any,
) -> Block:
    qp, beta, step = state.qp, number(state.beta[variables]), number(first).sum(axis=0)
    moved, group = np.flatnonzero(step), qp.group[variables]
    # Copying many rows out of H costs more than a pass over it.
    rows = slice(None) if len(moved) > SMO_FIRST // 2 else moved
    lengths = np.sqrt(np.abs(H.diagonal()) if qp.gram.kernel.is_psd else np.abs(H).max(axis=1))
    if state.problem.whole.is_general:  # A functional may be far shorter than its terms.
        lengths = np.maximum(lengths, number(state.problem.lengths[variables]))
    return Block(
        H,
        initial_gradient=number(gradient),
        gradient=number(gradient) - step[rows] @ H[rows, : len(beta)],
        step=step,
        below=number(qp.lower[variables]) - beta,
        above=number(qp.upper[variables]) - beta,
        group=np.unique(group, return_inverse=True)[1] if len(qp.sums) > 1 else group,
        noise=number(noise),
        lengths=lengths,
        direction=step * 0,
    )


def _pivot_to_end(
    block: Block,
    state: Iterate,
    variables: Indices,
    rounding: Any,
    run: Run,
    multipliers: Multipliers | None = None,
) -> Vector | None:
    """Pivot to the end, factoring afresh whenever the basis runs out of places."""
    in_decimal, count = block.H.dtype.hasobject, len(block.step)
    pivot = inspect.unwrap(pivoting.pivot) if in_decimal else pivoting.pivot
    ray_slack = np.sqrt(rounding) if state.problem.whole.is_hard else 0 * rounding
    block.noise[:] += (
        rounding / pivoting.DRIFT_DISCOUNT * (np.abs(block.step) @ block.lengths) * block.lengths
    )
    outcome, pivots_left = pivoting.FULL, 30 * count + 200
    while outcome in (pivoting.FULL, pivoting.PAUSED) and pivots_left > 0 and not run.clock.expired:
        if outcome == pivoting.FULL:
            basis, size = decimal_basis(block) if in_decimal else threaded_basis(block)
        work = count * (size + 16) * (DECIMAL_COST if in_decimal else 1)
        pivots = int(min(max(WORK_BETWEEN_PAUSES / work, 12), 2 * count + 16))
        outcome, size = pivot(block, basis, size, rounding, ray_slack, pivots)
        if outcome == pivoting.SOLVED and multipliers and multipliers.update(block):
            basis.roles[basis.roles == pivoting.PASSED_OVER] = pivoting.OUTSIDE
            outcome = pivoting.PAUSED
            continue
        if outcome == pivoting.RAY and state.problem.whole.is_general:
            refuse_if_ray(state.problem, variables, block.direction.astype(np.float64))
            outcome, ray_slack = pivoting.PAUSED, 0 * rounding  # It is only nearly flat.
        pivots_left -= pivots
        if in_decimal:
            run.decimal_work += pivots * count * (size + 16)
            if not has_decimal_work_left(state, run):
                run.limits.add(Stop.WORK_LIMIT)
                break
    if outcome in (pivoting.FULL, pivoting.PAUSED) and pivots_left <= 0:
        run.limits.add(Stop.ITERATION_LIMIT)
    direction = block.direction.astype(np.float64)
    if outcome == pivoting.CONCAVE and not state.qp.gram.kernel.is_psd:
        _refuse_if_concave(block, direction, state.qp.convexity())
    return direction if outcome == pivoting.RAY else None


def _refuse_if_concave(block: Block, direction: Vector, convexity: Convexity) -> None:
    """A factor that has lost its digits can show negative curvature too, so H itself is asked.

    A matrix that passed the PSD test is never refused: the bounds allow for its curvature.
    """
    H, lengths = block.H[:, : len(direction)].astype(np.float64), block.lengths.astype(np.float64)
    curvature, span = direction @ H @ direction, np.abs(direction) @ lengths
    if convexity.is_promised and curvature * pivoting.CLEARLY_CONCAVE < -span * span:
        raise broken_promise(curvature / (direction @ direction))


def _outcome(
    state: Iterate, variables: Indices, block: Block, beta: Vector, low: Vector, ray: Vector | None
) -> Outcome:
    lower, upper = state.qp.lower[variables], state.qp.upper[variables]
    beta = np.where(
        block.step <= block.below, lower, np.where(block.step >= block.above, upper, beta)
    )
    return Outcome((block.step.astype(np.float64), low), np.clip(beta, lower, upper), ray)
