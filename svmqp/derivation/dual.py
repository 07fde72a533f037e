"""From a `Program` to a `DualQP`, and from that QP's answer back to the program's unknowns.

Each row of the program gets a multiplier. An unknown with a square in the cost then gives a ridge
if it is in one row, and otherwise a feature. Any other gives an equality, or is presolved.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Interval, Mask, Matrix, Vector
from svmqp.certificate import Assessment, Scores
from svmqp.certificate.scores import score_parts, score_rows, with_precise_rows
from svmqp.derivation.presolve import Dual, Presolved
from svmqp.derivation.program import Function, Program
from svmqp.kernels import Linear
from svmqp.kernels.functionals import gram_of_functionals
from svmqp.kernels.gram import Gram
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.rows import Rows, stacked
from svmqp.qp import Candidate, DualQP

# An entry of w that a term acts on is zero if it has less than this share of w, and of f.
ROUNDED_ZERO = 1e-13


class Point(NamedTuple):
    """An answer in the program's terms."""

    x: Vector
    multipliers: Vector
    #: For each function, its w or its expansion, and its values.
    scores: list[Scores]
    #: By its place in x, how far an intercept can fall and rise with the multipliers still its own.
    room: Mapping[int, Interval] = {}


class _Part(NamedTuple):
    """A function's share of the Gram matrix, A K Aᵀ. Its w times `root` has the cost ½‖w‖²."""

    gram: Gram
    A: Any
    root: float


class DerivedDual:
    def __init__(self, program: Program, presolved: Presolved | None = None) -> None:
        self.program, self.presolved = program, presolved or Presolved(_lagrangian_dual(program))
        dual, squares = self.presolved.dual, program.squares
        self._offsets = np.flatnonzero(
            dual.is_equality & ((dual.counts > 0) | (dual.constants != 0))
        )
        is_ridge = dual.ridges()
        self._ridged, is_feature = np.flatnonzero(is_ridge), dual.is_squared & ~is_ridge
        self._features, self._count = np.flatnonzero(is_feature), len(dual.target)
        dual = _with_fixed_variable(dual, is_feature | program.is_functional)
        self._scales = _unit_scales(dual.rows, _inverse_roots(program))
        self._dual = dual = _scaled(dual, self._scales)
        self._parts = [_part(dual, function, program) for function in program.functions]
        self._F = dual.columns(self._features, np.sqrt(squares[self._features]))
        # −(mβ + k)²/2p is a ridge, a change of target and a constant.
        p, k = squares[self._ridged], dual.constants[self._ridged]
        self._m = dual.columns(self._ridged, np.ones(len(p)))
        self.qp = DualQP(
            *self._gram(),
            target=dual.target - self._m @ (k / p),
            lower=dual.lower,
            upper=dual.upper,
            ridge=self._m.power(2) @ (1 / p),
            sums=dual.constants[self._offsets],
            equalities=dual.columns(self._offsets, np.full(len(self._offsets), -1.0)),
            constant=float(dual.value - k @ (k / p) / 2),
        )

    def point(self, result: Assessment) -> Point:
        """The unknowns that presolve removed are set to their best, so a slack is never short."""
        program, candidate = self.program, result.candidate
        x, (scores, features) = np.zeros(program.size), self._scores(result)
        place_scores(program, scores, x)
        x[self._features] = features * program.squares[self._features] ** -0.5
        x[self._offsets] = candidate.offsets
        if len(ridged := self._ridged):
            dual, squares = self._dual, program.squares[ridged]
            x[ridged] = dual.constants[ridged] / squares
            slopes = self.qp.best_response(dual.target - dual.G @ x)
            x[ridged] += np.where(self.qp.ridge > 0, slopes, 0.0) @ self._m / squares
        self.presolved.fill(x)
        return Point(x, self.multipliers(candidate.beta), scores, self._room(result))

    def direction(self, offsets: Vector) -> Vector:
        """The program's direction for one in the QP's offsets."""
        x = np.zeros(self.program.size)
        x[self._offsets] = offsets
        self.presolved.fill(x, is_direction=True)
        return x

    def multipliers(self, beta: Vector, is_direction: bool = False) -> Vector:
        """Those of the program's rows."""
        return self.presolved.restored((beta / self._scales)[: self._count], is_direction)

    def start(self, multipliers: Vector) -> Candidate:
        """The QP's point for some multipliers of the program's rows, feasible or not."""
        beta = np.append(self.presolved.reduced(multipliers), 1.0)[: self.qp.size]
        return Candidate(beta * self._scales, np.zeros(len(self._offsets)))

    def start_at_rows(self, coefs: Matrix) -> Candidate:
        """The QP's point for the rows' coefficients, with a column for each output."""
        beta = np.zeros(self.qp.size)
        for part, own in zip(self._parts, coefs.T, strict=False):
            is_single = np.diff(part.A.indptr) == 1
            beta += is_single * (part.A[:, : len(own)] @ own) * part.root
        return Candidate(np.clip(beta, self.qp.lower, self.qp.upper), np.zeros(len(self._offsets)))

    def coefficients(self, function: int) -> Any:
        """The matrix that takes β to the coefficient of each of a function's points in its w."""
        part = self._parts[function]
        return part.A[:, : self.program.functions[function].gram.size].T / part.root

    def _room(self, result: Assessment) -> dict[int, Interval]:
        """A ratio test: the gradient may not come to push a variable the way that it can move."""
        qp, beta, room = self.qp, result.candidate.beta, {}
        for at in np.flatnonzero(self.program.is_intercept[self._offsets]).tolist():
            coefs = qp.equalities @ np.eye(1, len(self._offsets), at)[0]
            is_moved = np.abs(coefs) > 4 * EPSILON * qp.equality_scales[at]
            if not (is_moved & qp.free(beta)).any():
                ends = (qp.ridge * beta - result.residuals) / np.where(is_moved, coefs, 1.0)
                ways = np.sign(coefs) * is_moved * (1.0 * (beta < qp.upper) - (beta > qp.lower))
                low, high = ends[ways < 0].max(initial=-np.inf), ends[ways > 0].min(initial=np.inf)
                room[int(self._offsets[at])] = min(float(low), 0.0), max(float(high), 0.0)
        return room

    def _gram(self) -> tuple[Gram, Indices]:
        parts, features = self._parts, self._F if len(self._features) else None
        size = len(self._scales)
        picked = _picked(parts[0]) if len(parts) == 1 and features is None else None
        self._is_picked = picked is not None
        if picked is not None:
            return picked
        if not parts and features is None:
            features = sparse.csr_array((size, 1))
        explicit = [(_on_features(part.gram), part.A) for part in parts]
        return gram_of_functionals(explicit, features), np.arange(size)

    def _scores(self, result: Assessment) -> tuple[list[Scores], Vector]:
        """Each function at its own points, and the weights of the further features."""
        parts, found = self._parts, result.candidate
        if self._is_picked:
            scores, rest = [result.scores], np.empty(0)
        elif found.w is not None:
            widths = [part.gram.feature_tiles.width for part in parts]  # type: ignore[union-attr]
            *each, rest = np.split(found.w, np.cumsum(widths, dtype=np.intp))
            scores = [score_rows(part.gram, w, None) for part, w in zip(parts, each, strict=True)]
        else:
            assert found.expansion is not None
            scores = score_parts(self.qp.gram, [part[:2] for part in parts], found.expansion)
            if result.scores.is_precise.any():  # The engine's allowance is too small for float64.
                scores = [
                    with_precise_rows(part.gram, own, np.arange(part.gram.size))
                    for part, own in zip(parts, scores, strict=True)
                ]
            rest = found.expansion @ self._F
        functions = zip(scores, parts, self.program.functions, strict=True)
        own = [_unscaled(*each, found.beta) for each in functions]
        return own, rest[: len(self._features)]


