"""An exact active-set method for a dense block, which may be singular.

It is an inertia-controlling method (Gill, Murray, Saunders and Wright, 1991), and its factor is
updated as by Gill, Golub, Murray and Saunders (1974).

One basic variable in each group, its reference, absorbs the others' moves so that the sums hold.
The Hessian of those paired moves is kept factored as UᵀDU. A variable joins the basis only if it
adds curvature; otherwise it slides along a flat direction until some variable meets a bound.

Everything here runs compiled on float64, and as plain Python on arrays of Decimal. So there are
no float literals, and the inner loops are `_dot` and `_add_multiple`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from svmqp.arrays import EPSILON, Indices
from svmqp.numerics.compiling import inlined
from svmqp.numerics.linking import linked

SOLVED, PAUSED, FULL, RAY, CONCAVE = range(5)
OUTSIDE, BASIC, PASSED_OVER = range(3)
VACANT = -1
# In float64, curvature below this share of the terms that make it up is rounding.
FLAT = 4 * EPSILON
# Within this many times its rounding, curvature is too weak to stop a step on a noisy slope.
NEARLY_FLAT = 10_000
# Negative curvature of one part in this many is more than even float32's rounding explains.
CLEARLY_CONCAVE = 10_000
# A move's rounding in the gradients is about this many times less than that in its curvature.
DRIFT_DISCOUNT = 16
# The share of the factor's places that may be vacant.
MOST_VACANT = 0.08


class Block(NamedTuple):
    """max gᵀd − ½dᵀHd over below ≤ d ≤ above, with each group's Σd kept as it is."""

    H: Any
    #: The gradient g at d = 0, and that at d = step.
    initial_gradient: Any
    gradient: Any
    step: Any
    below: Any
    above: Any
    group: Indices
    #: How far each gradient may be off, and the scale of each row of H: |Hᵢⱼ| ≤ lengthᵢ lengthⱼ.
    noise: Any
    lengths: Any
    direction: Any


class Basis(NamedTuple):
    """A variable that leaves makes its place VACANT, so that the factor is seldom moved."""

    roles: Indices
    references: Indices
    members: Indices
    U: Any
    D: Any
    work: Any


def _dot(a: Any, b: Any, start: int, stop: int) -> Any:
    return a[start:stop] @ b[start:stop]


def _add_multiple(y: Any, factor: Any, x: Any, start: int, stop: int) -> None:
    y[start:stop] += factor * x[start:stop]


