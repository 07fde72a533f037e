"""A program's slacks, at the least values that a model's true scores allow.

A slack is an unknown that meets a row at a cost. A row that falls short by a rounding costs that
price, which can be far above the row's multiplier.
"""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import Indices, Mask, Vector
from svmqp.derivation.dual import Point
from svmqp.derivation.program import Program
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import add_product
from svmqp.numerics.rows import Rows, as_rows


class Slacks(NamedTuple):
    """Each row that has slacks is met by the cheapest, which *owns* it."""

    #: For each row, its owner or −1, and what a unit of room from that costs.
    owners: Indices
    prices: Vector
    #: For each unknown, the least that it may add to the objective. One that owns all of its rows
    #: can fall as far as they let it.
    floors: Vector


def room_in_rows(program: Program, point: Point) -> Vector:
    return _room_and_reach(program, point, np.zeros(program.size))[0]


def with_least_slacks(program: Program, point: Point) -> Point:
    room = room_in_rows(program, point)
    return point._replace(x=point.x + _moves(_slacks(program), program.costs, room))


def cost_of_mending(program: Program, point: Point, errors: Vector) -> tuple[float, float]:
    """At the model's true scores, which are within `errors` of the known ones: the most that the
    slacks add beyond what the multipliers predict, and the price of the rows that have none."""
    slacks, (room, reach) = _slacks(program), _room_and_reach(program, point, errors)
    prices, others = np.abs(point.multipliers), np.flatnonzero(slacks.owners < 0)
    left = room[others] + program.M[others] @ _moves(slacks, program.costs, room)
    misses = np.where(program.is_equality[others], np.abs(left), np.maximum(-left, 0.0))
    return max(_worst_cost(slacks, room, reach, prices), 0.0), float(prices[others] @ misses)


def _slacks(program: Program) -> Slacks:
    is_slack = (program.squares == 0) & ~program.is_functional & ~program.is_intercept
    return _choose_owners(as_rows(program.M), program.is_equality, is_slack, program.costs)


def _room_and_reach(program: Program, point: Point, errors: Vector) -> tuple[Vector, Vector]:
    """Mx + h, with the digits that the scores have beyond x; and how far the errors reach in it."""
    lost = np.zeros(program.size)
    for function, scores in zip(program.functions, point.scores, strict=True):
        lost[function.values] = (scores.high - point.x[function.values]) + scores.low
    return _row_sums(as_rows(program.M), program.h, point.x, lost, errors)


@compiled
def _choose_owners(M: Rows, is_equality: Mask, is_slack: Mask, costs: Vector) -> Slacks:
    count = len(is_equality)
    owners, prices, floors = np.full(count, -1), np.zeros(count), np.zeros(M.width)
    for row in range(count):
        for k in range(M.starts[row], M.starts[row + 1] if is_equality[row] else M.starts[row]):
            is_slack[M.columns[k]] = False
    is_outbid = np.zeros(M.width, np.bool_)
    for row in range(count):
        for k in range(np.uint64(M.starts[row]), np.uint64(M.starts[row + 1])):
            j = M.columns[k]
            if is_slack[j] and costs[j] * M.values[k] > 0:
                price = costs[j] / M.values[k]
                if owners[row] >= 0:
                    is_outbid[owners[row] if price < prices[row] else np.intp(j)] = True
                if owners[row] < 0 or price < prices[row]:
                    owners[row], prices[row], floors[j] = j, price, -np.inf
    for column in range(M.width):
        floors[column] = 0.0 if is_outbid[column] else floors[column]
    return Slacks(owners, prices, floors)


@compiled
def _row_sums(M: Rows, h: Vector, x: Vector, lost: Vector, errors: Vector) -> tuple[Vector, Vector]:
    room, reach = np.empty(len(h)), np.empty(len(h))
    for row in range(len(h)):
        total, rest, size = (h[row], 0.0), 0.0, 0.0
        for k in range(np.uint64(M.starts[row]), np.uint64(M.starts[row + 1])):
            j, value = M.columns[k], M.values[k]
            total = add_product(total, value, x[j])
            rest, size = rest + value * lost[j], size + abs(value) * errors[j]
        room[row], reach[row] = total[0] + (total[1] + rest), size
    return room, reach


@compiled
def _moves(slacks: Slacks, costs: Vector, room: Vector) -> Vector:
    """How far each slack moves to just meet its rows, which have this room."""
    moves = slacks.floors.copy()
    for row, j in enumerate(slacks.owners):
        if j >= 0:
            moves[j] = max(moves[j], -slacks.prices[row] * room[row])
    for j in range(len(moves)):
        moves[j] /= costs[j] if costs[j] else 1.0
    return moves


@compiled
def _worst_cost(slacks: Slacks, room: Vector, reach: Vector, multipliers: Vector) -> float:
    """Each slack's cost, less its multipliers' share, is convex in its rows' room. So it is taken
    at both ends of their reach, and as the room stands."""
    known, less, more = slacks.floors.copy(), slacks.floors.copy(), slacks.floors.copy()
    linear, total = np.zeros(len(known)), 0.0
    for row, j in enumerate(slacks.owners):
        if j >= 0:
            price = slacks.prices[row]
            known[j] = max(known[j], -price * room[row])
            less[j] = max(less[j], -price * (room[row] - reach[row]))
            more[j] = max(more[j], -price * (room[row] + reach[row]))
            linear[j] += multipliers[row] * reach[row]
    for j in range(len(known)):
        total += max(known[j], less[j] - linear[j], more[j] + linear[j])
    return total
