"""The matrices of a QP whose terms CVXPY has made affine, by one walk down each expression.

This is reverse-mode differentiation: each row's weights on an atom's entries become weights on its
arguments' entries. An atom that only scales or moves entries then costs one array operation, which
makes the whole several times quicker than CVXPY's own way. Entries are counted in column order.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Mask, Vector
from svmqp.builders import cvxpy_internals as internals
from svmqp.builders.expressions import is_equality, priced_side
from svmqp.errors import InputError
from svmqp.numerics.rows import dense


class CompiledQP(NamedTuple):
    """min ½xᵀPx + qᵀx + constant, with each row of Mx + h zero or non-negative."""

    P: Any
    q: Vector
    constant: float
    M: Any
    h: Vector
    #: These rows come first.
    is_equality: Mask
    #: Each variable's entries of x, and each constraint's rows, by its id.
    columns: dict[int, slice]
    rows: dict[int, slice]
    #: The problem that these are the coefficients of.
    canonical: Any


class _Weights(NamedTuple):
    """Row rows[k] has the term values[k] × an expression's entry entries[k]."""

    rows: Indices
    entries: Indices
    values: Vector


def compiled_qp(problem: Any) -> CompiledQP:
    """With CVXPY's own order of rows and columns. Raises `cvxpy.SolverError` if it is no QP."""
    return coefficients_of(internals.canonical_qp(problem))


def coefficients_of(problem: Any) -> CompiledQP:
    """For a problem that is in canonical form already."""
    constraints = sorted(problem.constraints, key=is_equality, reverse=True)
    (columns, width), (rows, height) = _spans(problem.variables()), _spans(constraints)
    cost, sides, equalities = _Sums(1, columns), _Sums(height, columns), np.zeros(height, bool)
    first = np.zeros(1, np.intp)
    cost.add(problem.objective.expr, _Weights(first, first, np.ones(1)))
    for each in constraints:
        own, entries = rows[each.id], np.arange(each.size)
        equalities[own], signs = is_equality(each), np.full(each.size, 2.0 * is_equality(each) - 1)
        sides.add(priced_side(each), _Weights(own.start + entries, entries, signs))
    # With the variables in order, SciPy has no long row to sort.
    sides.linear.sort(key=lambda terms: terms.entries[0])
    P, q = _matrix(cost.quadratic, (width, width)), np.zeros(width)
    for _, entries, values in cost.linear:
        np.add.at(q, entries, values)
    M, constant = _matrix(sides.linear, (height, width)), float(cost.constants[0])
    h = sides.constants
    if (is_open := np.isposinf(h) & ~equalities).any():  # An infinite bound becomes 1 ≥ 0.
        M.data[is_open.repeat(np.diff(M.indptr))], h[is_open] = 0.0, 1.0
    if not all(np.isfinite(part).all() for part in (P.data, q, constant, M.data, h)):
        raise InputError(
            "A term holds NaN or an infinity, which may stand only for a bound that is absent.",
            "Check the arrays and the numbers in the added terms.",
        )
    return CompiledQP(P, q, constant, M, h, equalities, columns, rows, problem)


class _Sums:
    """Some rows' terms in x, as they are found."""

    def __init__(self, count: int, columns: dict[int, slice]) -> None:
        self._columns, self.constants = columns, np.zeros(count)
        self.linear, self.quadratic = list[_Weights](), list[_Weights]()

    def add(self, term: Any, weights: _Weights) -> None:
        rows, entries, values = weights
        if not values.any():
            return
        if term.is_constant():
            np.add.at(self.constants, rows, values * _at(term.value, term.shape, entries))
        elif isinstance(term, cp.Variable):
            self.linear.append(_Weights(rows, self._columns[term.id].start + entries, values))
        elif isinstance(term, internals.SymbolicQuadForm):
            totals: Any = np.bincount(entries, values, term.size)
            x, P = internals.quadratic_form(term, totals)
            first = self._columns[x.id].start
            self.quadratic.append(_Weights(first + P.row, first + P.col, 2 * P.data))
        elif (scaled := _scaled_arguments(term)) is not None:
            for part, factors in scaled:
                own = entries
                if part.shape != term.shape:
                    own = _at(_numbered(part), term.shape, entries)
                scaled_values = (
                    values if factors is None else values * _at(factors, term.shape, entries)
                )
                self.add(part, _Weights(rows, own, scaled_values))
        elif isinstance(term, internals.REARRANGEMENTS):
            self._add_rearranged(term, weights)
        else:
            for part, jacobian in _jacobians(term):
                self.add(part, _chained(weights, jacobian))

    def _add_rearranged(self, term: Any, weights: _Weights) -> None:
        """Applied to its arguments' entry numbers, the atom shows where each entry comes from."""
        starts = np.cumsum([0, *(part.size for part in term.args)])
        numbers = [start + _numbered(part) for start, part in zip(starts, term.args, strict=False)]
        sources = np.ravel(term.numeric(numbers), "F")[weights.entries].astype(np.intp)
        order = np.argsort(sources, kind="stable") if len(term.args) > 1 else slice(None)
        rows, sources, values = weights.rows[order], sources[order], weights.values[order]
        ends = [0, *np.searchsorted(sources, starts[1:-1]), len(sources)]
        for at, part in enumerate(term.args):
            own = slice(ends[at], ends[at + 1])
            self.add(part, _Weights(rows[own], sources[own] - starts[at], values[own]))


