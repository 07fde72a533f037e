"""A primal as plain matrices, in which each function is known only by its values and its norm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from svmqp.arrays import EPSILON, Indices, Mask, Vector
from svmqp.kernels.gram import Gram

# A graph with up to this many edges for each point is cheaper than its Cholesky factor.
MOST_EDGES = 32


class Function(NamedTuple):
    """One w in a kernel's feature space, and the entries of x that depend on it."""

    gram: Gram
    #: x[values[i]] is w·φ(xᵢ), for the Gram's point i.
    values: Indices
    #: With explicit features, x[weights] is w. Otherwise it is any vector as long as w.
    weights: Indices


@dataclass(frozen=True, eq=False)
class Program:
    """min ½ Σ squaresⱼ xⱼ² + costsᵀx + constant, with Mx + h zero or non-negative row by row."""

    squares: Vector
    costs: Vector
    constant: float
    M: Any
    h: Vector
    is_equality: Mask
    #: The functions whose norm is in the cost, with the same `squares` on all their weights.
    functions: tuple[Function, ...]
    #: The intercepts, whose equalities are worth keeping as they are.
    is_intercept: Mask
    #: By how much the diagonal of a quadratic form was raised so that it could be factored.
    lift: Vector

    @classmethod
    def of(
        cls,
        P: Any,
        costs: Vector,
        constant: float,
        rows: tuple[Any, Vector, Mask],
        functions: list[Function],
        is_intercept: Mask,
    ) -> Self:
        """From ½xᵀPx with any positive semidefinite P, and `rows` as (M, h, is_equality)."""
        P, count = sparse.csr_array(P), len(costs)
        P.eliminate_zeros()
        rows[0].eliminate_zeros()
        squares = P.diagonal()
        is_coupled = np.diff(P.indptr) > (squares != 0)
        program = cls(squares, costs, constant, *rows, (), is_intercept, np.zeros(count))
        for function in functions:
            own = squares[function.weights]
            if own.min() == own.max() > 0 and not is_coupled[function.weights].any():
                program = replace(program, functions=(*program.functions, function))
                is_coupled[function.values] |= squares[function.values] > 0
            else:
                program = program._with_features(function)
        if len(functions) == 1 and functions[0].gram.features is not None:
            # A penalised b stays an offset. As a feature it would copy X, and could drown it.
            own = np.flatnonzero(is_intercept & (squares > 0) & ~is_coupled)
            program = program._with_squares_of(own, sparse.eye_array(len(own)), squares[own])
        return program._with_factor(P, np.flatnonzero(is_coupled))

    @property
    def size(self) -> int:
        return len(self.costs)

    @cached_property
    def is_functional(self) -> Mask:
        """The unknowns that are a function's values or its weights."""
        mask = np.zeros(self.size, bool)
        for function in self.functions:
            mask[function.values] = mask[function.weights] = True
        return mask

    def value(self, x: Vector) -> float:
        return float((self.squares * x / 2 + self.costs) @ x + self.constant)

    def _with_features(self, function: Function) -> Self:
        """Where the cost on w is no multiple of ‖w‖², its entries are unknowns like any other."""
        count, X = function.gram.size, sparse.coo_array(function.gram.features)
        rows = np.concatenate([np.arange(count), X.row])
        columns = np.concatenate([function.values, function.weights[X.col]])
        entries = np.concatenate([np.ones(count), -X.data])
        return self._with_equalities(
            sparse.csr_array((entries, (rows, columns)), (count, self.size))
        )

    def _with_factor(self, P: Any, coupled: Indices) -> Self:
        """xᵀPx over these entries becomes ‖s‖², with s = Rx for a sparse factor R."""
        if not len(coupled):
            return self
        block = sparse.csc_array(P[coupled][:, coupled])
        # A singular form, such as a Laplacian, has a factor once its rounding is outweighed.
        lift = 8 * np.sqrt(len(coupled)) * EPSILON * block.diagonal()
        R = _edges(block, lift)
        R = _cholesky(block + sparse.diags_array(lift)) if R is None else R
        lifts = self.lift.copy()
        lifts[coupled] = lift
        return replace(self, lift=lifts)._with_squares_of(coupled, R, np.ones(R.shape[0]))

    def _with_squares_of(self, entries: Indices, R: Any, weights: Vector) -> Self:
        """These entries' squares give way to those of new unknowns s = Rx, with these weights."""
        if not len(entries):
            return self
        R, squares, none = R.tocoo(), np.append(self.squares, weights), np.zeros(len(weights))
        R = sparse.csr_array((R.data, (R.row, entries[R.col])), (len(none), self.size))
        squares[entries] = 0.0
        wider = replace(
            self,
            squares=squares,
            costs=np.append(self.costs, none),
            M=sparse.hstack([self.M, sparse.csr_array((len(self.h), len(none)))], format="csr"),
            is_intercept=np.append(self.is_intercept, none > 0),
            lift=np.append(self.lift, none),
        )
        return wider._with_equalities(sparse.hstack([-R, sparse.eye_array(len(none))]))

    def _with_equalities(self, rows: Any) -> Self:
        return replace(
            self,
            M=sparse.vstack([self.M, rows], format="csr"),
            h=np.append(self.h, np.zeros(rows.shape[0])),
            is_equality=np.append(self.is_equality, np.ones(rows.shape[0], bool)),
        )


def _edges(P: Any, rounding: Vector) -> Any:
    """A diagonally dominant P, such as a graph's Laplacian, is a sum of squares with no fill: one
    for each pair, and one for what is left of each diagonal entry. None for any other."""
    pairs = sparse.triu((P + P.T) / 2, 1, format="coo")
    sizes, count = np.abs(pairs.data), len(rounding)
    rest = (
        P.diagonal() - np.bincount(pairs.row, sizes, count) - np.bincount(pairs.col, sizes, count)
    )
    if (rest < -rounding / 2).any() or pairs.nnz > MOST_EDGES * count:
        return None
    own, edges, roots = np.flatnonzero(rest > rounding / 2), np.arange(pairs.nnz), np.sqrt(sizes)
    rows = np.concatenate([edges, edges, pairs.nnz + np.arange(len(own))])
    columns = np.concatenate([pairs.row, pairs.col, own])
    entries = np.concatenate([roots, np.sign(pairs.data) * roots, np.sqrt(rest[own])])
    return sparse.coo_array((entries, (rows, columns)), (pairs.nnz + len(own), count))


def _cholesky(P: Any) -> Any:
    options = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    factors = splu(P, "MMD_AT_PLUS_A", **options)
    pivots = factors.U.diagonal()
    kept = np.flatnonzero(pivots > 0)
    R = sparse.diags_array(pivots[kept] ** -0.5) @ factors.U.tocsr()[kept]
    return R[:, factors.perm_c].tocoo()
