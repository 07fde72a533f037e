"""The kernel route for small soft problems, as one compiled loop over a stack of them.

SMO runs on working sets, and the active-set method on the last few, which hold every variable
within reach of moving. Whatever this leaves short of a certificate goes on by the other routes.
"""

import math

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine.finish import pivoting
from svmqp.engine.finish.basis import first_basis
from svmqp.engine.finish.pivoting import FLAT, Block
from svmqp.engine.finish.snapping import DEGENERATE, snap_to_bounds, sum_correction
from svmqp.engine.kernel.smo import GATES, GRADIENT, pair_steps
from svmqp.engine.margins import ALLOWANCE, widen_margins
from svmqp.engine.small.point import Point, centred, expansion, follow, starting_point
from svmqp.engine.small.selection import working_set
from svmqp.kernels.source import Source, allowances, evaluate
from svmqp.numerics.compiling import compiled
from svmqp.numerics.lanes import lane_matrix
from svmqp.numerics.linking import borrowed, internal
from svmqp.numerics.products import precise_add_rows, precise_times
from svmqp.numerics.rows import Rows
from svmqp.qp import Terms
from svmqp.qp.problem import residual
from svmqp.qp.stack import Layout, part

# A working set is solved until its violation has fallen to this share; and the last ones, to that.
INNER_REDUCTION, LAST_REDUCTION = 0.1, 1e-3
# Among so few variables a pivot costs little more than a pair's step, and SMO may stop sooner.
FEW_VARIABLES = 32
# SMO gives way once the violation is this share of the objective for each unit of β. After a warm
# start it may do so sooner, as each set holds every variable that would move.
ACCURACY, WARM_ACCURACY = 1e-2, 0.15
# Past this many steps for each variable, SMO is slow and pivoting will do better.
SLOW_STEPS = 12
# The gradient is carried from round to round, and may be this many times noisier for it.
DRIFT = 64
MOST_ROUNDS, MOST_EXACT_ROUNDS = 200, 12
# A larger block is left to conjugate gradients, and to a route that reads the clock.
LARGEST_BLOCK = 3200


@compiled
def solve_each(
    source: Source,
    features: Rows | None,
    terms: Terms,
    layout: Layout,
    betas: Vector,
    weights: Matrix,
    rounds: Indices,
    aim: float,
) -> None:
    """Take each feasible β to its optimum, with w beside it if there are features.

    `rounds` gets each one's count of working sets, or −1. `aim` is the gap that is aimed for.
    """
    source, terms, layout = borrowed(source), borrowed(terms), borrowed(layout)
    for number in range(len(rounds)):
        qp, points = part(terms, layout, number)
        beta = betas[layout.starts[number] : layout.starts[number + 1]]
        point, w = starting_point(source, qp, points, beta), weights[number]
        rounds[number] = descend(source, features, borrowed(point), w, False, -1.0, aim)[0]
        for v in range(len(beta)):
            beta[v] = point.beta[v]


@internal
def descend(
    source: Source,
    features: Rows | None,
    point: Point,
    w: Vector,
    is_warm: bool,
    noise: float,
    aim: float,
) -> tuple[int, float]:
    """Returns the count of working sets, or −1 if there is no end; and the gradient's noise.

    A start is optimal if its violations are within the `noise` that is given.
    """
    variables, gradients = point.every[:0], w[:0]
    rounds, exact_rounds, is_slow, is_whole = -1, 0, False, False
    for turn in range(MOST_ROUNDS):
        follow(source, point, variables, gradients)
        worst, scale = centred(point)
        if worst <= noise or (is_whole and worst < math.inf):
            rounds = turn
        if rounds >= 0 or not worst < math.inf or exact_rounds == MOST_EXACT_ROUNDS:
            break
        accuracy = WARM_ACCURACY if is_warm else ACCURACY
        is_due = is_slow or exact_rounds > 0 or worst <= accuracy * scale
        variables, is_last = working_set(point, worst, variables, is_warm, is_due)
        if len(variables) > LARGEST_BLOCK:
            break
        rows, H = _hessian(source, point, variables)
        goal, noise = INNER_REDUCTION * worst, -1.0
        if is_last and len(variables) > FEW_VARIABLES:
            goal = LAST_REDUCTION * max(worst, 2 * scale * is_warm)
        gradients, is_slow = _smo(point, variables, H, max(goal, 1e3 * EPSILON * scale))
        if is_last:
            block = _block(source, features, point, variables, rows, H, w)
            if features is None and not exact_rounds:
                _widen(source, block, point, variables, aim)
            noise, exact_rounds = _pivot(block, point, variables), exact_rounds + 1
            gradients, is_whole = block.gradient, len(variables) == len(point.every)
            if features is not None:
                _add_to_w(features, rows, block.step, w)
            if noise < 0:
                break
    if snap_to_bounds(point.qp, point.lengths, point.beta, point.every, DEGENERATE):
        _correct_sums(point, point.every)
    return rounds, noise


@internal
def _hessian(source: Source, point: Point, variables: Indices) -> tuple[Indices, Matrix]:
    """The data rows of those variables that have one, which come first; and K + diag(r)."""
    rows = np.empty(len(variables) - (len(point.every) - point.featured), np.intp)
    for i in range(len(rows)):
        rows[i] = point.points[point.qp.rows[variables[i]]]
    H = evaluate(source, rows, rows, np.empty(0), len(variables))
    for i in range(len(variables)):
        H[i, i] += point.qp.ridge[variables[i]]
    return rows, H


