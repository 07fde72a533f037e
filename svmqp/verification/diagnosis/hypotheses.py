"""What a solver may have done: handed its answer over wrongly, or solved another problem."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.errors import InputError
from svmqp.losses import Hinge, SquaredHinge
from svmqp.phrases import Message, Phrase
from svmqp.preparation import Preparation
from svmqp.preparation.scaling import extremes, may_be_dense, means_and_deviations, scaled
from svmqp.svms import SVM, Classifier, SoftMargin
from svmqp.svms.classification import HasIntercept
from svmqp.svms.data import Prepared
from svmqp.verification.claim import Claim
from svmqp.verification.verdict import Finding

# A penalised intercept with a larger s than this cannot be told from a free one.
LARGEST_INTERCEPT_SCALING = 1e3


def other_problem(
    code: str, problem: str, remedy: str, settings: str, value: float | None = None
) -> Finding:
    """That the answer solves another problem, which the `Phrase` template `settings` states."""
    restate = Phrase(f"Or verify against {settings}.")
    return Finding(code, Message(f"The answer fits {problem}.", remedy, restate), value)


B_SIGN = Finding(
    "b_sign",
    "b has the wrong sign. Here f(x) = w·φ(x) − b, so if the solver adds its offset, give it as "
    "intercept.",
)
B_SIGN_OR_LABELS = Finding(
    "b_sign", f"{B_SIGN.message} Taking the other class as positive has the same effect on α and b."
)
LABELS_SWAPPED = Finding(
    "labels_swapped",
    "The solver took the other class as positive. Here the labels are sorted and the second is "
    "positive, so negate w and b, or swap the solver's labels.",
)
SIGNED_ALPHA = Finding(
    "signed_alpha",
    "alpha holds the signed coefficients αᵢyᵢ, as LIBSVM and scikit-learn store them. Give their "
    "absolute values.",
)
NEGATED_ALPHA = Finding(
    "signed_alpha", "alpha has the opposite sign. Here w = Σ αᵢ φ(xᵢ), so negate it."
)
SUPPORT_FROM_ONE = Finding(
    "support_from_one",
    "Each α is one row late, as when support is counted from 1. Here rows are counted from 0.",
)
LOSSES = {
    Hinge(): other_problem(
        "plain_hinge", "the plain hinge", "Square the slacks.", "{loss=Hinge()}"
    ),
    SquaredHinge(): other_problem(
        "squared_hinge",
        "the squared hinge, which is LIBLINEAR's and LinearSVC's default",
        "Set the solver to the hinge.",
        "{loss=SquaredHinge()}",
    ),
}
INTERCEPTS = {
    "free": other_problem(
        "free_intercept", "a free intercept", "Change the solver.", '{intercept_mode="free"}'
    ),
    "none": other_problem(
        "no_intercept",
        "the problem with no intercept, whose dual lacks Σαy = 0",
        "Enforce that sum by moving two α at a time.",
        '{intercept_mode="none"}',
    ),
}


class Hypothesis(NamedTuple):
    """If `claim` solves `svm`, then `findings` say how those differ from what was given."""

    svm: SVM
    claim: Claim
    findings: tuple[Finding, ...] = ()

    def changed(self, svm: SVM, finding: Finding) -> "Hypothesis":
        return Hypothesis(svm, self.claim, (*self.findings, finding))


def reinterpretations(svm: SVM, claim: Claim) -> Iterator[Hypothesis]:
    """The answer as it was given, and with each combination of slips in handing it over undone."""
    yield from _sign_slips(svm, claim)
    if claim.alpha is not None:
        for slip in _sign_slips(svm, replace(claim, alpha=np.roll(claim.alpha, -1))):
            yield slip._replace(findings=(SUPPORT_FROM_ONE, *slip.findings))


def _sign_slips(svm: SVM, claim: Claim) -> Iterator[Hypothesis]:
    for reading, findings in _vector_slips(svm, claim):
        yield Hypothesis(svm, reading, findings)
        if reading.b:
            is_ambiguous = isinstance(svm, Classifier) and claim.w is None and not findings
            finding = B_SIGN_OR_LABELS if is_ambiguous else B_SIGN
            yield Hypothesis(svm, replace(reading, b=-reading.b), (*findings, finding))


def unsigned(svm: SVM, claim: Claim) -> Hypothesis | None:
    """The claim with |α|, if α's signs follow the labels; that much needs no convergence."""
    if claim.alpha is None or not isinstance(svm, Classifier) or claim.alpha.min() >= 0:
        return None
    signs = np.unique(np.sign(claim.alpha * svm.signs)[claim.alpha != 0])
    if len(signs) > 1 or claim.alpha.max() <= 0:
        return None
    reading = replace(claim, alpha=np.abs(claim.alpha))
    if signs[0] > 0:
        return Hypothesis(svm, reading, (SIGNED_ALPHA,))
    return Hypothesis(svm, reading.negated(), (SIGNED_ALPHA, LABELS_SWAPPED))


