"""Gradients where the dual is derived from the primal, as a variant's is.

Add εL to the objective, where L = Σ weightsⱼ f(zⱼ). The optimal value's derivative by ε is L, and
by a parameter it is the Lagrangian's (Danskin, 1966). So L's derivative by the parameter is the
Lagrangian's by both. A QP's optimum is linear in ε while no constraint changes its role, so a
small tilt each way gives that exactly, and the two ways differ where there is a kink. Where the
optimum is not unique, any tilt makes it jump, and tilts of two sizes must agree as well.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.builders.derivations import Derivation
from svmqp.builders.primals import primal_for_derivation
from svmqp.certificate import DEFAULT_TOL
from svmqp.certificate.scores import score_rows
from svmqp.conventions import Convention, standard_C
from svmqp.derivation import DerivedDual, Program
from svmqp.engine import Clock
from svmqp.errors import InputError, NoDualError
from svmqp.kernels import Kernel
from svmqp.phrases import Phrase
from svmqp.recovery.derived import as_derived_solution, start_from
from svmqp.recovery.shared_prices import optimum
from svmqp.results import Solution
from svmqp.study.slopes import FOURTH_ORDER, SECOND_ORDER, Rule, slope
from svmqp.svms import NuMargin, Variant

# The tilts that are tried, as shares of the largest multiplier, until neither way meets an event.
TILTS = (1e-3, 1e-5, 1e-6)
# The two ways agree if they differ by this share of their size, or by the rounding of an optimum.
LEAST_KINK, ROUNDING = 1e-6, 1e-13
# The slopes by the weights, found all at once, must give that along one direction to this share.
AGREEMENT = 1e-8


class _Step(NamedTuple):
    """How far a tilt moves the optimum, for each unit of that tilt."""

    x: Vector
    multipliers: Vector
    #: For each of a function's values, its point's coefficient in w.
    prices: Vector


class Tilting:
    """Each derivative is NaN where there is none."""

    def __init__(self, solution: Solution, Z: Any, weights: Any) -> None:
        self.svm, self._Z, self._weights = solution.svm, Z, weights
        if self.svm.kernel.is_pairwise and self.svm.gram.features is None:
            raise InputError(
                "Where the dual is derived, gradients need the kernel between the points of Z, "
                "which a precomputed one does not give.",
                Phrase("Give the kernel as a function, with {Custom}."),
            )
        self._unit = self.svm.unit(solution.level)
        self._value = float(np.sum(weights * solution.decision_function(Z)))
        self._problem = primal_for_derivation(level := self._tilted(self.svm, 0.0))
        # They may have other values by the time that `by_sample_weight` is called.
        self._parameters = {each.id: copy(each.value) for each in self._problem.parameters()}
        try:
            self._derivation = derivation = Derivation(self._problem)
        except NoDualError as error:
            raise InputError(error.cause, "Gradients come from that QP.") from None
        coefs = self.svm.coefficients(np.nan_to_num(solution.alpha)) * self._unit
        start = start_from(derivation, solution.answer.multipliers, coefs)
        self._at, certificate, _ = optimum(derivation.dual, start, DEFAULT_TOL, Clock())
        found = as_derived_solution(level, derivation, self._at, certificate, "ENGINE", "dual")
        if not math.isclose(found.objective, solution.objective, rel_tol=1e-6, abs_tol=1e-12):
            raise InputError(
                "This solution is not the problem's optimum now: a parameter may have changed.",
                "Solve it again.",
            )
        self._prices = derivation.prices(self._at.x, self._at.multipliers)
        self._share, self._steps = self._tilted_steps()

    def by_C(self) -> float:
        C = float(standard_C(self.svm.setting("C"), self.svm.sample_weight))
        return self._by_noun(lambda value: self.svm.replace(C=self._like_C(value / C)), C)

    def by_kernel(self, changed: Callable[[float], Kernel], at: float) -> float:
        return self._by_noun(
            lambda value: self.svm.replace(kernel=changed(value)), at, FOURTH_ORDER
        )

    def by_sample_weight(self) -> Vector:
        """A variant's terms may use the weights in any way, and then each row is taken in turn."""
        weights, random = self.svm.sample_weight, np.random.default_rng(0)
        labels: Any = 0 * weights if self.svm.classes is None else self.svm.y
        groups, rows = np.unique(labels, return_inverse=True)[1], np.flatnonzero(weights)
        slopes = self._by_own_costs(groups, random)
        for group in np.unique(groups[rows]):  # What a weight does through its class's total.
            own = rows[groups[rows] == group]
            slopes[own] += self._by_row(own[0]) - slopes[own[0]]
        direction = weights * random.uniform(-1, 1, len(weights))
        missed = np.abs(direction @ slopes - self._along(direction))
        if not (missed <= AGREEMENT * (np.abs(direction) @ np.abs(slopes) + self._scale)).all():
            slopes[rows] = [self._by_row(row) for row in rows.tolist()]
        pairs = zip(slopes, weights, strict=True)
        return np.array([self._agreed(own, at) if at else math.nan for own, at in pairs])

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
        values = values.copy()
        values.flat[at] = value
        return self._changes(Derivation(self._problem, {key: values}).program)

    def _by_own_costs(self, groups: Indices, random: np.random.Generator) -> Matrix:
        """Each weight's slopes through those of the program's costs that are multiples of it.

        Every weight changes by a factor of its own, with each class's total held. So the factor
        by which a cost changes says whose it is.
        """
        weights, own = self.svm.sample_weight, self._derivation.program
        factors = random.uniform(1, 2, len(weights))
        totals, changed = (
            np.bincount(groups, each)[groups] for each in (weights, factors * weights)
        )
        factors *= totals / np.where(changed > 0, changed, 1.0)
        other = self._program(self.svm.replace(sample_weight=factors * weights))
        slopes, order = np.zeros((len(weights), len(self._steps))), np.argsort(factors)
        if other.size != own.size:
            return slopes
        between = (factors[order[1:]] + factors[order[:-1]]) / 2
        steps = np.column_stack([step.x for step in self._steps])
        for old, new, x in ((own.costs, other.costs, 1), (own.squares, other.squares, self._at.x)):
            used = np.flatnonzero((old != 0) & ~np.isclose(new, old, rtol=1e-12, atol=0))
            rows = order[np.searchsorted(between, new[used] / old[used])]
            np.add.at(slopes, rows, (old * x)[used, None] * steps[used])
        return slopes / np.where(weights > 0, weights, math.inf)[:, None]

    def _by_row(self, row: int) -> Vector:
        weights = self.svm.sample_weight
        return np.asarray(self._along(weights * (np.arange(len(weights)) == row)) / weights[row])

    def _along(self, direction: Vector) -> Any:
        """The slopes as the weights move in this direction."""

        def changes(value: float) -> Vector:
            weights = self.svm.sample_weight + (value - 1) * direction
            return self._noun_changes(self.svm.replace(sample_weight=weights))

        return slope(changes, 1.0, rule=SECOND_ORDER)

    def _by_noun(
        self, changed: Callable[[float], Any], at: float, rule: Rule = SECOND_ORDER
    ) -> float:
        return self._by(lambda value: self._noun_changes(changed(value)), at, rule)

    def _by(
        self, changes: Callable[[float], Vector], at: float, rule: Rule = SECOND_ORDER
    ) -> float:
        return self._agreed(slope(changes, at, rule=rule), at)

    @property
    def _scale(self) -> float:
        """A derivative's natural size, for a relative change in its parameter."""
        return float(np.abs(self._weights).sum() * np.abs(self._at.x).max())

    def _agreed(self, slopes: Vector, at: float) -> float:
        """The derivative by a parameter whose value is `at`, if every tilt gives the same."""
        mean, scale = float(slopes.mean()), self._scale / (abs(at) or 1.0)
        allowed = LEAST_KINK * (2 * abs(mean) + scale) + ROUNDING / self._share * scale
        return mean if np.ptp(slopes) <= allowed else math.nan

    def _noun_changes(self, svm: Any) -> Vector:
        # Beside w and b, f may have a term of its own in the kernel, as a sphere's does.
        own = svm.f_from(0 * self._weights, svm.preparation.points(self._Z, svm.kernel))
        return self._changes(self._program(svm)) + float(np.sum(self._weights * own))

    def _changes(self, program: Program) -> Vector:
        """The slope of a program's Lagrangian along each tilt's step."""
        own, x, prices = self._derivation.program, self._at.x, self._prices
        if program.M.shape != own.M.shape:
            return np.full(len(self._steps), math.nan)
        by_x = program.squares * x + program.costs - self._at.multipliers @ program.M
        by_multipliers = program.M @ x + program.h
        changes = [by_x @ step.x - by_multipliers @ step.multipliers for step in self._steps]
        for gram, values, weights in program.functions:
            if program.M[:, weights].nnz or program.costs[weights].any():
                f = score_rows(gram, x[weights], None).high
                for at, step in enumerate(self._steps):
                    changes[at] -= prices[values] @ score_rows(gram, step.x[weights], None).high
                    changes[at] -= step.prices[values] @ f
            else:
                f = score_rows(gram, None, prices[values]).high / own.squares[weights[0]]
                changes = [
                    old - step.prices[values] @ f
                    for old, step in zip(changes, self._steps, strict=True)
                ]
        return np.array(changes)

    def _tilted_steps(self) -> tuple[float, list[_Step]]:
        """The least share that was needed; and its steps, with the last share's if they jump."""
        own, steps = self._derivation.program, list[_Step]()
        size = (np.abs(self._at.multipliers).max(initial=0.0) or 1.0) * self._unit
        size /= np.abs(self._weights).sum() or 1.0
        costs = self._program(self.svm, size).costs - own.costs
        for share in TILTS:
            pair = [self._step(side * share * costs, side * share * size) for side in (1, -1)]
            if all(self._is_linear(step, costs / size, share) for step in pair):
                return share, pair
            steps = steps[-2:] + pair
        return share, steps

    def _step(self, costs: Vector, tilt: float) -> _Step:
        derivation, at = self._derivation, self._at
        program = replace(derivation.program, costs=derivation.program.costs + costs)
        dual = DerivedDual(program)
        new = optimum(dual, dual.start(at.multipliers), DEFAULT_TOL, Clock()).point
        x, prices = new.x - at.x, derivation.prices(new.x, new.multipliers) - self._prices
        prices -= costs[: len(prices)]
        for gram, values, weights in program.functions:
            if gram.features is None:  # This entry is ‖w‖, which is not linear in the tilt.
                slope_of_norm = program.squares[weights[0]] * at.x[weights[0]]
                x[weights[0]] = prices[values] @ at.x[values] / (slope_of_norm or 1.0)
        return _Step(x / tilt, (new.multipliers - at.multipliers) / tilt, prices / tilt)

    def _is_linear(self, step: _Step, costs: Vector, share: float) -> bool:
        """While no constraint changes its role, either its multiplier or its room stays at 0."""
        crossed = abs(step.multipliers @ (self._derivation.program.M @ step.x))
        terms = np.abs(step.multipliers) @ (abs(self._derivation.program.M) @ np.abs(step.x))
        return bool(crossed <= LEAST_KINK * abs(costs @ step.x) + ROUNDING / share * terms)

    def _program(self, svm: Any, tilt: float = 0.0) -> Program:
        return Derivation(primal_for_derivation(self._tilted(svm, tilt)), self._parameters).program

    def _tilted(self, svm: Any, tilt: float) -> Variant:
        return Variant(svm, partial(self._with_cost, tilt * svm.objective_scale))

    def _with_cost(self, tilt: float, p: Any) -> Any:
        total = self._weights.ravel("F") @ p.f(self._Z).flatten(order="F")
        if isinstance(self.svm.base, NuMargin):  # Its f is divided by ρ.
            total = (total - self._value * p.rho) / self._unit
        return p.extend(cost=tilt * total)


class _Multiple(Convention):
    """Another convention, with its weight on the loss multiplied."""

    formula = ""

    def __init__(self, convention: Convention, factor: float) -> None:
        self._convention, self._factor = convention, factor

    def coefficients(self, n: float) -> tuple[float, float]:
        on_norm, on_loss = self._convention.coefficients(n)
        return on_norm, on_loss * self._factor
