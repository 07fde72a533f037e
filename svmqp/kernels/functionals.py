"""The Gram matrix of linear functionals of one or more functions' values: Σ A K Aᵀ + FFᵀ."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Points, Vector
from svmqp.kernels.base import Kernel
from svmqp.kernels.convexity import Convexity
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.kernels.functional_tiles import FunctionalTiles
from svmqp.kernels.gram import Gram
from svmqp.kernels.standard import Linear
from svmqp.numerics.rows import SPARSE_SHARE, dense, take

Part = tuple[Gram, Any]

# Several linear outputs share one X if no functional has more terms than this in any of them.
FEW_TERMS = 4


def gram_of_functionals(parts: Sequence[Part], features: Points | None = None) -> Gram:
    """Σ A K Aᵀ over the parts (gram, A), plus FFᵀ for further explicit `features`.

    Each A has a row for each functional and a column for each of its gram's points. Where every
    part has explicit features, so has the result: [A₁X₁ | A₂X₂ | … | F].
    """
    parts = [(gram, sparse.csr_array(A, dtype=np.float64, copy=True)) for gram, A in parts]
    extra = [] if features is None else [_as_features(features)]
    if len(parts) > 1 and (shared := parts[0][0]).features is not None:
        F = sparse.csr_array(extra[0] if extra else (parts[0][1].shape[0], 0))
        terms = max(np.diff(A.indptr).max() for A in [F, *(A for _, A in parts)])
        if terms <= FEW_TERMS and all(gram is shared for gram, _ in parts):
            return FactoredGram(FactoredFeatures(shared, [A for _, A in parts], F))
    if all(gram.features is not None for gram, _ in parts):
        return Gram(Linear(), _side_by_side(parts, extra))
    for F in extra:
        used = np.flatnonzero(abs(F).sum(axis=1))
        if len(used):
            picks = sparse.eye_array(F.shape[0], format="csr")[:, used]
            parts.append((Gram(Linear(), F[used]), picks))
    return FunctionalGram(FunctionalTiles(parts))


def combinations(gram: Gram, A: Any) -> Gram:
    """A K Aᵀ, sharing whatever `gram` has computed and kept."""
    if isinstance(gram, FunctionalGram):
        return gram.combined(A)
    return gram_of_functionals([(gram, A)])


@dataclass(frozen=True, repr=False)
class Functionals(Kernel):
    """What is known of the inner products of functionals, from the kernels that they are in."""

    kernels: tuple[Kernel, ...]

    def __repr__(self) -> str:
        return " and ".join(map(repr, self.kernels))

    def block(self, A: Points, B: Points) -> Matrix:
        raise NotImplementedError("Functionals have no points: their Gram gives their values.")

    @property
    def is_psd(self) -> bool:
        return all(kernel.is_psd for kernel in self.kernels)

    @property
    def is_formula(self) -> bool:
        return all(kernel.is_formula for kernel in self.kernels)


class FunctionalGram(Gram):
    """Its rows are functionals. No matrix of functionals by functionals is ever held."""

    tiles: FunctionalTiles
    features: Points | None = None

    def __init__(self, tiles: FunctionalTiles) -> None:
        self.tiles = tiles
        self._grams = [space.gram for space in self.tiles.spaces]
        self.kernel = Functionals(tuple(gram.kernel for gram in self._grams))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def combined(self, A: Any) -> "FunctionalGram":
        other = copy(self)
        other.tiles = self.tiles.combined(A)
        return other

    def sample(self, rows: Indices) -> tuple[Gram, Callable[[Any], Vector]]:
        """These functionals, with each long one estimated on as small a share of the points; and
        the function that takes their coefficients to every short functional's value."""
        (space,), matrix = self.tiles.spaces, self.tiles.matrix
        own, every = space.gram, np.arange(space.gram.size)
        short, links = matrix[:, : own.size], matrix[:, own.size :]
        further = np.setdiff1d(every, short.indices)[:: self.size // len(rows)]
        points = np.union1d(short[rows].indices, further)
        long = space.long[:, points].toarray()
        shares = (long != 0) / np.maximum(np.count_nonzero(long, axis=1), 1)[:, None]
        long *= shares * np.diff(space.long.indptr)[:, None]
        # Each keeps its sum, so that a contrast still does not see a constant.
        long += shares * (space.long.sum(axis=1) - long.sum(axis=1))[:, None]
        A = short[rows][:, points] + links[rows] @ sparse.csr_array(long)

        def values(coefs: Any) -> Vector:
            expansion = (coefs @ A).astype(coefs.dtype)
            return np.asarray(short @ own.tiles.product(every, points, expansion))

        return gram_of_functionals([(Gram(own.kernel, take(own.X, points)), A)]), values

    @property
    def size(self) -> int:
        return len(self.tiles.lengths)

    @property
    def lengths(self) -> Vector:
        """Σ|aᵢ|‖φ(xᵢ)‖, which bounds a functional's length and sets the scale of its rounding."""
        return self.tiles.lengths

    @property
    def first_copy(self) -> Indices:
        return np.arange(self.size)

    @property
    def has_long_rows(self) -> bool:
        return any(space.long.nnz for space in self.tiles.spaces)

    @property
    def can_be_sampled(self) -> bool:
        """Whether these are of one function, with a few that are on most of its points."""
        space, *others = self.tiles.spaces
        return not others and space.outputs == 1 and space.needs_whole_pass

    @property
    def rounding(self) -> float:
        return max(gram.rounding for gram in self._grams)

    def convexity(self, zero_sum: bool) -> Convexity:
        return self._convexity

    def precise_scores(self, rows: Indices, columns: Indices, coefs: Vector) -> Matrix:
        return self.tiles.precise_scores(rows, columns, coefs)

    def decimal_block(self, rows: Indices) -> Any:
        return self.tiles.decimal_block(rows)

    @cached_property
    def _convexity(self) -> Convexity:
        """By Cauchy-Schwarz, a point's shift counts once for each functional that uses it."""
        parts = [gram.convexity(False) for gram in self._grams]
        relative = max(part.relative for part in parts)
        absolute = max(part.absolute for part in parts)
        if relative or absolute:
            A = self.tiles.on_points
            uses = float(np.bincount(A.indices, minlength=1).max())
            relative, absolute = relative * uses, absolute * uses * A.power(2).sum(axis=1).max()
        return Convexity(
            "; ".join(dict.fromkeys(part.decision for part in parts)),
            relative,
            float(absolute),
            is_noisy=any(part.is_noisy for part in parts),
            is_promised=any(part.is_promised for part in parts),
        )


class FactoredGram(FunctionalGram):
    """Functionals of several linear outputs, whose features are written out only if asked for."""

    tiles: FactoredFeatures

    @property
    def features(self) -> Points:  # type: ignore[override]
        return self.tiles.features


def _as_features(F: Points) -> Points:
    if sparse.issparse(F):
        return sparse.csr_array(F, dtype=np.float64).sorted_indices()
    return np.ascontiguousarray(F, dtype=np.float64)


def _side_by_side(parts: list[Part], extra: list[Points]) -> Points:
    """[A₁X₁ | … | F], which is sparse if it is mostly zeros, as it is for many outputs."""
    terms: list[tuple[Any, Points]] = [(A, gram.features) for gram, A in parts]
    filled = sum(np.count_nonzero(np.diff(A.indptr)) * X.size / X.shape[0] for A, X in terms)
    filled += sum(F.size for F in extra)
    count = (extra[0] if extra else terms[0][0]).shape[0]
    width = sum(X.shape[1] for X in [X for _, X in terms] + extra)
    blocks = [X for _, X in terms] + extra
    if filled >= SPARSE_SHARE * count * width and not all(map(sparse.issparse, blocks)):
        blocks = [dense(A @ X) for A, X in terms] + [dense(F) for F in extra]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
    blocks = [A @ sparse.csr_array(X) for A, X in terms] + [sparse.csr_array(F) for F in extra]
    return sparse.hstack(blocks, format="csr").sorted_indices()
