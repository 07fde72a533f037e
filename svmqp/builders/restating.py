"""The matrices of a problem that differs from a derived one in its numbers alone.

CVXPY's canonical form holds the very constants that the terms were written with. So the new ones
take their places, and nothing is made canonical again unless CVXPY has worked one into another.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.builders.coefficients import CompiledQP, coefficients_of
from svmqp.builders.derivations import Derivation
from svmqp.builders.expressions import moved, node_ids
from svmqp.builders.primal_form import stated_primal
from svmqp.builders.primals import primal_for_derivation
from svmqp.kernels.gram import Gram
from svmqp.svms import Noun


class Restated(NamedTuple):
    svm: Noun
    qp: CompiledQP
    #: For each of the derivation's functions.
    grams: list[Gram]


class Restater:
    """Every parameter keeps the value that it had in the derivation."""

    def __init__(self, derivation: Derivation) -> None:
        self._derivation, canonical = derivation, derivation.qp.canonical
        self._values = {key: constant.value for key, constant in derivation.constants.items()}
        grams = [function.gram for function in derivation.functions]
        self.own = Restated(derivation.primal.svm, derivation.qp, grams)
        self._terms = [canonical.objective, *canonical.constraints]
        written = list(self._constants([derivation.objective, *derivation.constraints.values()]))
        self._movable = {key for key, is_kept in written if is_kept}
        if self._movable <= node_ids(self._terms):
            self._movable -= {key for key, is_kept in written if not is_kept}
        else:  # Two terms were alike, and CVXPY has made them one.
            self._movable = set()

    def of(self, svm: Noun) -> Restated:
        problem, old, nodes = primal_for_derivation(svm), self._derivation, dict[int, Any]()
        primal = stated_primal(problem)
        before, after = ([each.objective, *each.constraints] for each in (old.problem, problem))
        is_alike = _pair(before, after, nodes) and primal.scale == old.primal.scale
        if is_alike and self._can_move(nodes):
            first, *others = (
                space.as_variables(uses, space.w.shape).gram
                for space, uses in primal.spaces_in(problem.objective)
            )
            return Restated(svm, self._moved(nodes), [first] * len(old.outputs) + others)
        new = Derivation(problem, self._values)
        return Restated(svm, new.qp, [function.gram for function in new.functions])

    def with_parameter(self, parameter: Any, value: Any) -> Restated:
        nodes = {id(self._derivation.constants[parameter.id]): cp.Constant(value)}
        if self._can_move(nodes):
            return self.own._replace(qp=self._moved(nodes))
        # An atom may hold it beside its arguments, as `huber` does, and then reads its own value.
        before = parameter.value
        try:
            parameter.save_value(value)
            new = Derivation(self._derivation.problem, self._values | {parameter.id: value})
        finally:
            parameter.save_value(before)
        return self.own._replace(qp=new.qp)

    def _can_move(self, nodes: dict[int, Any]) -> bool:
        return nodes.keys() <= self._movable

    def _moved(self, nodes: dict[int, Any]) -> CompiledQP:
        if not nodes:
            return self.own.qp
        objective, *constraints = moved(self._terms, nodes)
        return coefficients_of(cp.Problem(objective, constraints))

    def _constants(self, terms: list[Any], is_kept: bool = True) -> Iterator[tuple[int, bool]]:
        """The id of each use of a constant, and whether the canonical form should have it."""
        for term in terms:
            if isinstance(term, cp.Constant):
                yield id(term), is_kept
            elif isinstance(term, list):
                yield from self._constants(term, False)
            elif term.args:
                held = (self._derivation.constants[each.id] for each in _held_parameters(term))
                yield from ((id(constant), False) for constant in held)
                is_plain = is_kept and not self._is_norm(term)
                yield from self._constants(term.args[:1], is_plain)
                is_plain &= not isinstance(term, cp.quad_over_lin | cp.dotsort)
                yield from self._constants(term.args[1:], is_plain)

    def _is_norm(self, term: Any) -> bool:
        """Whether it depends on one kernel's w alone, so that the derivation has rewritten it."""
        if len(variables := term.variables()) != 1:
            return False
        own, functions = self.own.qp.columns.get(variables[0].id), self._derivation.functions
        return any(own and own.start == f.weights[0] and f.gram.features is None for f in functions)


def is_same(one: Any, other: Any) -> bool:
    """For arrays, dense or sparse, constant expressions, and sequences of them."""
    if one is other:
        return True
    if isinstance(one, cp.Expression) and isinstance(other, cp.Expression):
        return is_same(one.value, other.value)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    if sparse.issparse(one) and sparse.issparse(other):
        return one.shape == other.shape and not (one != other).nnz
    is_plain = not any(isinstance(x, cp.Expression) or sparse.issparse(x) for x in (one, other))
    return is_plain and np.array_equal(one, other)


def _pair(old: Any, new: Any, nodes: dict[int, Any]) -> bool:
    """Whether two terms differ only in constants. `nodes` gains those, by the old ones' ids."""
    if isinstance(old, list):
        pairs = zip(old, new, strict=False)
        return len(old) == len(new) and all(_pair(*pair, nodes) for pair in pairs)
    if type(old) is not type(new) or getattr(old, "shape", ()) != getattr(new, "shape", ()):
        return False
    if isinstance(old, cp.Constant | cp.Parameter):
        return is_same(old, new) or is_same(nodes.setdefault(id(old), new), new)
    if isinstance(old, cp.Variable):
        return is_same(old.bounds, new.bounds)
    is_alike = not isinstance(old, cp.Expression) or is_same(old.get_data(), new.get_data())
    return is_alike and _pair(list(old.args), list(new.args), nodes)


def _held_parameters(term: Any) -> list[Any]:
    held = [each for each in term.get_data() or () if isinstance(each, cp.Expression)]
    return [parameter for each in held for parameter in each.parameters()]
