"""How a program's optimum starts to move as a linear cost is added to its objective.

That direction is the optimum of a smaller program, on the critical cone (Bonnans and Shapiro,
2000). A constraint with a multiplier stays an equality, one with room is left out, and one with
neither stays an inequality. Only the last kind can make a tilt and its opposite differ.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Mask, Vector
from svmqp.certificate import DEFAULT_TOL
from svmqp.derivation import DerivedDual, Point, Program
from svmqp.derivation.elimination import CANCELLED
from svmqp.engine import Clock
from svmqp.errors import NotOptimalWarning, UnboundedError, warn
from svmqp.phrases import Phrase
from svmqp.recovery.shared_prices import optimum
from svmqp.study.slopes import AT_EVENT

# The most moves among optima, on the way to the one that a tilt prefers.
MOST_JUMPS = 100
# Past this gap, the step is too rough to pass in silence.
LOOSEST_GAP = 1e-6


class Tilt(NamedTuple):
    """A cost on x. That on a penalised w is given instead as the move that it would cause by
    itself, as a kernel's w has no entries to put a cost on."""

    costs: Vector
    move: Vector


class Step(NamedTuple):
    """From the optimum `x`, the rates of the unknowns and the multipliers."""

    x: Vector
    dx: Vector
    d_multipliers: Vector


class Cone:
    """`resolution` is the least change in f that is no rounding."""

    def __init__(self, program: Program, point: Point, resolution: float) -> None:
        M, self._x = program.M.copy(), point.x
        self._row_sizes = abs(M) @ np.ones(program.size)
        # Where b cancels from a constraint, as from a covariance, its rounding must not hold b.
        noise = CANCELLED * np.repeat(self._row_sizes, np.diff(M.indptr))
        M.data[program.is_intercept[M.indices] & (np.abs(M.data) <= noise)] = 0.0
        M.eliminate_zeros()
        self._program = replace(program, M=M)
        self._zero = self._row_sizes * (resolution + 64 * EPSILON * np.abs(point.x).max())
        self._is_firm = program.is_equality | _is_clear(point.multipliers * self._row_sizes)

    def steps(self, tilt: Tilt) -> list[Step]:
        """Each way in which the optimum can respond. There are none if it runs off for ever."""
        steps, is_linear = self._steps(tilt)
        if is_linear or not steps:
            return steps
        opposite = self._steps(Tilt(-tilt.costs, -tilt.move))[0]
        return opposite and steps + [Step(x, -dx, -rates) for x, dx, rates in opposite]

    def _steps(self, tilt: Tilt) -> tuple[list[Step], bool]:
        """Those for this sign of the tilt, and whether the other sign just reverses them."""
        program, x, jumps = self._program, self._x, list[Vector]()
        for _ in range(MOST_JUMPS):
            room = program.M @ x + program.h
            is_tight = self._is_firm | (room <= self._zero)
            dual = self._dual(is_tight, tilt)
            try:
                found, certificate, _ = optimum(dual, None, DEFAULT_TOL, Clock())
                break
            except UnboundedError as error:  # The optimum is not unique, and the tilt picks one.
                jumps.append(ray := dual.direction(error.witness))
            if not (is_closing := ~is_tight & ((rates := program.M @ ray) < 0)).any():
                return [], False
            x = x + ray * np.min(room[is_closing] / -rates[is_closing])
        else:
            return [], False
        if certificate.error > LOOSEST_GAP:
            cause = f"The gradients may be inexact: their own QP's gap is {certificate.error:.1e}."
            warn(NotOptimalWarning(cause, Phrase("Try {standardize=True}.")))
        dx, d_multipliers = found.x + tilt.move, np.zeros(len(room))
        d_multipliers[is_tight] = found.multipliers
        size = max(np.abs(dx).max(), np.abs(tilt.move).max(), np.abs(tilt.costs).max())
        is_changing = _is_clear(d_multipliers * self._row_sizes)
        is_changing |= np.abs(program.M @ dx) > AT_EVENT * size * self._row_sizes
        rays = [ray * size / np.abs(ray).max() for ray in jumps + _idle_rays(dual)]
        steps = [Step(x, dx + ray, d_multipliers) for ray in (0 * dx, *rays)]
        return steps, not (jumps or (is_changing & is_tight & ~self._is_firm).any())

    def _dual(self, is_tight: Mask, tilt: Tilt) -> DerivedDual:
        M, is_equality = self._program.M[is_tight], self._is_firm[is_tight]
        data = {"costs": tilt.costs, "constant": 0.0, "M": M, "h": M @ tilt.move}
        return DerivedDual(replace(self._program, is_equality=is_equality, **data))


def _is_clear(values: Vector) -> Mask:
    sizes = np.abs(values)
    return np.asarray(sizes > AT_EVENT * sizes.max(initial=0.0))


def _idle_rays(dual: DerivedDual) -> list[Vector]:
    """A move in the unknowns that no constraint with a multiplier holds, if there are any."""
    left = dual.presolved.dual
    ray = np.random.default_rng(0).uniform(1, 2, len(left.counts)) * left.is_equality
    ray[left.G[np.isinf(left.lower) & np.isinf(left.upper)].indices] = 0.0
    if not ray.any():
        return []
    dual.presolved.fill(ray, is_direction=True)
    return [ray]
