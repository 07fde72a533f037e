"""A `Solution` from the model's functions, for problems that may have further points or outputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Interval, Points, Vector
from svmqp.certificate import Certificate, Scores
from svmqp.certificate.scores import score_rows
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import take
from svmqp.results import Solution
from svmqp.svms import Answer, Noun

# With explicit features α only describes w, and must give it to within this share.
ALPHA_ACCURACY = 1e-4
# Below this share of Σ|α|‖φ(x)‖, w is what a backend leaves of terms that cancel.
CANCELLATION = 1e-8


class Output(NamedTuple):
    """One function, over the rows and then any further points."""

    scores: Scores
    #: Each point's coefficient in w, to which a term on w's entries may add.
    coefs: Vector


def combined(gram: Gram, coefs: Vector) -> Any:
    """Σ coefs φ(x), for explicit features."""
    return score_rows(gram, None, coefs).w if gram.features is None else coefs @ gram.features


def is_near(gram: Gram, coefs: Vector, sum_: Vector, w: Any, accuracy: float) -> bool:
    """Whether `sum_`, which these coefficients give, is w."""
    miss = np.linalg.norm(sum_ - w) - accuracy * np.linalg.norm(w)
    return bool(miss <= 0 or miss <= CANCELLATION * (np.abs(coefs) @ gram.lengths))


def gives(gram: Gram, coefs: Vector, w: Any) -> bool:
    """Whether these coefficients give an explicit w, as they need not if a term acts on w."""
    return is_near(gram, coefs, combined(gram, coefs), w, ALPHA_ACCURACY)


def factor_giving(gram: Gram, prices: Vector, v: Vector, w: Any) -> float:
    """The multiple of the points' prices that gives an explicit w: a term on ‖w‖ rescales them.

    They themselves give v. It is 1 if no multiple does, as where a term acts on w's entries.
    """
    factors = 1.0, float(v @ w / (v @ v or 1.0))
    giving = (at for at in factors if is_near(gram, at * prices, at * v, w, ALPHA_ACCURACY))
    return next(giving, 1.0)


def solution_of(
    noun: Noun,
    points: Points,
    outputs: Sequence[Output],
    b: Any,
    level: float | None,
    certificate: Certificate,
    *,
    row_multipliers: Vector | None = None,
    score_error: float = 0.0,
    b_room: Interval = (0.0, 0.0),
    **fields: Any,
) -> Solution:
    """The numbers are on the primal's scale, which for `NuMargin` is ρ times the user's."""
    count, unit = noun.n_samples, noun.unit(level)

    def joined(columns: list[Any]) -> Any:
        if columns[0] is None:
            return None
        return (np.column_stack(columns) if noun.outputs else columns[0]) / unit + 0.0

    found = [output.scores for output in outputs]
    expansion, further = joined([each.expansion for each in found]), None
    if expansion is not None:
        used = count + np.unique(expansion[count:].nonzero()[0])
        further = (take(points, used), expansion[used]) if len(used) else None
        expansion = expansion[:count]
    alpha = noun.coefficients(joined([output.coefs[:count] for output in outputs])) + 0.0
    scores = [(each.high - own) + each.low for each, own in zip(found, np.ravel(b), strict=True)]
    b = (b if noun.outputs else float(b)) / unit + 0.0
    w = joined([each.w for each in found])
    norm = math.sqrt(sum(max(each.squared_norm, 0.0) for each in found)) / unit
    level = noun.level_from(level, b, norm)
    return Solution(
        svm=noun,
        answer=Answer(alpha, b, w, expansion, level, further, row_multipliers),
        scores=noun.f_from(joined(scores)[:count]),
        score_error=score_error * noun.norm_factor / unit,
        norm=norm,
        b_interval=(b + b_room[0] / unit, b + b_room[1] / unit),
        certificate=certificate,
        status=certificate.status,
        **fields,
    )
