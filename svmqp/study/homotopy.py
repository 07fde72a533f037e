"""The optimum of a dual QP while its bounds move at constant rates.

It is the parametric active-set method (Best, 1996). Between events the basic variables keep u = 0,
where u = t − (K + diag(r))β + μ, so β and u are linear. At an event, a basic variable meets a
bound and leaves, or another's u reaches 0 and it enters.

The targets do not move. So a variable that depends linearly on the basis keeps its u and never
enters, which is how duplicates and surplus margin rows are passed with no ridge.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.numerics.compiling import compiled, reordered
from svmqp.numerics.vectors import inner
from svmqp.study.factor import add, add_rows, drop_column, solve_transposed, solve_upper

#: A variable's role. One that is `HELD` is inside its box but not in the basis; a `PINNED` one
#: has a box of one point.
BASIC, AT_LOWER, AT_UPPER, HELD, PINNED = range(5)
#: The places in `State.counts`: the basis's size; the steps since `summed` was made afresh; the
#: events since the last step of any length, and the repeats among them; the last event's variable.
SIZE, UPDATES, STALLS, REPEATS, LAST = range(5)

# A rate within this share of its terms is rounding, and causes no event.
RATE_NOISE = 16 * EPSILON
# The first basis takes only variables with this share of their curvature independent of it.
CLEAR_PIVOT = 1e-9
# Any smaller pivot is rounding, and is raised to this share of its diagonal entry.
LEAST_PIVOT = 32 * EPSILON
# Room in the factor beyond the rank, for variables that rounding lets in.
SPARE_PLACES = 32
# The factor is at most as large as a stored Gram matrix.
MOST_BASIC = 12_000 + SPARE_PLACES


class Hessian(NamedTuple):
    """K[rows, rows] + diag(ridge) + shift, in the form that compiled loops read."""

    #: K, or the features Φ with K = ΦΦᵀ. The *image* of β is Kβ or Φᵀβ accordingly.
    matrix: Matrix
    has_features: bool
    rows: Indices
    ridge: Vector
    lengths: Vector
    #: s² for a penalised intercept. Where Σβ is fixed, any positive number has no effect but to
    #: make the block of a basis definite.
    shift: float
    fixes_sum: bool


class Point(NamedTuple):
    """A place on the homotopy, or the rates at which it moves."""

    beta: Vector
    u: Vector
    lower: Vector
    upper: Vector
    #: Of β's change since the start.
    image: Vector


class State(NamedTuple):
    at: Point
    rates: Point
    roles: Indices
    basis: Indices
    #: The basis's block of the Hessian is RᵀR.
    R: Matrix
    #: The rates of the variables outside the basis as they were last summed, and their image.
    summed: Vector
    summed_image: Vector
    counts: Indices


def start(
    hessian: Hessian, beta: Vector, u: Vector, box: tuple[Vector, Vector], rates: tuple[Vector, ...]
) -> State:
    """From an optimum, with the `rates` of its lower and its upper bounds."""
    count, width = len(beta), hessian.matrix.shape[1]
    at, moving = (Point(*np.zeros((4, count)), np.zeros(width)) for _ in range(2))  # type: ignore[call-arg]
    at.beta[:], at.u[:], (at.lower[:], at.upper[:]) = beta, u, box
    moving.lower[:], moving.upper[:] = rates
    places = min(count, width + np.count_nonzero(hessian.ridge) + SPARE_PLACES, MOST_BASIC)
    roles, basis, counts = (np.zeros(size, np.intp) for size in (count, places, LAST + 1))
    R = np.empty((places, places))
    state = State(at, moving, roles, basis, R, np.zeros(count), np.zeros(width), counts)
    _first_basis(hessian, state)
    return state


@compiled
def follow(hessian: Hessian, state: State, length: float) -> bool:
    """Go this far, through every event. False if there is no way on."""
    while length > 0:
        length -= advance(hessian, state, length)
    return length == 0


@compiled
def advance(hessian: Hessian, state: State, most: float) -> float:
    """Go to the next event, or `most` far, and give the distance; NaN if there is no way on.

    `state.rates` are left as they were on the way.
    """
    at, rates, roles, counts = state.at, state.rates, state.roles, state.counts
    _set_bound_rates(hessian, state)
    if hessian.fixes_sum and not counts[SIZE] and not _refill_margin(hessian, state):
        return math.nan
    _set_basic_rates(hessian, state)
    step, v, role = _next_event(hessian, state, most)
    add(step, rates.beta, at.beta)
    add(step, rates.u, at.u)
    add(step, rates.lower, at.lower)
    add(step, rates.upper, at.upper)
    add(step, rates.image, at.image)
    if v < 0:
        return step
    is_stalled = step <= EPSILON * most
    counts[STALLS] = counts[STALLS] + 1 if is_stalled else 0
    counts[REPEATS] = counts[REPEATS] + (v == counts[LAST]) if is_stalled else 0
    counts[LAST] = v
    if counts[STALLS] > 100 * len(roles) or (counts[SIZE] == len(state.basis) and role == BASIC):
        return math.nan
    if role == BASIC:
        _enter(hessian, state, v, -math.inf)
    else:
        _leave(state, v, role)
    return step


@compiled
def signs_on_the_way(hessian: Hessian, state: State, step: float, target_size: float) -> Any:
    """The sign of each u during the last step, with μ in the middle of any interval."""
    at, rates, count = state.at, state.rates, len(state.roles)
    total, terms = _sizes(hessian, at.beta)
    near, noise = RATE_NOISE * total, RATE_NOISE * (terms + 16 * target_size)
    signs, highest, lowest = np.zeros(count, np.int8), -math.inf, math.inf
    for v in range(count):
        can_rise = at.upper[v] - at.beta[v] - step / 2 * (rates.upper[v] - rates.beta[v]) > near
        can_fall = at.beta[v] - at.lower[v] - step / 2 * (rates.beta[v] - rates.lower[v]) > near
        u, signs[v] = at.u[v] - step / 2 * rates.u[v], int(can_fall) - int(can_rise)
        highest = max(highest, u) if can_rise else highest
        lowest = min(lowest, u) if can_fall else lowest
    if not (hessian.fixes_sum and noise < lowest - highest < math.inf):
        for v in range(count):
            if abs(at.u[v]) + step * abs(rates.u[v]) <= noise:
                signs[v] = 0
    return signs


@compiled
def _next_event(hessian: Hessian, state: State, most: float) -> tuple[float, int, int]:
    """Its distance, its variable and that one's new role. Ties go to the least index (Murty, 1974).

    That rule cannot cycle but by rounding, so the allowance for rounding grows during a stall.
    """
    at, rates, roles = state.at, state.rates, state.roles
    total, terms = _sizes(hessian, rates.beta)
    noise = RATE_NOISE * (1 + state.counts[STALLS]) * 2.0 ** state.counts[REPEATS]
    step, found, new_role = most, -1, BASIC
    for v in range(len(roles)):
        role, room, speed = BASIC, 0.0, 0.0
        if roles[v] == BASIC:
            rise, fall = rates.beta[v] - rates.upper[v], rates.lower[v] - rates.beta[v]
            above, below = at.upper[v] - at.beta[v], at.beta[v] - at.lower[v]
            if rise > noise * total:
                role, room, speed = AT_UPPER, above, rise
            if fall > noise * total and (speed == 0 or below * rise < above * fall):
                role, room, speed = AT_LOWER, below, fall
        elif roles[v] != PINNED and abs(rates.u[v]) > noise * terms:
            if roles[v] == HELD:
                speed = 1.0
            else:
                side = 1.0 if roles[v] == AT_LOWER else -1.0
                room, speed = -side * at.u[v], side * rates.u[v]
        if speed > 0 and max(room, 0.0) < step * speed:
            step, found, new_role = max(room, 0.0) / speed, v, role
    return step, found, new_role


@reordered
def _sizes(hessian: Hessian, beta: Vector) -> tuple[float, float]:
    """Σ|β|, and a bound on the terms of any score."""
    total = terms = longest = 0.0
    for v in range(len(beta)):
        total += abs(beta[v])
        terms += hessian.lengths[v] * abs(beta[v])
        longest = max(longest, hessian.lengths[v])
    return total, longest * terms


@compiled
def _set_bound_rates(hessian: Hessian, state: State) -> None:
    """Outside the basis, β moves with its box."""
    at, rates, roles, summed = state.at, state.rates, state.roles, state.summed
    moving = 0
    for v in range(len(roles)):
        rate = rates.upper[v] if roles[v] == AT_UPPER else rates.lower[v]
        if roles[v] == HELD and rates.upper[v] != rate:
            share = (at.beta[v] - at.lower[v]) / (at.upper[v] - at.lower[v])
            rate += share * (rates.upper[v] - rate)
        rates.beta[v] = 0.0 if roles[v] == BASIC else rate
        moving += rates.beta[v] != 0
    # Summed afresh often enough that the rounding of terms long gone stays small beside the rest.
    state.counts[UPDATES] += 1
    if 8 * state.counts[UPDATES] >= moving:
        summed[:], state.summed_image[:], state.counts[UPDATES] = 0.0, 0.0, 0
    for v in range(len(roles)):
        if rates.beta[v] != summed[v]:
            add(rates.beta[v] - summed[v], hessian.matrix[hessian.rows[v]], state.summed_image)
            summed[v] = rates.beta[v]


@compiled
def _set_basic_rates(hessian: Hessian, state: State) -> None:
    """Those that keep the basis's u at 0, and Σβ if it is fixed; then every u's."""
    rates, size = state.rates, state.counts[SIZE]
    rates.image[:] = 0.0
    add(1.0, state.summed_image, rates.image)
    offset = 0.0 if hessian.fixes_sum else -hessian.shift * rates.beta.sum()
    change, ones = np.empty(size), np.ones(size)
    if hessian.fixes_sum:
        solve_transposed(state.R, ones)
    # On features, refinement recovers the digits that forming ΦΦᵀ lost (Björck, 1987).
    for _ in range(3 if hessian.has_features else 1):
        _set_u_rates(hessian, rates, state.basis[:size], offset, change)
        solve_transposed(state.R, change)
        if hessian.fixes_sum:
            multiplier = -(rates.beta.sum() + inner(ones, change)) / inner(ones, ones)
            add(multiplier, ones, change)
            offset += multiplier
        solve_upper(state.R, change)
        offset -= hessian.shift * change.sum()
        for k in range(size):
            rates.beta[state.basis[k]] += change[k]
        add_rows(hessian.matrix, hessian.rows[state.basis[:size]], change, rates.image)
    _set_u_rates(hessian, rates, np.arange(len(rates.u)), offset, rates.u)
    for v in state.basis[:size]:
        rates.u[v] = 0.0


@reordered
def _set_u_rates(
    hessian: Hessian, rates: Point, which: Indices, offset: float, out: Vector
) -> None:
    matrix, rows, image = hessian.matrix, hessian.rows, rates.image
    for at in range(len(which)):
        v, score = which[at], 0.0
        if hessian.has_features:
            for k in range(len(image)):
                score += matrix[rows[v], k] * image[k]
        else:
            score = image[rows[v]]
        out[at] = offset - score - hessian.ridge[v] * rates.beta[v]


@compiled
def _refill_margin(hessian: Hessian, state: State) -> bool:
    """With an empty basis μ is free. Move it until a variable that can mend Σβ has u = 0."""
    u, roles = state.at.u, state.roles
    side = -1.0 if state.rates.beta.sum() > 0 else 1.0
    for _ in range(2):
        found = -1
        for v in range(len(roles)):
            can_move = roles[v] == HELD or roles[v] == (AT_LOWER if side > 0 else AT_UPPER)
            if can_move and (found < 0 or side * u[v] > side * u[found]):
                found = v
        if found >= 0:
            add(-u[found], np.ones(len(u)), u)
            _enter(hessian, state, found, -math.inf)
            state.counts[UPDATES] = len(roles)
            _set_bound_rates(hessian, state)
            return True
        side = -side
    return False


@compiled
def _first_basis(hessian: Hessian, state: State) -> None:
    at, rates, roles = state.at, state.rates, state.roles
    for v in range(len(roles)):
        if at.lower[v] == at.upper[v] and rates.lower[v] == rates.upper[v]:
            roles[v] = PINNED
        elif at.beta[v] <= at.lower[v]:
            roles[v] = AT_LOWER
        elif at.beta[v] >= at.upper[v]:
            roles[v] = AT_UPPER
        else:
            roles[v], at.u[v] = HELD, 0.0
            if state.counts[SIZE] < len(state.basis):
                _enter(hessian, state, v, CLEAR_PIVOT)


@compiled
def _enter(hessian: Hessian, state: State, v: int, least: float) -> None:
    """Border the factor, unless the pivot is under `least` of its diagonal entry."""
    size, own = state.counts[SIZE], hessian.matrix[hessian.rows[v]]
    state.basis[size], column = v, np.empty(size + 1)
    for k in range(size + 1):
        row = hessian.rows[state.basis[k]]
        value = inner(own, hessian.matrix[row]) if hessian.has_features else own[row]
        column[k] = value + hessian.shift
    diagonal, column = column[size] + hessian.ridge[v], column[:size]
    solve_transposed(state.R, column)
    pivot = diagonal - inner(column, column)
    # Where other variables have been eliminated, the entry has the rounding of what it once was.
    diagonal = max(diagonal, hessian.lengths[v] ** 2)
    if diagonal > 0 and pivot > least * diagonal:
        for k in range(size):
            state.R[k, size] = column[k]
        state.R[size, size] = math.sqrt(max(pivot, LEAST_PIVOT * diagonal))
        state.roles[v], state.at.u[v], state.counts[SIZE] = BASIC, 0.0, size + 1


@compiled
def _leave(state: State, v: int, role: int) -> None:
    basis, size, place = state.basis, state.counts[SIZE] - 1, 0
    while basis[place] != v:
        place += 1
    for i in range(place, size):
        basis[i] = basis[i + 1]
    drop_column(state.R, size + 1, place)
    state.at.beta[v] = state.at.upper[v] if role == AT_UPPER else state.at.lower[v]
    state.roles[v], state.counts[SIZE] = role, size
