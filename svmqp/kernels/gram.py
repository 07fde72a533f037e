"""A kernel bound to its training data: all that the layers above know of either."""

from copy import copy
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import eigh

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.errors import InputError, NotConvexError, SvmqpError, TooLargeError
from svmqp.inputs import freeze
from svmqp.kernels.base import Kernel, check_kernel
from svmqp.kernels.convexity import (
    COMPUTED,
    MOST_FACTORED_ROWS,
    PROMISED,
    Asymmetry,
    Convexity,
    MercerReport,
    check_testable,
    decide_convexity,
    entry_rounding,
    not_convex,
    principal,
    symmetrised,
)
from svmqp.kernels.features import FeatureTiles
from svmqp.kernels.monomials import Monomials, RoundedFeatureTiles, on_monomials
from svmqp.kernels.standard import Linear
from svmqp.kernels.tiles import StoredTiles, Tiles, tiles_of
from svmqp.numerics.doubled import DOUBLED_ERROR, accumulate_block
from svmqp.numerics.rows import as_rows, first_copies, take
from svmqp.numerics.threads import spread
from svmqp.phrases import Phrase

# Past this, sums of kernel values times α² would overflow.
LARGEST_KERNEL_VALUE = 1e250
# A double-double kernel value, in multiply-adds.
PRECISE_COST = 1000.0
# A user's function is asked for this many rows and columns at a time, as it may broadcast.
BLOCK_ROWS = 1500


