"""A CVXPY problem that knows which SVM it states."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import Any, Self

import cvxpy as cp
import numpy as np

from svmqp.builders.cvxpy_internals import cone_program, conic_answer, first_inversion, violation
from svmqp.builders.expressions import value_at
from svmqp.builders.formulation import Formulation, Outcome
from svmqp.builders.transcript import Listing
from svmqp.builders.user_terms import as_constraint, as_cost
from svmqp.errors import InputError
from svmqp.phrases import Phrase


class SVMProblem(cp.Problem):  # type: ignore[misc]
    """A `cvxpy.Problem` whose variables and constraints are attributes.

    A primal has `w`, `b`, `scores` (f at the rows), `norm_squared`, `f(Z)`, `function(kernel)`
    and, as its SVM needs them, `C`, `zeta`, `rho` and `epsilon`. A dual has `alpha`. Both have the
    data: `X`, `y` (±1 for two classes), `sample_weight`, and `weights` (with class weights).
    `named_constraints` lists the constraints, such as `margin` or `balance`.
    """

    formulation: Formulation | None = None
    #: What the last solve of this very problem found.
    outcome: Outcome | None = None
    #: The time that building took, and that of the last solve.
    build_seconds = solve_seconds = 0.0
    #: Whether to leave out CVXPY's warnings about a status, which a certificate will judge.
    is_quiet = False
    #: The backend's own result, where a quiet solve ended in an error.
    failed_result: Any = None
    _solver = "the backend"
    _compiled: Any = None

    @classmethod
    def stating(cls, objective: Any, formulation: Formulation, started: float) -> Self:
        objective, formulation = formulation.for_cvxpy(objective)
        problem = cls(objective, list(formulation.constraints.values()))
        problem.formulation, problem.build_seconds = formulation, time.monotonic() - started
        return problem

    @property
    def named_constraints(self) -> dict[str, Any]:
        return dict(stated(self).constraints)

    def __getattr__(self, name: str) -> Any:
        if name in (named := self._named()):
            return named[name]
        raise AttributeError(f"This problem has no {name!r}. Its parts are: {', '.join(named)}.")

    def __str__(self) -> str:
        return str(Listing(self))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._named()]

    def extend(
        self, constraints: Any = (), cost: Any = None, replace: Mapping[str, Any] | None = None
    ) -> Self:
        """A new problem with more terms. This one is unchanged.

        `constraints` is a list, or a dict that names them for `Solution.multipliers`. `cost` is
        added to a primal's objective and subtracted from a dual's. `replace` maps the names of
        constraints to new ones, or to None to drop them.
        """
        started, old = time.monotonic() - self.build_seconds, stated(self)
        named = _joined(_replaced(old.constraints, replace or {}), constraints)
        objective, costs = self.objective, () if cost is None else (as_cost(cost, "The cost"),)
        if costs:
            sign = 1 if isinstance(objective, cp.Minimize) else -1
            objective = type(objective)(objective.expr + sign * costs[0])
        is_changed = costs or replace or len(named) > len(old.constraints)
        return self.stating(objective, old.extended(named, costs) if is_changed else old, started)

    def copy(self, args: Any = None, id_objects: Any = None) -> Any:
        other = super().copy(args, id_objects)
        if args is None:
            other.formulation, other.build_seconds = self.formulation, self.build_seconds
        return other

    def solve(self, *args: Any, **kwargs: Any) -> Any:
        """`cvxpy.Problem.solve`. Afterwards, `svmqp.recover` reads the answer."""
        started, self.outcome = time.monotonic(), None
        try:
            return super().solve(*args, **kwargs)
        finally:
            self.solve_seconds = time.monotonic() - started

    def get_problem_data(self, *args: Any, **kwargs: Any) -> Any:
        compiled = super().get_problem_data(*args, **kwargs)
        if self.formulation is not None and self.formulation.is_custom:
            self._compiled = cone_program(compiled[0])
        return compiled

    def unpack_results(self, solution: Any, chain: Any, inverse_data: Any) -> None:
        self._solver = chain.solver.name()
        answer, rest, rest_data = first_inversion(solution, chain, inverse_data)
        if not self.is_quiet:
            super().unpack_results(answer, rest, rest_data)
        elif answer.status in cp.settings.ERROR:
            self.failed_result = solution
            raise cp.SolverError(f"It ended as {answer.status}.")
        else:  # A filter on warnings would be shared with every other thread.
            self.unpack(rest.invert(answer, rest_data))
        if self.outcome is not None and self.outcome.has_answer and self._compiled is not None:
            conic = conic_answer(self, self._compiled, chain.solver, answer)
            self.outcome = dataclasses.replace(self.outcome, conic=conic)

    def unpack(self, solution: Any) -> None:
        """Variables are shared with related problems, so their values are copied out at once."""
        super().unpack(solution)
        if (formulation := self.formulation) is None:
            return
        C = None if formulation.C is None else np.asarray(formulation.C.value).item()
        parameters = {each.id: copy(each.value) for each in self.parameters()}
        self.outcome = Outcome(self.status, self._solver, self.value, C=C, parameters=parameters)
        if self.status in cp.settings.SOLUTION_PRESENT:
            own = {variable.id for variable in self.variables()}
            multipliers = {
                name: _copied(constraint.dual_value)
                for name, constraint in formulation.constraints.items()
                if constraint.id in (solution.dual_vars or {})
            }
            is_priced = len(multipliers) == len(formulation.constraints)
            self.outcome = dataclasses.replace(
                self.outcome,
                parts={
                    name: _copied(part.value)
                    for name, part in formulation.parts.items()
                    if all(variable.id in own for variable in part.variables())
                },
                variables=by_name(self.variables(), lambda variable: variable.value),
                multipliers=multipliers,
                prices=formulation.prices(self.objective.expr, multipliers) if is_priced else None,
            )

    def _named(self) -> dict[str, Any]:
        if (formulation := self.formulation) is None:
            return {}
        return {**formulation.constraints, **formulation.parts, **formulation.extras}


def stated(problem: Any) -> Formulation:
    """The formulation of a problem that came from a builder."""
    if not isinstance(problem, SVMProblem) or problem.formulation is None:
        raise InputError(
            f"This {type(problem).__name__} did not come from a builder, so it states no SVM.",
            Phrase("Start from {primal}(svm) or {dual}(svm), and add terms with its extend()."),
        )
    return problem.formulation


def violations(problem: SVMProblem, divisor: float) -> dict[str, float]:
    """Each constraint's, with the last solve's variables divided by a number."""
    assert problem.outcome is not None
    ids = sorted(variable.id for variable in problem.variables())
    found = zip(ids, problem.outcome.variables.values(), strict=True)
    values = {at: value / divisor for at, value in found} | dict(problem.outcome.parameters)
    return {
        name: violation(own.copy([cp.Constant(value_at(side, values)) for side in own.args]))
        for name, own in problem.named_constraints.items()
    }


def _replaced(old: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(changes, Mapping):
        raise InputError(Phrase('{replace} must be a dict, such as {{"margin": constraint}}.'))
    named = dict(old)
    for name, constraint in changes.items():
        if name not in old:
            raise InputError(
                Phrase(
                    "{replace} names {name!r}, but the constraints are {names}.",
                    name=name,
                    names=list(old),
                )
            )
        if constraint is None:
            del named[name]
        else:
            named[name] = as_constraint(constraint, name)
    return named


def _joined(named: dict[str, Any], added: Any) -> dict[str, Any]:
    """Constraints that come with no name are extra0, extra1, …"""
    if not isinstance(added, Mapping):
        is_many = isinstance(added, Iterable) and not isinstance(added, cp.Expression)
        first = sum(str(name).startswith("extra") for name in named)
        added = {
            _unused(f"extra{index}", named): constraint
            for index, constraint in enumerate(added if is_many else [added], first)
        }
    for name, constraint in added.items():
        if not isinstance(name, str):
            raise InputError(f"A constraint's name must be text, not {name!r}.", "Use str(name).")
        if name in named:
            raise InputError(
                f"There is already a constraint {name!r}.",
                "Rename it.",
                Phrase("Or use {replace}."),
            )
        named[name] = as_constraint(constraint, name)
    return named


def by_name(variables: list[Any], value_of: Callable[[Any], Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable in sorted(variables, key=lambda variable: variable.id):
        values[_unused(variable.name(), values)] = _copied(value_of(variable))
    return values


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    while name in taken:
        name += "_"
    return name


def _copied(value: Any) -> Any:
    if isinstance(value, list):
        return [_copied(item) for item in value]
    return float(value) if np.ndim(value) == 0 else value.copy()
