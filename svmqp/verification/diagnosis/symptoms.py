"""Faults that show in an answer to the right problem: in its α, its b, or its arithmetic."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import TINY
from svmqp.phrases import Message, Phrase
from svmqp.qp import leftovers
from svmqp.svms import Classifier
from svmqp.verification.claim import Claim, qp_of, starting_point
from svmqp.verification.diagnosis.convergence import USUAL_TOL, float32_shifts
from svmqp.verification.diagnosis.evidence import CONTRAST, LOOSEST_FIT, Evidence
from svmqp.verification.diagnosis.hypotheses import Hypothesis
from svmqp.verification.tolerances import ROUNDINGS
from svmqp.verification.verdict import Finding

# A kernel that is computed in float32 errs by up to this many times what storing it so does.
FLOAT32_ARITHMETIC = 8
# Solvers stop at 1e-3 by default, so one that got below this was trying to converge.
TIGHT_MISFIT = 1e-4
# How α may have been printed: to these many decimal places, or significant digits.
PRINTED_DIGITS = range(2, 9)
# Rounding moves f by no more than this many times what a random rounding of the same size does.
ROUNDING_SPREAD = 5
# So few different values may all be round by chance.
FEW_VALUES = 3


def infeasibilities(given: Hypothesis, limit: float) -> list[Finding]:
    svm, qp, point = given.svm, qp_of(given.svm), starting_point(given.svm, given.claim)
    if point is None or given.claim.alpha is None:
        return []
    findings, beta, scale = [], point.beta, svm.score_scale(point.offsets)
    outside = qp.per_row(np.abs(beta - np.clip(beta, qp.lower, qp.upper)))
    if count := int((outside > limit * np.abs(beta).max()).sum()):
        row = int(outside.argmax())
        ends = np.array([qp.per_row(qp.lower), qp.per_row(qp.upper)]) / scale
        low, high = sorted(svm.coefficients(end)[row] + 0.0 for end in ends)
        message = (
            f"α leaves its box at {count} of {svm.n_samples} rows: row {row} has "
            f"{given.claim.alpha[row]:.9g}, outside [{low:.9g}, {high:.9g}]. Clip every step to "
            "the box, and check each row's weight."
        )
        findings.append(Finding("box_violated", message))
    excess = leftovers(qp, beta)
    if qp.fixes_sums and np.abs(excess).max() > limit * np.abs(beta).sum():
        name = "Σαy" if isinstance(svm, Classifier) else "Σα"
        miss = max(excess.sum(), *excess, key=abs) / scale
        message = (
            f"{name} misses its constraint by {miss:.3g}, so α is infeasible and its objective "
            "bounds nothing. Move two α at a time, and clip them together."
        )
        findings.append(Finding("equality_violated", message))
    return findings


def rounding_fault(given: Hypothesis, evidence: Evidence, is_infeasible: bool) -> Finding | None:
    """Whether α has few digits, and fails by no more than rounding to those would make it."""
    svm, alpha = given.svm, given.claim.alpha
    if alpha is None or len(sizes := np.unique(np.abs(alpha[alpha != 0]))) < 2:
        return None
    errors, words = np.zeros(len(alpha)), ""
    # The largest α is most likely C, which is round whatever the format.
    inner = np.abs(alpha) < sizes[-1]
    powers = 10 ** np.floor(np.log10(np.abs(alpha) + TINY) + 1)
    for kind, name, units in (
        ("f", "decimal places", 1.0 * (alpha != 0)),
        ("g", "significant digits", powers),
    ):
        for digits in PRINTED_DIGITS:
            if all(float(f"{size:.{digits}{kind}}") == size for size in sizes):
                if (halves := units / 2 / 10**digits)[inner].sum() > 1.01 * errors[inner].sum():
                    errors, words = halves, f"{digits} {name}"
                break
    if not 0 < errors.max() * CONTRAST <= sizes[-1]:
        return None
    point = starting_point(svm, given.claim)
    assert point is not None
    qp, beta, scale = qp_of(svm), point.beta, svm.score_scale(point.offsets)
    outside = np.abs(beta - np.clip(beta, qp.lower, qp.upper)).max() / scale
    excess = np.abs(leftovers(qp, beta)).max() / scale * qp.fixes_sums
    if outside > 1.5 * errors.max() or excess > errors.sum():
        return None
    noise = errors * np.random.default_rng(0).choice([-1, 1], len(alpha))
    moves = np.abs(evidence.scores(svm, Claim(noise, None, None)).high).max() / evidence.unit
    effect = ROUNDING_SPREAD * max(moves, np.linalg.norm(errors) / sizes[-1])
    # An α that is infeasible by its rounding alone may also be as loose as solvers' usually are.
    largest = effect + USUAL_TOL * is_infeasible
    if len(sizes) <= FEW_VALUES:
        largest = min(largest, LOOSEST_FIT)
    if not effect / CONTRAST**2 <= evidence.misfit(svm, given.claim) <= largest:
        return None
    cause = f"α is rounded to {words}, which is enough to break its constraints or move f this far."
    return Finding("alpha_rounded", Message(cause, "Write 17 significant digits."))


def offset_fault(given: Hypothesis, evidence: Evidence, misfit: float) -> Finding | None:
    """Where w is right and b is not, whether b came from rows that are not on the margin."""
    svm, claim, reference = given.svm, given.claim, evidence.reference
    if claim.b is None or evidence.misfit(svm, replace(claim, b=None)) * CONTRAST > misfit:
        return None
    qp, scores = qp_of(svm), evidence.scores(svm, claim).high
    optimum = svm.encode(reference.answer)
    beta = (starting_point(svm, claim) or optimum).beta
    # What b each variable would give, were its row on the margin.
    levels = (optimum.offsets - optimum.offsets.mean())[qp.group]
    thresholds = scores[qp.rows] - (qp.target + levels) / svm.score_scale(optimum.offsets)
    size, slack = np.abs(beta), TIGHT_MISFIT * np.abs(beta).max()
    support = size > slack
    bounded = support & ((qp.ridge > 0) | (size >= qp.upper - qp.lower - slack))
    error = abs(claim.b - reference.b)
    # One of many rows could match by chance, so a single row must match closely.
    sources = {"a support vector that is off the margin": (thresholds[bounded], TIGHT_MISFIT**2)}
    if bounded.any():
        groups = {"all the": support, "the bounded": bounded}
        means = {f"{name} support vectors": thresholds[rows] for name, rows in groups.items()}
        for name, values in (means | {"all the rows": thresholds}).items():
            sources[f"the mean over {name}"] = values.mean(), 1 / CONTRAST**2
    low, high = reference.b_interval
    right = f"{low:.9g}" if low == high else f"in [{low:.9g}, {high:.9g}]"
    for source, (values, closeness) in sources.items():
        if (np.abs(values - claim.b) <= closeness * error).any():
            message = (
                f"b = {claim.b:.9g} comes from {source}, but only the free ones, with 0 < α < C, "
                f"lie on the margin. Average over those alone; b should be {right}."
            )
            return Finding("b_from_bounded", message)
    message = (
        f"w is right, but b is {claim.b:.9g} and should be {right}. Take it from the free support "
        "vectors or, with none, from the interval that the KKT conditions leave."
    )
    return Finding("b_wrong", message)


def float32_fault(given: Hypothesis, evidence: Evidence, misfit: float) -> Finding | None:
    """Whether α solves the problem whose kernel values are rounded to float32."""
    svm, alpha, gram = given.svm, given.claim.alpha, given.svm.gram
    if alpha is None:
        return None
    coefs = svm.coefficients(alpha)
    largest_effect = ROUNDINGS["float32"] * gram.lengths.max() * (np.abs(coefs) @ gram.lengths)
    if misfit * evidence.unit > FLOAT32_ARITHMETIC * largest_effect:
        return None
    claim = replace(given.claim, w=None)
    scores, shifts = evidence.scores(svm, claim), float32_shifts(given)
    effect = float(np.abs(shifts).max())
    remedies = (
        "Keep the kernel in float64.",
        Phrase("Try {standardize=True}, so that less cancels."),
    )
    rounded = replace(scores, high=scores.high + shifts)
    if evidence.kkt_misfit(svm, claim, rounded) * CONTRAST <= misfit:
        message = (
            "The answer fits the kernel rounded to float32, as LIBSVM and scikit-learn cache it, "
            f"which moves f by up to {effect:.1e}. No stopping tolerance will help."
        )
        return Finding("float32_kernel", Message(message, *remedies))
    is_as_large = effect / CONTRAST <= misfit * evidence.unit <= FLOAT32_ARITHMETIC * effect
    if is_as_large and misfit <= TIGHT_MISFIT:
        message = (
            f"The KKT conditions fail by {misfit * evidence.unit:.1e}, which is about what a "
            f"float32 kernel does here: rounding alone moves f by {effect:.1e}."
        )
        return Finding("float32_kernel", Message(message, *remedies))
    return None
