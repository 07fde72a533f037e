"""Gradients where the dual is derived from the primal, as a variant's is.

The problem is stated again with each parameter changed, to see what that does to its Lagrangian.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.builders.derivations import Derivation, derive
from svmqp.builders.restating import Restated, Restater, is_same
from svmqp.certificate import DEFAULT_TOL
from svmqp.conventions import Convention, standard_C
from svmqp.derivation import Point
from svmqp.engine import Clock
from svmqp.errors import InputError, NoDualError
from svmqp.kernels import Kernel
from svmqp.kernels.gram import Gram
from svmqp.recovery.derived import ORIGINS, as_derived_solution, start_from
from svmqp.recovery.shared_prices import optimum
from svmqp.results import Solution
from svmqp.study.lagrangian import Lagrangian
from svmqp.study.slopes import SECOND_ORDER, slope

# Steps agree if their slopes differ by this share of a derivative's size.
LEAST_KINK = 1e-6


class Derived:
    """Each derivative is NaN where there is none."""

    def __init__(self, solution: Solution, Z: Any, weights: Any) -> None:
        derivation, point, self._restater = _origin(solution)
        self.svm, self._derivation = solution.svm, derivation
        self._lagrangian = Lagrangian(solution, derivation, point, Z, weights)
        #: A derivative's natural size, for a relative change in its parameter.
        self._scale = np.abs(weights).sum() * np.abs(point.x).max() / self.svm.unit(solution.level)

    def by_C(self) -> float:
        C = float(standard_C(given := self.svm.setting("C"), self.svm.sample_weight))

        def changed(value: float) -> Any:
            # A convention also scales a variant's own terms, so it is kept as it is.
            is_plain = isinstance(given, float)
            return self.svm.replace(C=value if is_plain else _Multiple(given, value / C))

        return self._by_noun(changed, C)

    def by_kernel(self, changed: Callable[[float], Kernel], at: float) -> float:
        return self._by_noun(lambda value: self.svm.replace(kernel=changed(value)), at)

    def by_sample_weight(self) -> Vector:
        """A variant's terms may use the weights in any way, and then each row is taken in turn."""
        svm, weights = self.svm, self.svm.sample_weight
        rows = np.flatnonzero(weights)

        def restated(values: Vector) -> Restated:
            return self._restater.of(svm.replace(sample_weight=values))

        def together(factors: Vector) -> Matrix | None:
            return self._of_multiples(restated(factors * weights), factors - 1, weights)

        by_row = partial(self._by_entry, restated, weights)
        if (slopes := together(_factors(len(weights)))) is None:
            labels: Any = 0 * weights if svm.classes is None else svm.y
            groups = np.unique(labels, return_inverse=True)[1]
            if (slopes := together(_with_totals_held(weights, groups))) is None:
                slopes = np.zeros((len(weights), self._lagrangian.n_steps))
                slopes[rows] = [by_row(row) for row in rows.tolist()]
            else:  # Each weight also counts through its class's total, as the others there do.
                for own in (rows[groups[rows] == group] for group in np.unique(groups[rows])):
                    slopes[own] += by_row(own[0]) - slopes[own[0]]
        return np.where(weights > 0, self._agreed(slopes, weights), math.nan)

    def by_params(self) -> Iterator[tuple[str, Any]]:
        """Each `cvxpy.Parameter` in the terms, and each number in a variant's `params`."""
        params = self.svm.params
        for parameter in self._derivation.problem.parameters():
            name = next((key for key in params if params[key] is parameter), parameter.name())
            yield name, self._by_parameter(parameter)
        for name, value in params.items():
            if isinstance(value, float):
                yield name, self._by_noun(partial(self._with_param, name), value)
            elif type(value) is int:
                with suppress(TypeError, ValueError, IndexError):  # It is a count or an index.
                    yield name, self._by_noun(partial(self._with_param, name), float(value))

    def _with_param(self, name: str, value: float) -> Any:
        return self.svm.replace(params={**self.svm.params, name: value})

    def _by_noun(self, changed: Callable[[float], Any], at: float) -> float:
        slopes = self._by_number(lambda value: self._restater.of(changed(value)), at)
        return float(self._agreed(slopes, at))

    def _by_parameter(self, parameter: Any) -> Any:
        values = np.ravel(self._derivation.constants[parameter.id].value).astype(np.float64)

        def restated(entries: Vector) -> Restated:
            return self._restater.with_parameter(parameter, entries.reshape(parameter.shape))

        slopes = None
        if len(values) > 1:  # Two moves tell whose each coefficient is, if it has just one entry's.
            moves, factors = np.where(values == 0, 1.0, values), _factors(len(values))
            first, second = (
                self._lagrangian.change(restated(values + k * moves)) for k in (1, factors)
            )
            if (slopes := self._lagrangian.attributed(first, second, factors)) is not None:
                slopes /= moves[:, None]
        if slopes is None:
            slopes = np.array([self._by_entry(restated, values, at) for at in range(len(values))])
        agreed = self._agreed(slopes, values).reshape(parameter.shape)
        return agreed if agreed.ndim else float(agreed)

    def _by_entry(self, restated: Callable[[Vector], Restated], values: Vector, at: int) -> Vector:
        is_own = np.arange(len(values)) == at
        return self._by_number(lambda value: restated(np.where(is_own, value, values)), values[at])

    def _by_number(self, restated: Callable[[float], Restated], at: float) -> Vector:
        """One restatement is enough if all that it changes is in proportion to the number."""
        restated, step = cache(restated), SECOND_ORDER.step * (abs(at) or 1.0)
        first, lagrangian = restated(at + step), self._lagrangian
        slopes = self._of_multiples(first, np.array([step / at]), np.array([at])) if at else None
        if slopes is not None:
            return np.asarray(slopes[0])
        parts = [lagrangian.slopes] + [lagrangian.kernel_slopes] * (not self._has_own_grams(first))

        def slopes_at(value: float) -> Any:
            return sum(part(restated(value)) for part in parts)

        return np.asarray(slope(slopes_at, at, rule=SECOND_ORDER))

    def _of_multiples(self, other: Restated, shares: Vector, values: Vector) -> Matrix | None:
        """Each value has grown by its own share in `other`. Their slopes, if that shows every
        coefficient that changes to be a multiple of one of them."""
        if not self._has_own_grams(other):
            return None
        lagrangian = self._lagrangian
        slopes = lagrangian.attributed(lagrangian.coefficients, lagrangian.change(other), shares)
        return None if slopes is None else slopes / np.where(values == 0, 1.0, values)[:, None]

    def _agreed(self, slopes: Matrix, at: Any) -> Any:
        """The derivatives by parameters whose values are `at`, where every step gives the same."""
        mean, scale = slopes.mean(axis=-1), self._scale / np.where(at == 0, 1.0, np.abs(at))
        is_smooth = np.ptp(slopes, axis=-1) <= LEAST_KINK * (2 * np.abs(mean) + scale)
        return np.where(is_smooth, mean + 0.0, math.nan)

    def _has_own_grams(self, other: Restated) -> bool:
        return all(map(_is_same_gram, self._restater.own.grams, other.grams))