@internal
def _smo(point: Point, variables: Indices, H: Matrix, goal: float) -> tuple[Vector, bool]:
    """Returns their gradients, and whether it was too slow to reach the goal."""
    qp, count = point.qp, len(variables)
    table = lane_matrix(GATES + 2 * len(qp.sums), count)
    beta, lower, upper = np.empty(count), np.empty(count), np.empty(count)
    group, most = np.empty(count, np.intp), SLOW_STEPS * max(count, 40)
    for line in range(len(table)):
        for i in range(table.shape[1]):
            table[line, i] = 0.0 if line < GATES else -math.inf
    for i in range(count):
        v = variables[i]
        table[GRADIENT, i], beta[i] = point.gradient[v], point.beta[v]
        lower[i], upper[i], group[i] = qp.lower[v], qp.upper[v], qp.group[v]
    steps = pair_steps(H, table, beta, lower, upper, group, goal, EPSILON, most)
    for i in range(count):
        point.beta[variables[i]] = beta[i]
    return table[GRADIENT], steps == most


@internal
def _correct_sums(point: Point, variables: Indices) -> None:
    step = sum_correction(point.qp, point.beta, variables)
    for i in range(len(variables)):
        point.beta[variables[i]] += step[i]


@internal
def _block(
    source: Source,
    features: Rows | None,
    point: Point,
    variables: Indices,
    rows: Indices,
    H: Matrix,
    w: Vector,
) -> Block:
    """With its gradient worked out afresh: from w, which is set here, if there are features."""
    _correct_sums(point, variables)
    qp, beta, count = point.qp, point.beta, len(variables)
    (columns, coefs), scores = expansion(point, beta), np.zeros((3, count))
    if features is None:
        sums = evaluate(source, rows, columns, coefs, 0)
        errors = allowances(source, rows, columns, coefs, sums[1])
        for i in range(len(rows)):
            scores[0, i], scores[2, i] = sums[0, i], errors[i] / EPSILON
    else:
        for k in range(len(w)):
            w[k] = 0.0
        _add_to_w(features, columns, coefs, w)
        precise_times(features, rows, w, scores)
    table, group = np.zeros((8, count)), np.empty(count, np.intp)
    for i in range(count):
        v, high, low, size = variables[i], scores[0, i], scores[1, i], scores[2, i]
        group[i], ridged, offset = qp.group[v], qp.ridge[v] * beta[v], point.offsets[qp.group[v]]
        gradient = residual(qp.target[v], qp.target_low[v], offset, high, low) - ridged
        table[0, i] = table[1, i] = gradient
        table[3, i], table[4, i] = qp.lower[v] - beta[v], qp.upper[v] - beta[v]
        table[5, i] = EPSILON * (size / 8 + (abs(gradient) + abs(ridged) + abs(high)) / 4)
        table[6, i] = math.sqrt(abs(H[i, i]))
    return Block(
        H, table[0], table[1], table[2], table[3], table[4], group, table[5], table[6], table[7]
    )


@internal
def _widen(source: Source, block: Block, point: Point, variables: Indices, aim: float) -> None:
    """`widen_margins`, with the gradients brought along."""
    qp, noise = point.qp, 0.0
    for i in range(len(variables)):
        noise = max(noise, block.noise[i] * (block.below[i] < 0 < block.above[i]))
    before, cost = qp.target_low.copy(), 1 + len(source.rows.values) / len(source.lengths)
    if not widen_margins(qp, point.beta, ALLOWANCE * noise, cost, aim):
        return
    for v in range(len(before)):
        point.gradient[v] += qp.target_low[v] - before[v]
    for i in range(len(variables)):
        block.gradient[i] += qp.target_low[variables[i]] - before[variables[i]]
        block.initial_gradient[i] = block.gradient[i]


@internal
def _pivot(block: Block, point: Point, variables: Indices) -> float:
    """Take the block's exact step. Returns the noise in the gradient, or −1 if there is no end."""
    outcome, qp, noise = pivoting.FULL, point.qp, 0.0
    for _ in range(20):
        if outcome == pivoting.FULL:
            basis, size = first_basis(block)
            outcome = pivoting.pivot(block, basis, size, FLAT, 0.0, 10 * len(variables) + 50)[0]
    for i in range(len(variables)):
        v, step = variables[i], block.step[i]
        inside = min(max(point.beta[v] + step, qp.lower[v]), qp.upper[v])
        inside = qp.lower[v] if step <= block.below[i] else inside
        point.beta[v] = qp.upper[v] if step >= block.above[i] else inside
        noise = max(noise, DRIFT * block.noise[i])
    snap_to_bounds(qp, point.lengths, point.beta, variables, 1.0)
    return noise if outcome == pivoting.SOLVED else -1.0


@internal
def _add_to_w(features: Rows, rows: Indices, coefs: Vector, w: Vector) -> None:
    totals = np.zeros((3, len(w)))
    precise_add_rows(features, rows, coefs, totals)
    for k in range(len(w)):
        w[k] = (w[k] + totals[0, k]) + totals[1, k]