def _scaled_arguments(term: Any) -> list[tuple[Any, Any]] | None:
    """For an atom that works entry by entry: each argument, with its factors if any."""
    first, last = term.args[0], term.args[-1]
    if isinstance(term, internals.AddExpression):
        return [(part, None) for part in term.args]
    if isinstance(term, internals.NegExpression):
        return [(first, -1.0)]
    if isinstance(term, internals.DivExpression):
        return [(first, 1 / dense(last.value))]
    if isinstance(term, cp.multiply):
        return [(last, first.value) if first.is_constant() else (first, last.value)]
    return None


def _jacobians(term: Any) -> list[tuple[Any, Any]]:
    """Any other affine atom, as a sum of matrices times expressions."""
    first, last = term.args[0], term.args[-1]
    if isinstance(term, internals.Sum):
        if term.size == 1:
            return [(first, np.ones((1, first.size)))]
        kept = np.sum(np.broadcast_to(False, first.shape), term.axis, keepdims=True).shape
        entries = np.arange(first.size)
        totals = _at(np.arange(term.size).reshape(kept, order="F"), first.shape, entries)
        return [(first, sparse.csr_array((np.ones(first.size), (totals, entries))))]
    if type(term) is internals.MulExpression and {first.ndim, last.ndim} <= {1, 2}:
        # vec(AXB) = (Bᵀ ⊗ A) vec(X)
        if first.is_constant():
            A = first.value.reshape(-1, last.shape[0])
            return [(last, A if last.ndim == 1 else _kron(sparse.eye_array(last.shape[1]), A))]
        B = last.value.reshape(first.shape[-1], -1).T
        return [(first, B if first.ndim == 1 else _kron(B, sparse.eye_array(first.shape[0])))]
    return internals.jacobians(term)


def _chained(weights: _Weights, jacobian: Any) -> _Weights:
    first, last = weights.rows.min(), weights.rows.max()
    shape = last + 1 - first, jacobian.shape[0]
    W = _matrix([weights._replace(rows=weights.rows - first)], shape)
    if sparse.issparse(jacobian):
        product = (W @ jacobian).tocsc().tocoo()  # This puts each row's entries in order.
        return _Weights(first + product.row, product.col.astype(np.intp), product.data)
    used = np.flatnonzero(np.diff(W.indptr))
    values = np.ravel((W if len(used) == shape[0] else W[used]) @ jacobian)
    width, is_kept = jacobian.shape[1], slice(None) if values.all() else values != 0
    rows, entries = np.repeat(first + used, width), np.tile(np.arange(width), len(used))
    return _Weights(rows[is_kept], entries[is_kept], values[is_kept])


def _at(values: Any, shape: tuple[int, ...], entries: Indices) -> Any:
    """These entries of the values, broadcast to a shape."""
    if np.size(values := dense(values)) == 1:
        return np.broadcast_to(np.ravel(values), len(entries))
    return np.broadcast_to(values, shape).ravel("F")[entries]


def _numbered(term: Any) -> Any:
    return np.arange(term.size).reshape(term.shape, order="F")


def _kron(A: Any, B: Any) -> Any:
    return sparse.kron(sparse.csr_array(A), sparse.csr_array(B), format="csr")


def _spans(items: list[Any]) -> tuple[dict[int, slice], int]:
    ends = np.cumsum([0, *(item.size for item in items)]).tolist()
    return {item.id: slice(*ends[at : at + 2]) for at, item in enumerate(items)}, ends[-1]


def _matrix(terms: list[_Weights], shape: tuple[int, int]) -> Any:
    if not terms:
        return sparse.csr_array(shape)
    rows, columns, values = zip(*terms, strict=True)
    places = np.concatenate(rows, dtype=np.int32), np.concatenate(columns, dtype=np.int32)
    return sparse.csr_array((np.concatenate(values), places), shape)