def _origin(solution: Solution) -> tuple[Derivation, Point, Restater]:
    """The solve's own derivation, if that is at hand and the problem is as it was."""
    svm = solution.svm
    if solution.solver == "ENGINE" and solution in ORIGINS:
        derivation, point = ORIGINS[solution]
        now = (restater := Restater(derivation)).of(svm)
        constants, parameters = derivation.constants, derivation.problem.parameters()
        is_current = all(is_same(each, constants[each.id]) for each in parameters)
        if is_current and now.qp is derivation.qp:
            return derivation, point, restater
    try:
        derivation = derive(svm)
    except NoDualError as error:
        raise InputError(error.cause, "Gradients come from that QP.") from None
    coefs = svm.coefficients(np.nan_to_num(solution.alpha)) * svm.unit(solution.level)
    start = start_from(derivation, solution.answer.multipliers, coefs)
    point, certificate, _ = optimum(derivation.dual, start, DEFAULT_TOL, Clock())
    found = as_derived_solution(svm, derivation, point, certificate, "ENGINE", "dual")
    if not math.isclose(found.objective, solution.objective, rel_tol=1e-6, abs_tol=1e-12):
        raise InputError(
            "This solution is not the problem's optimum now: a parameter may have changed.",
            "Solve it again.",
        )
    return derivation, point, Restater(derivation)


def _is_same_gram(one: Gram, other: Gram) -> bool:
    if one.features is not None:
        return is_same(one.features, other.features)
    return one.kernel == other.kernel and is_same(one.X, other.X)


def _factors(count: int) -> Vector:
    return np.random.default_rng(0).uniform(1.5, 2.5, count)


def _with_totals_held(weights: Vector, groups: Indices) -> Vector:
    """Factors that leave each group's total weight as it is."""
    factors = _factors(len(weights))
    totals, changed = (np.bincount(groups, each)[groups] for each in (weights, factors * weights))
    return np.asarray(factors * totals / np.where(changed > 0, changed, 1.0))


class _Multiple(Convention):
    """Another convention, with its weight on the loss multiplied."""

    formula = ""

    def __init__(self, convention: Convention, factor: float) -> None:
        self._convention, self._factor = convention, factor

    def coefficients(self, n: float) -> tuple[float, float]:
        on_norm, on_loss = self._convention.coefficients(n)
        return on_norm, on_loss * self._factor