def formulations(given: Hypothesis) -> list[Hypothesis]:
    """The same problem with each other common loss and treatment of the intercept."""
    svm = given.svm
    if not isinstance(svm, HasIntercept):
        return []
    found = [
        given.changed(svm.replace(intercept_mode=mode), finding)
        for mode, finding in INTERCEPTS.items()
        if mode != svm.intercept_mode
    ]
    found += [
        given.changed(svm.replace(intercept_mode="penalized", intercept_scaling=s), _penalized(s))
        for s in _intercept_scalings(svm, given.claim)
        if s != svm.intercept_scale
    ]
    if isinstance(svm, SoftMargin):
        found += [
            Hypothesis(other.svm.replace(loss=loss), given.claim, (finding, *other.findings))
            for other in (given, *found)
            for loss, finding in LOSSES.items()
            if loss != svm.loss
        ]
    return found


def weightings(given: Hypothesis) -> Iterator[Hypothesis]:
    """The same problem without each kind of weight that it has, and with balanced classes."""
    svm, remedy = given.svm, "Bound each α by C times its row's weight."
    changes: list[tuple[str, str | None, str]] = []
    if isinstance(svm, SoftMargin):
        if svm.class_weight is not None:
            changes.append(("class_weight", None, "the problem without its class weights"))
        changes.append(("class_weight", "balanced", "class weights that balance the classes"))
    if (svm.sample_weight != 1).any():
        changes.append(("sample_weight", None, "the problem without its sample weights"))
    for name, value, problem in changes:
        setting = f'{{{name}="{value}"}}' if value else f"one with no {{{name}}}"
        with suppress(InputError):  # The weights were what made ν, or two classes, possible.
            other = svm.replace(**{name: value}, X=Prepared(svm.given, svm.X))
            yield given.changed(other, other_problem(name, problem, remedy, setting))


def scalings(given: Hypothesis) -> Iterator[Hypothesis]:
    """The same problem on features that are scaled as solvers commonly scale them."""
    svm, X, n = given.svm, given.svm.X, given.svm.n_samples
    if not svm.kernel.is_formula or n < 2:
        return
    if (steps := svm.preparation).scale is not None:
        rows = replace(steps, centre=None, scale=None).applied(svm.given)
        remedy, setting = "Standardise the solver's rows.", "the problem without {standardize=True}"
        finding = other_problem("unstandardized", "the data before it was scaled", remedy, setting)
        yield given.changed(svm.replace(X=rows, preparation=Preparation()), finding)
    (mean, deviation), (low, high) = means_and_deviations(X, np.ones(n)), extremes(X)
    span = np.where(low < high, high - low, 1.0)
    ways = {
        "standardised": (mean, deviation),
        "standardised, dividing by n − 1": (mean, deviation * math.sqrt(n / (n - 1))),
        "scaled to [0, 1]": (low, span),
        "scaled to [−1, 1]": ((low + high) / 2, span / 2),
    }
    for way, (centre, scale) in ways.items():
        setting = "{standardize=True}" if way == "standardised" else "data scaled in that way"
        fits, remedy = f"data that the solver had {way}", "Give it the rows as they are."
        finding = other_problem("standardized", fits, remedy, setting)
        with suppress(InputError):  # A kernel on histograms takes no negative values.
            rows = scaled(X, centre if may_be_dense(X) else None, scale)
            yield given.changed(svm.replace(X=rows, preparation=Preparation()), finding)


def _vector_slips(svm: SVM, claim: Claim) -> Iterator[tuple[Claim, tuple[Finding, ...]]]:
    yield claim, ()
    alpha = claim.alpha
    if not isinstance(svm, Classifier):
        if alpha is not None:
            yield replace(claim, alpha=-alpha), (NEGATED_ALPHA,)
        return
    if claim.w is not None:
        yield claim.negated(), (LABELS_SWAPPED,)
    if alpha is not None and alpha.min() < 0:
        yield replace(claim, alpha=alpha * svm.signs), (SIGNED_ALPHA,)
        yield replace(claim.negated(), alpha=-alpha * svm.signs), (SIGNED_ALPHA, LABELS_SWAPPED)


def _intercept_scalings(svm: HasIntercept, claim: Claim) -> list[float]:
    """The usual s, and the round one that b = −s²Σαy gives."""
    scalings = [svm.intercept_scaling, 1.0]
    total = 0.0 if claim.alpha is None else float(svm.coefficients(claim.alpha).sum())
    if claim.b and total:
        scalings.append(float(f"{math.sqrt(abs(claim.b / total)):.2g}"))
    return [s for s in dict.fromkeys(scalings) if 0 < s <= LARGEST_INTERCEPT_SCALING]


def _penalized(scaling: float) -> Finding:
    return other_problem(
        "penalized_intercept",
        f"a penalised intercept, as in LIBLINEAR: b is the weight of a constant feature of "
        f"{scaling:g}",
        "Leave b out of the norm.",
        f'{{intercept_mode="penalized"}}, {{intercept_scaling={scaling:g}}}',
        scaling,
    )
