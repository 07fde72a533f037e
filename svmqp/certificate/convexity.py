"""What the bounds take on trust of a kernel matrix, and what that could be worth."""

from functools import lru_cache

import numpy as np

from svmqp.arrays import Vector
from svmqp.kernels.convexity import WRITTEN, broken_promise
from svmqp.kernels.functional_tiles import FunctionalTiles
from svmqp.kernels.gram import Gram
from svmqp.qp import DualQP

# A widening under this share of ‖w‖² is not worth an exact test.
NEGLIGIBLE = 1e-12
# The products of long whole numbers that an exact test may take: about a tenth of a second's.
MOST_EXACT_WORK = 100_000


def indefiniteness(qp: DualQP, beta: Vector, residuals: Vector, norm: float) -> float:
    """How far the bounds could be out because a given K is PSD only up to its rounding.

    K + diag(δ) is PSD, so moving variable v by d gains at most ½δᵥd² beyond its gradient, which
    matters only near the margin. Where K's values are noisy, a matrix within diag(δ) of it could
    also move the optimum by Σδᵥβᵥ², and errors that all lean one way by their share of ‖w‖². A
    negative ‖w‖² shows negative curvature in use, and past any rounding it disproves a promise.
    """
    convexity = qp.convexity()
    if not (convexity.relative or convexity.is_promised):
        return 0.0
    lengths = qp.gram.lengths[qp.rows]
    excusable = WRITTEN.most * (np.abs(beta) @ lengths) ** 2
    if convexity.is_promised and beta.any() and norm < -excusable:
        raise broken_promise(norm / float(beta @ beta))
    shifts = convexity.relative * lengths**2 + convexity.absolute
    reach = np.minimum(np.maximum(qp.upper - beta, beta - qp.lower), np.abs(beta).max())
    slopes = np.abs(residuals - qp.ridge * beta)
    gains = np.maximum((shifts - qp.ridge) * reach / 2 - slopes, 0.0) @ reach
    noise = float(shifts @ beta**2) + convexity.relative * norm if convexity.is_noisy else 0.0
    widening = float(gains) + max(-norm, noise, 0.0)
    matters = widening > NEGLIGIBLE * abs(norm) and not convexity.is_noisy
    return 0.0 if matters and _is_exactly_psd(qp.gram) else widening


@lru_cache(maxsize=1)
def _has_exact_factor(values: bytes, count: int) -> bool:
    """Cholesky's method in whole numbers (Bareiss, 1968). False once it has used its budget."""
    fractions, exponents = np.frexp(np.frombuffer(values).reshape(count, count))
    whole = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    K, last, work = whole << (exponents - exponents.min()).astype(object), 1, 0
    while K.any():
        at, work = K.diagonal().argmax(), work + K.size
        if K.diagonal().min() < 0 or not K[at, at] or work > MOST_EXACT_WORK:
            return False
        K, last = (K[at, at] * K - np.outer(K[at], K[at])) // last, K[at, at]
        K = np.delete(np.delete(K, at, 0), at, 1)
    return True


def _is_exactly_psd(gram: Gram) -> bool:
    """A singular matrix, such as one of counts, may be PSD although float64 cannot show it."""
    if isinstance(gram.tiles, FunctionalTiles):
        return all(_is_exactly_psd(space.gram) for space in gram.tiles.spaces)
    if gram.kernel.is_psd or gram.features is not None:
        return True
    if gram.kernel.is_formula or gram.size**2 > MOST_EXACT_WORK / 4:
        return False
    return _has_exact_factor(gram.matrix().tobytes(), gram.size)


def assumptions(qp: DualQP) -> tuple[str, ...]:
    return qp.convexity().decision, *taken_as_given(qp.gram)


def taken_as_given(gram: Gram) -> tuple[str, ...]:
    if gram.kernel.is_formula:
        return ()
    given = "kernel values" if gram.features is None else "features"
    return (f"the {given} are taken as evaluated in floating point",)