@overload(_dot, jit_options={"fastmath": {"reassoc", "contract"}, "forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_dot(a: Any, b: Any, start: int, stop: int) -> Any:
    def loop(a: Any, b: Any, start: int, stop: int) -> Any:
        total = 0.0
        for i in range(np.uint64(start), np.uint64(stop)):
            total += a[i] * b[i]
        return total

    return loop


@overload(_add_multiple, jit_options={"fastmath": {"contract"}, "forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_add_multiple(y: Any, factor: Any, x: Any, start: int, stop: int) -> Any:
    def loop(y: Any, factor: Any, x: Any, start: int, stop: int) -> None:
        for i in range(np.uint64(start), np.uint64(stop)):
            y[i] += factor * x[i]

    return loop


@inlined
def _most_violating(block: Block, basis: Basis) -> int:
    """The variable outside the basis that most breaks the KKT conditions, beyond the noise."""
    best, most = VACANT, block.noise[0] * 0
    for v in range(len(block.gradient)):
        reference = basis.references[block.group[v]]
        slope = block.gradient[v] - block.gradient[reference]
        has_room = block.step[v] < block.above[v] if slope > 0 else block.step[v] > block.below[v]
        excess = abs(slope) - block.noise[v] - block.noise[reference]
        if (basis.roles[v] == OUTSIDE) & has_room & (excess > most):
            best, most = v, excess
    return best


@inlined
def _set_direction(block: Block, basis: Basis, size: int, entering: int) -> Any:
    """Set the direction, and return the curvature along it.

    With nothing entering it is the basis's Newton step. Otherwise it raises that variable by one
    and leaves the basic gradients level, and work[0] is then the factor's new column.
    """
    H, direction, column, solution = block.H, block.direction, basis.work[0], basis.work[1]
    own = basis.references[block.group[max(entering, 0)]]
    curvature = block.noise[0] * 0
    for v in range(len(direction)):
        direction[v] = curvature
    for k in range(size):
        v = basis.members[k]
        reference = basis.references[block.group[v]]
        if v == VACANT:
            column[k] = 0
        elif entering == VACANT:
            column[k] = block.gradient[reference] - block.gradient[v]
        else:
            column[k] = (H[entering, v] - H[own, v]) - (H[entering, reference] - H[own, reference])
    if entering != VACANT:
        curvature = (H[entering, entering] - H[own, entering]) - (H[entering, own] - H[own, own])
        direction[entering] += 1
        direction[own] -= 1
    for k in range(size):
        _add_multiple(column, -column[k], basis.U[k], k + 1, size)
        curvature -= column[k] * column[k] / basis.D[k]
        column[k] /= basis.D[k]
    for k in range(size - 1, -1, -1):
        solution[k] = -column[k] - _dot(basis.U[k], solution, k + 1, size)
        v = basis.members[k]
        if v != VACANT:
            direction[v] = solution[k]
            direction[basis.references[block.group[v]]] -= solution[k]
    return curvature


@inlined
def _move(block: Block, basis: Basis, size: int, length: Any, levelling: Any) -> None:
    """Go along the direction. Basic gradients close this share of the way to their reference's."""
    direction, gradient, count = block.direction, block.gradient, len(block.gradient)
    for v in range(count):
        block.step[v] = min(
            max(block.step[v] + length * direction[v], block.below[v]), block.above[v]
        )
    if 2 * size < count:
        for v in range(count):
            if direction[v] != 0:
                _add_multiple(gradient, -length * direction[v], block.H[v], 0, count)
        return
    # Most variables are basic, and their gradients need no pass over H.
    for k in range(size):
        v = basis.members[k]
        if v != VACANT:
            basis.work[1, k] = (1 - levelling) * (
                gradient[v] - gradient[basis.references[block.group[v]]]
            )
    for v in range(count):
        if basis.roles[v] != BASIC or v == basis.references[block.group[v]]:
            gradient[v] -= length * _dot(block.H[v], direction, 0, count)
    for k in range(size):
        v = basis.members[k]
        if v != VACANT:
            gradient[v] = gradient[basis.references[block.group[v]]] + basis.work[1, k]


@inlined
def _recompute_gradient(block: Block) -> None:
    for v in range(len(block.gradient)):
        block.gradient[v] = block.initial_gradient[v]
    for v in range(len(block.gradient)):
        if block.step[v] != 0:
            _add_multiple(block.gradient, -block.step[v], block.H[v], 0, len(block.gradient))


@inlined
def _leave(block: Block, basis: Basis, size: int, leaving: int, entering: int) -> None:
    """Take a variable out of the basis. A reference hands on to the first of its group."""
    U, D, members, group = basis.U, basis.D, basis.members, block.group
    basis.roles[leaving] = OUTSIDE
    is_reference = basis.references[group[leaving]] == leaving
    place = 0
    while place < size and not (
        members[place] == leaving
        or (is_reference and members[place] != VACANT and group[members[place]] == group[leaving])
    ):
        place += 1
    if is_reference:
        heir = members[place] if place < size else entering
        basis.references[group[leaving]], basis.roles[heir] = heir, BASIC
        for k in range(place + 1, size):
            if members[k] != VACANT and group[members[k]] == group[leaving]:
                for row in range(place):
                    U[row, k] -= U[row, place]
                U[place, k] -= 1
    if place == size:
        return
    # Without this row, the rest of the factor gains a rank-one term.
    spare, weight = U[place], D[place]
    for k in range(place + 1, size):
        entry = spare[k]
        if entry != 0:
            grown = D[k] + weight * entry * entry
            _add_multiple(spare, -entry, U[k], k + 1, size)
            _add_multiple(U[k], weight * entry / grown, spare, k + 1, size)
            spare[k], weight, D[k] = 0, weight * D[k] / grown, grown
    for row in range(place):
        U[row, place] = 0
    members[place] = VACANT


@inlined
def _join(basis: Basis, size: int, entering: int, curvature: Any) -> None:
    for k in range(size):
        basis.U[k, size] = basis.work[0, k]
    basis.members[size], basis.D[size], basis.roles[entering] = entering, curvature, BASIC


@inlined
def _close_up(basis: Basis, size: int) -> int:
    """Drop the vacant places if they are many, as each slows every pivot. Returns the new size."""
    kept, count = np.empty(size, np.uint64), 0
    for k in range(size):
        kept[count] = k
        count += basis.members[k] != VACANT
    if size - count < MOST_VACANT * (size + 64):
        return size
    for k in range(count):
        basis.members[k], basis.D[k] = basis.members[kept[k]], basis.D[kept[k]]
        for j in range(np.uint64(k + 1), np.uint64(count)):
            basis.U[k, j] = basis.U[kept[k], kept[j]]
    return count


@inlined
def _uphill(block: Block) -> tuple[Any, Any, Any]:
    """Turn the direction uphill. Returns the slope, its noise, and the size of the move's terms."""
    direction = block.direction
    slope = slope_noise = span = block.noise[0] * 0
    for v in range(len(direction)):
        slope += direction[v] * block.gradient[v]
        slope_noise += abs(direction[v]) * block.noise[v]
        span += abs(direction[v]) * block.lengths[v]
    for v in range(len(direction) if slope < 0 else 0):
        direction[v] = -direction[v]
    return abs(slope), slope_noise, span


@inlined
def _bound_ahead(block: Block, v: int) -> Any:
    return block.above[v] if block.direction[v] > 0 else block.below[v]


@inlined
def _first_bound(block: Block, length: Any) -> tuple[int, Any, Any]:
    """Who meets a bound within `length`, and when; and the share of the move that has one ahead."""
    blocker, total, bounded = VACANT, length * 0, length * 0
    for v in range(len(block.direction)):
        if block.direction[v] != 0:
            room, speed = abs(_bound_ahead(block, v) - block.step[v]), abs(block.direction[v])
            total += speed
            bounded += speed if room < math.inf else speed * 0
            if room <= length * speed:
                blocker, length = v, room / speed
    return blocker, length, bounded / total if total > 0 else total


@linked
def pivot(
    block: Block, basis: Basis, size: int, rounding: Any, ray_slack: Any, most_pivots: int
) -> tuple[int, int]:
    """Pivot until the block is solved, or for a while. Returns the outcome and the basis's size.

    A flat direction is a RAY if less than `ray_slack` of it heads for a bound.
    """
    zero = rounding * 0
    entering, levelled, newton_due = VACANT, False, True
    for _ in range(most_pivots):
        if not newton_due and entering == VACANT:
            entering = _most_violating(block, basis)
            if entering == VACANT and levelled:
                return SOLVED, size
            if entering == VACANT:
                _recompute_gradient(block)
        if size == len(basis.members):
            return FULL, size
        is_newton, curvature = entering == VACANT, _set_direction(block, basis, size, entering)
        slope, slope_noise, span = _uphill(block)
        flat, length = rounding * span * span, zero + 1
        if not is_newton:
            is_noise = slope <= slope_noise and curvature <= NEARLY_FLAT * flat
            if is_noise or block.step[entering] == _bound_ahead(block, entering):
                basis.roles[entering], entering = PASSED_OVER, VACANT
                continue
            if curvature * CLEARLY_CONCAVE < -span * span:
                return CONCAVE, size
            # A variable with no features has no curvature at all, and goes as far as it can.
            length = slope / (max(curvature, flat) if span > 0 else rounding**8)

        blocker, length, bounded = _first_bound(block, length)
        if not is_newton and curvature <= flat and bounded < ray_slack:
            return RAY, size
        _move(block, basis, size, length, length if is_newton else zero)
        drift = rounding * length * span / DRIFT_DISCOUNT
        _add_multiple(block.noise, drift, block.lengths, 0, len(block.noise))

        levelled, newton_due = is_newton, is_newton and blocker != VACANT
        if blocker != VACANT:
            block.step[blocker] = _bound_ahead(block, blocker)
            if blocker != entering:
                _leave(block, basis, size, blocker, entering)
        elif not is_newton and curvature > flat:
            _join(basis, size, entering, curvature)
            size = _close_up(basis, size + 1)
        elif not is_newton:
            basis.roles[entering] = PASSED_OVER
        # Only a variable that has pushed another out, and is still outside, carries on.
        if not is_newton and (blocker == entering or basis.roles[entering] != OUTSIDE):
            entering = VACANT
    return PAUSED, size
