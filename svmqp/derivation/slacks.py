"""A program's slacks, at the least values that a model's true scores allow.

A slack is an unknown that meets a row at a cost. A row that falls short by a rounding costs that
price, which can be far above the row's multiplier.
"""

import numpy as np

from svmqp.arrays import Vector
from svmqp.derivation.dual import Point
from svmqp.derivation.program import Program
from svmqp.numerics.products import precise_times
from svmqp.numerics.rows import as_rows


class Slacks:
    """Each row that has slacks is met by the cheapest, which *owns* it."""

    def __init__(self, program: Program) -> None:
        self.program, entries = program, program.M.tocoo()
        is_slack = (program.squares == 0) & ~program.is_functional & ~program.is_intercept
        is_slack[entries.col[program.is_equality[entries.row]]] = False
        kept = is_slack[entries.col] & (program.costs[entries.col] * entries.data > 0)
        self._rows, self._columns = entries.row[kept], entries.col[kept]
        self._prices = program.costs[self._columns] / entries.data[kept]
        order = np.lexsort((self._prices, self._rows))
        owned, first = np.unique(self._rows[order], return_index=True)
        self._owns = np.zeros(len(order), bool)
        self._owns[order[first]] = True
        self.is_owned = np.zeros(len(program.h), bool)
        self.is_owned[owned] = True

    def costs(self, room: Vector) -> Vector:
        """What each unknown adds to the objective in meeting its rows, which have this room."""
        costs = np.full(self.program.size, -np.inf)
        np.maximum.at(costs, self._columns, -self._prices * room[self._rows] * self._owns)
        return np.where(costs == -np.inf, 0.0, costs)

    def moves(self, room: Vector) -> Vector:
        return self.costs(room) / np.where(self.program.costs, self.program.costs, 1.0)

    def totals(self, amounts: Vector) -> Vector:
        """For each unknown, the sum over the rows that it owns."""
        return np.bincount(self._columns, amounts[self._rows] * self._owns, self.program.size)


def room_in_rows(program: Program, point: Point) -> Vector:
    """Mx + h, with all the digits that the scores have, where x holds them rounded."""
    lost, table = np.zeros(program.size), np.empty((3, len(program.h)))
    for function, scores in zip(program.functions, point.scores, strict=True):
        lost[function.values] = (scores.high - point.x[function.values]) + scores.low
    precise_times(as_rows(program.M), np.arange(len(program.h)), point.x.copy(), table)
    return np.asarray((table[0] + program.h) + (table[1] + program.M @ lost))


def with_least_slacks(program: Program, point: Point) -> Point:
    return point._replace(x=point.x + Slacks(program).moves(room_in_rows(program, point)))