def between(
    program: Program, first: Point, second: Point, share: float
) -> tuple[Vector, list[Scores]]:
    """The unknowns and scores that are `share` of the first point's, and the rest the second's."""

    def mixed(one: Any, other: Any) -> Any:
        return None if one is None else other + share * (one - other)

    scores = [
        score_rows(function.gram, mixed(one.w, other.w), mixed(one.expansion, other.expansion))
        for function, one, other in zip(program.functions, first.scores, second.scores, strict=True)
    ]
    place_scores(program, scores, x := mixed(first.x, second.x))
    return x, scores


def place_scores(program: Program, scores: list[Scores], x: Vector) -> None:
    """Write each function's values and weights into x."""
    for function, own in zip(program.functions, scores, strict=True):
        x[function.values] = own.high + own.low
        if function.gram.features is None:
            x[function.weights[0]] = np.sqrt(max(own.squared_norm, 0.0))
        else:
            x[function.weights] = own.w


def _picked(part: _Part) -> tuple[Gram, Indices] | None:
    """Where each variable is one point, the function's own Gram serves, and so do its scores.

    With explicit features, any other variables become further points after its own.
    """
    gram, A, _ = part
    is_point = np.diff(A.indptr) == 1
    rows, others = np.empty(len(is_point), np.intp), np.flatnonzero(~is_point)
    rows[is_point] = A.indices[A.indptr[:-1][is_point]]
    if not len(others):
        return gram, rows
    if gram.features is None or 2 * is_point.sum() < gram.size:
        return None
    rows[others], further = gram.size + np.arange(len(others)), A[others] @ gram.features
    further = further.sorted_indices() if sparse.issparse(further) else further
    return Gram(Linear(), stacked([gram.features, further])), rows