class Gram:
    """K[i, j] = k(xᵢ, xⱼ), available in pieces.

    `present` lists the rows that carry weight; the others have no say in a fitted kernel or in
    the PSD test. `features` is φ(X) where the kernel has it, and then `tiles` is `FeatureTiles`.
    So it is for a polynomial that is solved on its monomials, though they are not `features`: that
    choice depends on the data, and must not change what a user may state.
    `weights` are the sample weights, which a kernel that learns from its rows counts as copies.
    """

    #: The last terms that were scored in double-double, and the rows' scores so far or else NaN.
    _precise: tuple[bytes, Matrix] | None = None

    def __init__(
        self,
        kernel: Kernel,
        X: Points,
        present: Indices | None = None,
        *,
        weights: Vector | None = None,
    ) -> None:
        self.X, self.size = X, X.shape[0]
        if kernel.is_pairwise and X.shape[1] != self.size:
            raise InputError(
                Phrase(
                    "With {Precomputed}, X is the square Gram matrix of the training rows, but its "
                    "shape is {shape}.",
                    shape=X.shape,
                )
            )
        self.present = np.arange(self.size) if present is None else present
        self.weights = np.zeros(self.size)
        self.weights[self.present] = 1.0 if weights is None else weights[self.present]
        self._unfitted = on_monomials(kernel, X, self.present)
        self.kernel = self._unfitted.fitted(X, self.weights)
        is_own = not isinstance(self.kernel, Monomials)
        self.features: Points | None = self.kernel.features(X) if is_own else None
        #: The Gram of which this one is a principal submatrix, and its rows there.
        self._whole: tuple[Gram, Indices] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The PSD decision is made first, so that no worker repeats it. Kernel values stay here."""
        kept = {name: value for name, value in vars(self).items() if not hasattr(Gram, name)}
        return kept | {"_whole": None, "_decision": self._decision}

    def subset(self, rows: Indices) -> "Gram":
        """The Gram of these rows, which shares this one's PSD test and its stored values."""
        X = freeze(self._unfitted.subset(self.X, rows, rows))
        weights = self.weights[rows]
        part = Gram(self._unfitted, X, np.flatnonzero(weights), weights=weights)
        if part.kernel is self.kernel and not self.kernel.is_psd:
            part._whole = self, rows
        return part

    @cached_property
    def tiles(self) -> Tiles:
        if isinstance(self.kernel, Monomials):
            return RoundedFeatureTiles(*self.kernel.precise_features(self.X))
        if self.features is not None:
            return FeatureTiles(self.features)
        most_stored = MOST_FACTORED_ROWS if self._is_tested else BLOCK_ROWS
        if self.kernel.is_pairwise or (self.size <= most_stored and not self.kernel.is_formula):
            return StoredTiles(self._stored[0])
        return self.kernel.tiles(self.X)

    @property
    def feature_tiles(self) -> FeatureTiles | None:
        return self.tiles if isinstance(self.tiles, FeatureTiles) else None

    @cached_property
    def lengths(self) -> Vector:
        """‖φ(xᵢ)‖"""
        diagonal = np.abs(self.tiles.diagonal())
        if not diagonal.max() <= LARGEST_KERNEL_VALUE:
            raise InputError(
                f"{self.kernel!r} overflows at row {int(np.argmax(diagonal))}.",
                Phrase("Try {standardize=True}."),
                Phrase("Or lower {gamma} or {degree}."),
            )
        return np.sqrt(diagonal)

    @cached_property
    def first_copy(self) -> Indices:
        """For each row, the first row that is the same point."""
        if self.features is not None:
            return first_copies(as_rows(self.features))
        if self.kernel.is_pairwise or self.X.dtype == object:
            return np.arange(self.size)
        return first_copies(as_rows(self.X))

    def convexity(self, zero_sum: bool) -> Convexity:
        """How PSD was decided, or `NotConvexError`. With `zero_sum`, Σβ = 0 may be assumed."""
        if isinstance(decision := self._decision, SvmqpError):
            raise copy(decision)
        if decision.eigenvalue and not zero_sum and self._whole:
            self._whole = None  # The whole is PSD only on Σβ = 0, but this part may be everywhere.
            decision = self._decision = self.tested_convexity()
        if decision.eigenvalue and not zero_sum:
            raise not_convex(decision.eigenvalue)
        return decision

    def tested_convexity(self) -> Convexity:
        """The PSD test itself, whatever has been promised or decided before."""
        check_testable(count := len(self.present))
        if not isinstance(self.tiles, StoredTiles):
            K, asymmetry = symmetrised(self._evaluated(self.present), np.arange(count))
        else:
            K, asymmetry = self._stored
            if not self._is_tested:
                K, asymmetry = symmetrised(K, self.present)
            K = principal(K, self.present)
        is_given = not all(part.is_computed for part in self.kernel.parts)
        return decide_convexity(K, entry_rounding(K) if is_given else COMPUTED, asymmetry)

    @property
    def rounding(self) -> float:
        """About how far off the kernel's values are, as a share of their size."""
        if not isinstance(decision := self._decision, Convexity):
            return EPSILON
        if decision.is_promised and self.kernel.is_pairwise:
            return float(np.finfo(self.X.dtype).eps)
        # Independent errors of this size would need the shift that was found.
        noise = max(decision.relative / len(self.present) ** 0.5, 2 * EPSILON)
        return noise if decision.is_noisy else EPSILON

    def matrix(self) -> Matrix:
        """The whole of K. The caller answers for its size."""
        every = np.arange(self.size)
        return np.ascontiguousarray(self.tiles.block(every, every))

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> Matrix:
        """K[rows, columns] @ coefs as three rows: high parts, low parts and rounding allowances."""
        out = np.zeros((3, len(rows)))
        out[0], out[2] = self.tiles.scores(rows, columns, coefs)
        return out

    def precise_scores(self, rows: Indices, columns: Indices, coefs: Vector) -> Matrix:
        """`scores` in double-double, at some twenty times the cost. So the last ones are kept."""
        terms, last = columns.tobytes() + coefs.tobytes(), self._precise
        table = last[1].copy() if last and last[0] == terms else np.full((3, self.size), np.nan)
        unknown = np.unique(rows[np.isnan(table[0, rows])])
        table[:, unknown] = self._precise_sums(unknown, columns, coefs)
        self._precise = terms, table
        return table.take(rows, axis=1)

    def decimal_block(self, rows: Indices) -> Any:
        """K[rows, rows] as Decimals."""
        if self.features is not None:
            return Linear().decimal_block(*[take(self.features, rows)] * 2)
        block = self.kernel.decimal_block(take(self.X, rows), self.kernel.anchors(self.X, rows))
        return (block + block.T) / 2

    @property
    def _is_tested(self) -> bool:
        return self.features is None and not all(
            part.is_psd or part.psd for part in self.kernel.parts
        )

    @cached_property
    def _decision(self) -> Convexity | SvmqpError:
        if not self._is_tested:
            is_theorem = self.features is not None or self.kernel.is_psd
            return Convexity() if is_theorem else PROMISED
        # A part of a PSD matrix is PSD. A part of any other may be too, and is tested alone.
        if self._whole and isinstance(whole := self._whole[0]._decision, Convexity):
            return whole
        try:
            return self.tested_convexity()
        except (NotConvexError, InputError, TooLargeError) as error:
            return copy(error)  # Without its traceback, which holds the matrices.

    @cached_property
    def _stored(self) -> tuple[Matrix, Asymmetry]:
        """The whole of K, whose values are given or slow to get. The PSD test needs it anyway."""
        if self.kernel.is_pairwise:
            K = np.asarray(self.X, dtype=np.float64)
        elif (K := self._from_whole()) is None:
            K = self._evaluated(np.arange(self.size))
        return symmetrised(K, self.present) if self._is_tested else (K, Asymmetry())

    def _from_whole(self) -> Any:
        """This part of the whole's values, if the whole has them or will need them for its test."""
        if self._whole is None:
            return None
        whole, rows = self._whole
        if "_decision" in vars(whole) and whole._is_tested and "_stored" not in vars(whole):
            return None
        if not isinstance(whole.tiles, StoredTiles) or isinstance(whole._decision, InputError):
            return None
        return whole.tiles.block(rows, rows)

    def _evaluated(self, rows: Indices) -> Matrix:
        K, starts = np.empty((len(rows), len(rows))), range(0, len(rows), BLOCK_ROWS)
        blocks = {at: take(self.X, rows[at : at + BLOCK_ROWS]) for at in starts}
        with np.errstate(over="ignore"):
            for i, j in product(starts, starts):
                K[i : i + BLOCK_ROWS, j : j + BLOCK_ROWS] = self.kernel.block(blocks[i], blocks[j])
        if not np.isfinite(K).all():
            raise InputError(
                f"{self.kernel!r} overflows, or gives NaN.", "Its values must be finite."
            )
        return K

    def _precise_sums(self, rows: Indices, columns: Indices, coefs: Vector) -> Matrix:
        out = np.zeros((3, len(rows)))

        def task(share: slice) -> None:
            for part in tiles_of(len(rows[share])):
                total = np.zeros((2, len(rows[share][part])))
                for inner in tiles_of(len(columns)):
                    high, low = self._precise_block(rows[share][part], columns[inner])
                    accumulate_block(high, low, coefs[inner], total)
                out[:2, share][:, part] = total

        # Only the built-in formulas are known to be safe on several threads.
        spread(
            task, len(rows), self.kernel.is_formula * PRECISE_COST * len(rows) * len(columns), 32
        )
        out[2] = DOUBLED_ERROR * self.lengths[rows] * (self.lengths[columns] @ np.abs(coefs))
        return out

    def _precise_block(self, rows: Indices, columns: Indices) -> tuple[Matrix, Matrix]:
        if isinstance(self.tiles, StoredTiles):
            values = self.tiles.block(columns, rows).T.copy()
            return values, np.zeros_like(values)
        return self.kernel.precise_block(take(self.X, rows), take(self.X, columns))


def mercer(kernel: Kernel, X: Any) -> MercerReport:
    """Whether the kernel's Gram matrix on X is positive semidefinite, up to its rounding."""
    check_kernel(kernel)
    gram = Gram(kernel, kernel.points(X))
    if gram.size > MOST_FACTORED_ROWS:
        raise TooLargeError(
            f"mercer decomposes the whole Gram matrix, up to {MOST_FACTORED_ROWS:,} rows, and X "
            f"has {gram.size:,}.",
            "Test a sample of the rows: if that fails, so does the whole.",
        )
    try:  # A promise counts for nothing here.
        holds = kernel.is_psd or not gram.tested_convexity().eigenvalue
    except NotConvexError:
        holds = False
    values, vectors = eigh(gram.matrix(), subset_by_index=(0, 0))
    return MercerReport(holds, float(values[0]), None if holds else vectors[:, 0])
