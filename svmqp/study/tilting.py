"""Gradients where the dual is derived from the primal, as a variant's is.

Add εL to the objective, where L = Σ weightsⱼ f(zⱼ). The optimal value's derivative by ε is L, and
by a parameter it is the Lagrangian's (Danskin, 1966). So L's derivative by the parameter is the
Lagrangian's by both. A QP's optimum is linear in ε while no constraint changes its role, so a
small tilt each way gives that exactly, and the two ways differ where there is a kink.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.builders.derivations import Derivation, derive
from svmqp.builders.primals import primal_for_derivation
from svmqp.certificate import DEFAULT_TOL
from svmqp.certificate.scores import score_rows
from svmqp.conventions import Convention, standard_C
from svmqp.derivation import Point, Program
from svmqp.engine import Clock
from svmqp.errors import InputError, NoDualError
from svmqp.kernels import Kernel
from svmqp.recovery.derived import as_derived_solution
from svmqp.recovery.shared_prices import optimum
from svmqp.results import Solution
from svmqp.study.slopes import slope
from svmqp.svms import NuMargin, Variant

# The tilts that are tried, as shares of the largest multiplier, until neither way meets an event.
TILTS = (1e-3, 1e-5, 1e-7)
# The two ways agree if they differ by this share of their size, or by the rounding of an optimum.
LEAST_KINK, ROUNDING = 1e-6, 1e-13


class _Optimum(NamedTuple):
    x: Vector
    multipliers: Vector
    #: For each of a function's values, its point's coefficient in w.
    prices: Vector


class Tilting:
    """Each derivative is NaN where there is none."""

    def __init__(self, solution: Solution, Z: Any, weights: Any) -> None:
        self.svm, self._Z, self._weights = solution.svm, Z, weights
        self._unit = self.svm.unit(solution.level)
        self._value = float(np.sum(weights * solution.decision_function(Z)))
        self._problem = primal_for_derivation(level := self._tilted(self.svm, 0.0))
        try:
            self._derivation = Derivation(self._problem)
        except NoDualError as error:
            raise InputError(error.cause, "Gradients come from that QP.") from None
        point, certificate, _ = optimum(self._derivation.dual, None, DEFAULT_TOL, Clock())
        found = as_derived_solution(level, self._derivation, point, certificate, "ENGINE", "dual")
        if not math.isclose(found.objective, solution.objective, rel_tol=1e-6, abs_tol=1e-12):
            raise InputError(
                "This solution is not the problem's optimum now: a parameter may have changed.",
                "Solve it again.",
            )
        self._at = _optimum_at(self._derivation, point)
        size = (np.abs(point.multipliers).max(initial=0.0) or 1.0) * self._unit
        for self._share in TILTS:
            self._tilt = self._share * size / (np.abs(weights).sum() or 1.0)
            self._sides = [self._optimum(side * self._tilt) for side in (1, -1)]
            if self._is_linear():
                break

    def by_C(self) -> float:
        C = float(standard_C(self.svm.setting("C"), self.svm.sample_weight))
        return self._by_noun(lambda value: self.svm.replace(C=self._like_C(value / C)), C)

    def by_kernel(self, changed: Callable[[float], Kernel], at: float) -> float:
        return self._by_noun(lambda value: self.svm.replace(kernel=changed(value)), at)

    def by_sample_weight(self) -> Vector:
        """The problem is stated again for each weight, as its terms may use them in any way."""
        weights = self.svm.sample_weight

        def changed(row: int, value: float) -> Any:
            return self.svm.replace(sample_weight=_with_entry(weights, row, value))

        return np.array([
            self._by_noun(partial(changed, row), weight) if weight else math.nan
            for row, weight in enumerate(weights)
        ])  # fmt: skip

    def by_params(self) -> Iterator[tuple[str, Any]]:
        """Each `cvxpy.Parameter` in the terms, and each number in a variant's `params`."""
        params = self.svm.params
        for parameter in self._problem.parameters():
            name = next((key for key in params if params[key] is parameter), parameter.name())
            values = np.array(parameter.value, np.float64)
            slopes = [
                self._by(partial(self._with_parameter, parameter.id, values, at), value)
                for at, value in enumerate(values.flat)
            ]
            yield name, np.reshape(slopes, values.shape) if values.ndim else slopes[0]
        for name, value in params.items():
            if isinstance(value, float):
                yield name, self._by_noun(partial(self._with_param, name), value)
            elif type(value) is int:
                with suppress(TypeError, ValueError, IndexError):  # It is a count or an index.
                    yield name, self._by_noun(partial(self._with_param, name), float(value))

    def _like_C(self, factor: float) -> Any:
        """A convention also scales a variant's own terms, so it is kept as it is."""
        C = self.svm.setting("C")
        return C * factor if isinstance(C, float) else _Multiple(C, factor)

    def _with_param(self, name: str, value: float) -> Any:
        return self.svm.replace(params={**self.svm.params, name: value})

    def _with_parameter(self, key: int, values: Any, at: int, value: float) -> Vector:
        given = {key: _with_entry(values, at, value)}
        return self._changes(Derivation(self._problem, given).program)

    def _by_noun(self, changed: Callable[[float], Any], at: float) -> float:
        def changes(value: float) -> Vector:
            svm = changed(value)
            # Beside w and b, f may have a term of its own in the kernel, as a sphere's does.
            own = svm.f_from(0 * self._weights, svm.preparation.points(self._Z, svm.kernel))
            program = derive(self._tilted(svm, 0.0)).program
            return self._changes(program) + float(np.sum(self._weights * own))

        return self._by(changes, at)

    def _by(self, changes: Callable[[float], Vector], at: float) -> float:
        forward, backward = slope(changes, at)
        scale = np.abs(self._weights).sum() * np.abs(self._at.x).max() / (abs(at) or 1.0)
        allowed = LEAST_KINK * (abs(forward + backward) + scale) + ROUNDING / self._share * scale
        return float(forward + backward) / 2 if abs(forward - backward) <= allowed else math.nan

    def _changes(self, program: Program) -> Vector:
        """The slope of a program's Lagrangian along the optimum's step for each tilt."""
        own, at = self._derivation.program, self._at
        if program.M.shape != own.M.shape:
            return np.full(2, math.nan)
        by_x = program.squares * at.x + program.costs - at.multipliers @ program.M
        by_multipliers = program.M @ at.x + program.h
        changes = np.zeros(2)
        for way, side in enumerate(self._sides):
            step = _Optimum(*(new - old for new, old in zip(side, at, strict=True)))
            for gram, values, weights in program.functions:
                if program.M[:, weights].nnz or program.costs[weights].any():
                    w, move = (score_rows(gram, each.x[weights], None) for each in (at, step))
                    changes[way] -= step.prices[values] @ w.high + at.prices[values] @ move.high
                    continue
                coefs = step.prices[values] / own.squares[weights[0]]
                changes[way] -= coefs @ score_rows(gram, None, at.prices[values]).high
                if gram.features is None:  # This entry is ‖w‖, which is not linear in the tilt.
                    step.x[weights[0]] = coefs @ at.x[values] / (at.x[weights[0]] or 1.0)
            changes[way] += by_x @ step.x - by_multipliers @ step.multipliers
        return np.array([changes[0] / self._tilt, -changes[1] / self._tilt])

    def _is_linear(self) -> bool:
        """Judged by f at the points, as other unknowns and multipliers may not be unique."""
        values = np.concatenate([function.values for function in self._derivation.outputs])
        up, down, at = (each.x[values] for each in (*self._sides, self._at))
        allowed = LEAST_KINK * np.abs(up - down).max() + ROUNDING * np.abs(at).max()
        return bool(np.abs(up + down - 2 * at).max() <= allowed)

    def _optimum(self, tilt: float) -> _Optimum:
        derivation = derive(self._tilted(self.svm, tilt))
        start = derivation.dual.start(self._at.multipliers)
        return _optimum_at(derivation, optimum(derivation.dual, start, DEFAULT_TOL, Clock())[0])

    def _tilted(self, svm: Any, tilt: float) -> Variant:
        def change(p: Any) -> Any:
            total = self._weights.ravel("F") @ p.f(self._Z).flatten(order="F")
            if isinstance(svm.base, NuMargin):  # Its f is divided by ρ.
                total = (total - self._value * p.rho) / self._unit
            return p.extend(cost=tilt * svm.objective_scale * total)

        return Variant(svm, change)


class _Multiple(Convention):
    """Another convention, with its weight on the loss multiplied."""

    formula = ""

    def __init__(self, convention: Convention, factor: float) -> None:
        self._convention, self._factor = convention, factor

    def coefficients(self, n: float) -> tuple[float, float]:
        on_norm, on_loss = self._convention.coefficients(n)
        return on_norm, on_loss * self._factor


def _optimum_at(derivation: Derivation, point: Point) -> _Optimum:
    return _Optimum(point.x, point.multipliers, derivation.prices(point.x, point.multipliers))


def _with_entry(values: Vector, at: int, value: float) -> Vector:
    values = values.copy()
    values.flat[at] = value
    return values
