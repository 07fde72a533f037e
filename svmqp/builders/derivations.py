"""A primal's terms, whoever wrote them, as a `Program`; and a point of that in their own words."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.arrays import Interval, Vector
from svmqp.builders.coefficients import CompiledQP, compiled_qp
from svmqp.builders.expressions import (
    is_equality,
    moved,
    node_ids,
    priced_side,
    value_at,
    with_norms_plain,
    with_sums_named,
)
from svmqp.builders.primal_form import stated_primal
from svmqp.builders.primals import primal_for_derivation
from svmqp.builders.problem import SVMProblem, by_name
from svmqp.builders.spaces import Chart
from svmqp.builders.user_terms import brief
from svmqp.derivation import DerivedDual, Evaluation, Function, Point, Program
from svmqp.errors import NoDualError
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.svms import Noun

#: A variable's attributes that say no more than some linear constraints would.
BOUNDS = frozenset({"nonneg", "nonpos", "pos", "neg", "bounds"})
NOWHERE = slice(0, 0)


def derive(svm: Noun) -> "Derivation":
    """Raises `NoDualError`, which names the term at fault, if the primal is no QP."""
    return Derivation(primal_for_derivation(svm))


class Derivation:
    """`parameters` gives values by id to stand for the present ones."""

    def __init__(self, problem: SVMProblem, parameters: Mapping[int, Any] | None = None) -> None:
        self.primal = primal = stated_primal(problem)
        self.problem = problem
        self._charts = [
            space.as_variables(
                uses, (primal.parts["w"] if space is primal.space else space.w).shape
            )
            for space, uses in primal.spaces_in(problem.objective)
        ]
        if primal.reaches_weightless and len((own := self._charts[0]).uses) == 1:
            self._charts[0] = own._replace(gram=Gram(own.gram.kernel, own.gram.X))
        nodes = {old: new for chart in self._charts for old, new in chart.moves().items()}
        #: The user's variables, as the program has them. A function's values are not among them.
        self._variables, bounds = _without_attributes(problem.variables(), nodes)
        self._variables += [chart.w for chart in self._charts if chart.gram.features is not None]
        #: The constant that stands for each parameter, by its id.
        self.constants = {}
        for each in problem.parameters():
            nodes[id(each)] = self.constants[each.id] = _constant(each, parameters or {})
        self.objective = moved(problem.objective.expr, nodes)
        self.objective = self.objective if primal.scale == 1 else self.objective / primal.scale
        self.constraints = {name: moved(own, nodes) for name, own in primal.constraints.items()}
        self.constraints |= bounds
        self._parts = {name: moved(part, nodes) for name, part in primal.parts.items()}
        self.qp = qp = self._compiled()
        functions = [function for chart in self._charts for function in self._functions(chart)]
        #: Every function; and the model's, or one for each of its outputs.
        self.functions, self.outputs = functions, functions[: primal.svm.outputs or 1]
        own = cp.hstack([self._parts["b"], *(each.b for each in primal.functions)]).variables()
        is_intercept = np.zeros(len(qp.q), bool)
        for b in own:
            is_intercept[qp.columns.get(b.id, NOWHERE)] = True
        rows = qp.M, qp.h, qp.is_equality
        self.program = Program.of(qp.P, qp.q, qp.constant, rows, functions, is_intercept)

    @cached_property
    def dual(self) -> DerivedDual:
        return DerivedDual(self.program)

    def evaluation(self, x: Vector, multipliers: Vector) -> Evaluation:
        qp, values, worst, cost = self.qp, self._values(x), {}, 0.0
        for name, constraint in self.constraints.items():
            if (rows := self._rows_of(constraint)).start == rows.stop:
                continue
            excess = np.ravel(dense(value_at(priced_side(constraint), values)), "F")
            excess = np.abs(excess) if is_equality(constraint) else np.maximum(excess, 0.0)
            missed, prices = np.flatnonzero(excess), np.abs(multipliers[rows])
            worst[name] = 0.0
            if len(missed):
                excess, at = excess[missed], rows.start + missed
                sizes = abs(qp.M[at]) @ np.abs(x[: len(qp.q)]) + np.abs(qp.h[at])
                worst[name] = float(np.max(excess / np.maximum(sizes, 1.0)))
                # Hölder's inequality, both ways round, as the optimum's may be on other rows.
                cost += float(min(excess.sum() * prices.max(), excess.max() * prices.sum()))
        return Evaluation(float(np.sum(value_at(self.objective, values))), worst, cost)

    def variables(self, x: Vector) -> dict[str, Any]:
        values = self._values(x)
        used = [variable for variable in self._variables if variable.id in values]
        return by_name(used, lambda variable: values[variable.id])

    def part(self, name: str | None, x: Vector) -> Any:
        """The value of b or of the level. One that is in no term is 0."""
        if name is None:
            return None
        part = self._parts[name]
        value = part.value if part.is_constant() else self._values(x).get(part.id)
        value = np.zeros(part.shape) if value is None else np.array(value)
        return value if part.ndim else float(value)

    def room(self, point: Point) -> Interval:
        """How far a single b can fall and rise."""
        b = self._parts["b"]
        if b.ndim or not b.variables() or b.id not in self.qp.columns:
            return 0.0, 0.0
        return point.room.get(self.qp.columns[b.id].start, (0.0, 0.0))

    def named(self, multipliers: Vector, with_bounds: bool = False) -> dict[str, Any]:
        """Each constraint's multiplier, with CVXPY's sign."""
        named = {}
        for name in self.constraints if with_bounds else self.primal.constraints:
            constraint = self.constraints[name]
            own = multipliers[self._rows_of(constraint)].reshape(constraint.shape, order="F")
            own = 0.0 - own if is_equality(constraint) else own + 0.0
            named[name] = own if own.ndim else float(own)
        return named

    def unnamed(self, named: Mapping[str, Any], inequalities: Vector) -> Vector:
        """The inverse of `named`, with a backend's for CVXPY's own inequalities if they fit."""
        multipliers, rows = np.zeros(len(self.program.h)), np.flatnonzero(~self.qp.is_equality)
        if len(inequalities) == len(rows):
            multipliers[rows] = inequalities
        for name, value in named.items():
            constraint = self.constraints[name]
            sign = -1.0 if is_equality(constraint) else 1.0
            multipliers[self._rows_of(constraint)] = sign * np.ravel(value, "F")
        return multipliers

    def prices(self, x: Vector, multipliers: Vector) -> Vector:
        """Minus the Lagrangian's slope in each unknown, which for a value is its point's price."""
        qp = self.qp
        prices: Vector = multipliers[: len(qp.h)] @ qp.M - qp.q - qp.P @ x[: len(qp.q)]
        return prices

    def _values(self, x: Vector) -> dict[int, Any]:
        return {
            variable.id: x[self.qp.columns[variable.id]].reshape(variable.shape, order="F")
            for variable in self._unknowns
        }

    def _rows_of(self, constraint: Any) -> slice:
        return self.qp.rows.get(constraint.id, NOWHERE)

    def _compiled(self) -> CompiledQP:
        terms = [self.objective, *self.constraints.values()]
        definitions, nodes = dict[int, Any](), dict[int, Any]()
        with_sums_named(terms, definitions, nodes)
        for chart in self._charts:
            if chart.gram.features is None:
                with_norms_plain(self.objective, chart.w, nodes)
        objective, *constraints = moved(terms, nodes)
        constraints += definitions.values()
        # The values and w are unknowns of the program even where no term has them.
        written = node_ids([objective, *constraints])
        for variable in (v for chart in self._charts for v in (chart.w, *chart.nodes)):
            objective = objective if id(variable) in written else objective + 0 * cp.sum(variable)
        problem = cp.Problem(cp.Minimize(objective), constraints)
        self._unknowns = problem.variables()
        try:
            return compiled_qp(problem)
        except cp.SolverError:
            for name, constraint in self.constraints.items():
                if (side := priced_side(constraint)) is None or not side.is_pwl():
                    raise _no_dual(f"The constraint {name!r} is not piecewise linear") from None
            term = brief(_first_beyond_quadratic(self.objective))
            raise _no_dual(f"The cost {term} is not piecewise linear or quadratic") from None

    def _functions(self, chart: Chart) -> list[Function]:
        count = chart.w.size // chart.w.shape[0]
        weights, *values = (
            np.r_[self.qp.columns[v.id]].reshape(count, -1) for v in (chart.w, *chart.nodes)
        )
        if chart.gram.features is None:
            squares = self.qp.P.diagonal()[weights]
            is_constrained = self.qp.M[:, weights.ravel()].count_nonzero()
            if is_constrained or not squares.all():
                raise _no_dual(f"{chart.space.name} is not charged for by its squared norm alone")
        outputs = zip(np.hstack(values), weights, strict=True)
        return [Function(chart.gram, *each) for each in outputs]


def _without_attributes(
    variables: list[Any], nodes: dict[int, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Plain copies of the variables that `nodes` lacks, which it gains; and their bounds."""
    copies, bounds = [], {}
    for variable in sorted(variables, key=lambda variable: variable.id):
        if id(variable) in nodes:
            continue
        given = {name for name, value in variable.attributes.items() if value not in (None, False)}
        if given - BOUNDS:
            raise _no_dual(f"The variable {variable.name()} is {min(given - BOUNDS)}")
        copies.append(cp.Variable(variable.shape, name=variable.name()) if given else variable)
        nodes[id(variable)] = copies[-1]
        for number, bound in enumerate(variable.domain, 1):
            bounds[f"bound {number} of {variable.name()}, {len(copies)}"] = bound.copy(
                [moved(side, dict(nodes)) for side in bound.args]
            )
    return copies, bounds


def _constant(parameter: Any, values: Mapping[int, Any]) -> Any:
    if (value := values.get(parameter.id, parameter.value)) is None:
        raise _no_dual(f"The parameter {parameter.name()} has no value")
    return cp.Constant(value)


def _first_beyond_quadratic(cost: Any) -> Any:
    inner = next((part for part in cost.args if not part.is_qpwa()), None)
    return cost if inner is None else _first_beyond_quadratic(inner)


def _no_dual(reason: str) -> NoDualError:
    return NoDualError(f"{reason}, so this problem has no dual QP.", Phrase('Use {form="primal"}.'))