def _on_features(gram: Gram) -> Gram:
    """A polynomial's monomials, where α could not hold its optimum. They are judged unrounded."""
    if gram.features is not None or gram.feature_tiles is None:
        return gram
    return Gram(Linear(), gram.kernel.features(gram.X))


def _unscaled(scores: Scores, part: _Part, function: Function, beta: Vector) -> Scores:
    """At the function's own points. The part's further ones are the unit vectors of w's entries."""
    count = function.gram.size
    own = {name: getattr(scores, name)[:count] for name in ("high", "low", "error", "resolution")}
    scores = replace(scores, **own)
    if part.gram.size > count and scores.w is not None:
        # Where a term holds an entry at 0, only rounding keeps it off.
        X: Any = function.gram.features
        units: Any = part.gram.features
        held, sizes = units[count:].nonzero()[1], np.abs(scores.w)
        terms = max(sizes.max(), np.abs(beta @ part.A)[count:].max())
        held = held[(sizes[held] > 0) & (sizes[held] <= ROUNDED_ZERO * terms)]
        allowed = ROUNDED_ZERO * np.abs(scores.high).max(initial=1.0)
        dropped = np.bincount(held, scores.w[held], len(sizes)).astype(np.float64)
        if np.abs(effect := X @ dropped).mean() > allowed:  # Some may be weights of huge features.
            dropped[held] *= sizes[held] * abs(X[:, held]).mean(axis=0) <= allowed
            effect = X @ dropped
        high, low = two_sum(scores.high, scores.low - effect)
        scores = replace(scores, w=scores.w - dropped, high=high, low=low)
    return scores.scaled(1 / part.root)


def _lagrangian_dual(program: Program) -> Dual:
    is_equality = (program.squares == 0) & ~program.is_functional
    return Dual(
        program.M,
        -program.costs,
        target=-program.h,
        value=program.constant,
        lower=np.where(program.is_equality, -np.inf, 0.0),
        upper=np.full(len(program.h), np.inf),
        is_equality=is_equality,
        is_removable=is_equality & ~program.is_intercept,
        is_squared=(program.squares > 0) & ~program.is_functional,
    )


def _with_fixed_variable(dual: Dual, is_in_w: Mask) -> Dual:
    """A constant part of some w becomes one more variable, which is held at 1."""
    if len(dual.target) and not dual.constants[is_in_w].any():
        return dual
    row = sparse.csr_array((dual.constants * is_in_w)[None])
    return replace(
        dual,
        G=sparse.vstack([dual.G, row], format="csr"),
        constants=dual.constants * ~is_in_w,
        target=np.append(dual.target, 0.0),
        lower=np.append(dual.lower, 1.0),
        upper=np.append(dual.upper, 1.0),
    )


def _inverse_roots(program: Program) -> Vector:
    """For each unknown, 1 over its function's `root`; 0 if it has none."""
    inverses = np.zeros(program.size)
    for function in program.functions:
        inverses[function.values] = inverses[function.weights] = 1 / _root(function, program)
    return inverses


@compiled
def _unit_scales(G: Rows, inverse_roots: Vector) -> Vector:
    """A variable with one point becomes that point's coefficient in w, as αy is."""
    scales = np.empty(len(G.starts) - 1)
    for v in range(len(scales)):
        points, total = 0, 0.0
        for k in range(np.uint64(G.starts[v]), np.uint64(G.starts[v + 1])):
            points += inverse_roots[G.columns[k]] != 0
            total += G.values[k] * inverse_roots[G.columns[k]]
        scales[v] = total if points == 1 else 1.0
    return scales


def _scaled(dual: Dual, scales: Vector) -> Dual:
    G, ends = copy(dual.G), (dual.lower * scales + 0.0, dual.upper * scales + 0.0)
    G.data = G.data / np.repeat(scales, dual.lengths)
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    return replace(dual, G=G, target=dual.target / scales, lower=lower, upper=upper)


def _root(function: Function, program: Program) -> float:
    return float(np.sqrt(program.squares[function.weights[0]]))


def _part(dual: Dual, function: Function, program: Program) -> _Part:
    gram, root = function.gram, _root(function, program)
    if len(used := np.flatnonzero(dual.counts[function.weights])):
        # An entry of w is its value at a unit vector, which is one more point.
        units = sparse.eye_array(len(function.weights), format="csr")[used]
        gram = Gram(Linear(), stacked([gram.features, units]))
    points = np.append(function.values, function.weights[used])
    return _Part(gram, dual.columns(points, np.full(len(points), root)), root)
