"""The basis that pivoting starts from: the free variables that are clearly independent.

They are chosen by Cholesky's method with complete pivoting (Higham, 1990).
"""

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.engine.finish.large_factor import factor_in_place
from svmqp.engine.finish.pivoting import BASIC, OUTSIDE, VACANT, Basis, Block
from svmqp.numerics.compiling import compiled, inlined
from svmqp.numerics.lapack import cholesky
from svmqp.numerics.linking import linked

# A variable is taken only if its curvature, for the terms that make it up, is well above rounding.
LEAST_PIVOT = 1e-12
# Without pivoting, a small pivot hides a smaller eigenvalue, so more is asked.
LEAST_PLAIN_PIVOT = 1e-7
# With more free variables than this, the factor is worth making on threads.
LARGE = 2500


def decimal_basis(block: Block) -> tuple[Basis, int]:
    """It starts empty, and pivoting fills it."""
    count, zero = len(block.step), block.noise[0] * 0
    roles, references = np.empty(count, np.intp), np.empty(count + 1, np.intp)
    _choose_references(block, roles, references)
    U, D = np.full((3 * count,) * 2, zero), np.full(3 * count, zero + 1)
    return Basis(roles, references, np.full(len(D), VACANT), U, D, np.full((2, len(D)), zero)), 0


@linked
def first_basis(block: Block) -> tuple[Basis, int]:
    """The basis, with UᵀDU for its members and places to spare; and its size."""
    basis, free, partners, scales = _empty_basis(block)
    rank = 0
    for least_pivot in (0.0, LEAST_PIVOT):
        _pair_hessian(block.H, free, partners, scales, basis.U)
        rank = cholesky(basis.U, len(free), least_pivot, basis.members)
        for i in range(rank):
            if not basis.U[i, i] ** 2 >= (least_pivot or LEAST_PLAIN_PIVOT):
                rank = min(rank, i)
        if rank == len(free):
            break
    _take_factor(basis, free, scales, rank)
    return basis, rank


def threaded_basis(block: Block) -> tuple[Basis, int]:
    """As `first_basis`, but sooner for a large block with few dependent variables."""
    if np.count_nonzero((block.below < block.step) & (block.step < block.above)) > LARGE:
        basis, free, scales = _unfactored_basis(block)
        left_out = factor_in_place(basis.U[: len(free), : len(free)], LEAST_PLAIN_PIVOT)
        if left_out is not None:
            basis.members[: len(free)] = np.arange(len(free))
            _take_whole_factor(basis, free, scales)
            basis.members[left_out], basis.roles[free[left_out]] = VACANT, OUTSIDE
            return basis, len(free)
        del basis
    return first_basis(block)


@compiled
def _unfactored_basis(block: Block) -> tuple[Basis, Indices, Vector]:
    basis, free, partners, scales = _empty_basis(block)
    _pair_hessian(block.H, free, partners, scales, basis.U)
    return basis, free, scales


@compiled
def _take_whole_factor(basis: Basis, free: Indices, scales: Vector) -> None:
    _take_factor(basis, free, scales, len(free))


@inlined
def _empty_basis(block: Block) -> tuple[Basis, Indices, Indices, Vector]:
    """Also the free variables but for the references; each one's reference; and its scale."""
    count, size = len(block.step), 0
    roles, references = np.empty(count, np.intp), np.empty(count + 1, np.intp)
    free, partners, scales = np.empty(count, np.intp), np.empty(count, np.intp), np.empty(count)
    _choose_references(block, roles, references)
    for v in range(count):
        if _is_free(block, v) and roles[v] != BASIC:
            free[size], partners[size] = v, references[block.group[v]]
            scales[size] = 1 / (block.lengths[v] + block.lengths[partners[size]] + 1e-150)
            size += 1
    places = size + min(count, 64 + size // 8) + 8
    U, D, members = np.empty((places, places)), np.empty(places), np.empty(places, np.intp)
    basis = Basis(roles, references, members, U, D, np.empty((2, places)))
    return basis, free[:size], partners, scales


@inlined
def _take_factor(basis: Basis, free: Indices, scales: Vector, rank: int) -> None:
    """From Cholesky's RᵀR with its columns scaled, the upper triangle of U, and D."""
    roles, _, members, U, D, work = basis
    for i in range(len(members)):
        work[0, i] = 1 / scales[members[i]] if i < rank else 0.0
        members[i], D[i] = free[members[i]] if i < rank else VACANT, 1.0
    for i in range(rank):
        pivot = U[i, i] * work[0, i]
        D[i], inverse, roles[members[i]] = pivot * pivot, 1 / pivot, BASIC
        for j in range(np.uint64(i), np.uint64(rank)):
            U[i, j] *= work[0, j] * inverse


@inlined
def _is_free(block: Block, v: int) -> bool:
    return bool(block.below[v] < block.step[v] < block.above[v])


@inlined
def _choose_references(block: Block, roles: Indices, references: Indices) -> None:
    """Each group's shortest, free if it can be: it takes the fewest digits from the differences."""
    for v in range(len(roles)):
        roles[v], references[v], references[v + 1] = OUTSIDE, VACANT, VACANT
    for v in range(len(roles)):
        held = references[block.group[v]]
        if held != VACANT and _is_free(block, v) == _is_free(block, held):
            is_better = block.lengths[v] < block.lengths[held]
        else:
            is_better = held == VACANT or _is_free(block, v)
        if is_better:
            references[block.group[v]] = v
    for reference in references:
        if reference != VACANT:
            roles[reference] = BASIC


@inlined
def _pair_hessian(H: Matrix, free: Indices, partners: Indices, scales: Vector, out: Matrix) -> None:
    """The upper triangle of the Hessian for moves that each raise one and lower its reference."""
    for i in range(len(free)):
        row, base = H[free[i]], H[partners[i]]
        for j in range(np.uint64(i), np.uint64(len(free))):
            v, partner = np.uint64(free[j]), np.uint64(partners[j])
            out[i, j] = (
                ((row[v] - base[v]) - (row[partner] - base[partner])) * scales[i] * scales[j]
            )
