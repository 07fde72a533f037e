"""What every reader gives, and how it finds a tool's rows and labels among the data's."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Points, Vector
from svmqp.errors import InputError
from svmqp.phrases import Phrase, Setting
from svmqp.svms import Problem
from svmqp.verification.claim import Claim
from svmqp.verification.verdict import Finding, Verdict

# Points are the same if they agree to this share of the largest value. A pipeline's `transform`
# rounds differently from the `fit_transform` that the model saw, and may do so in float32.
SAME_POINT = 1e-6
#: Makes the claim on a machine, given its number, its noun and its rows in the whole.
ClaimMaker = Callable[[int, Any, Indices], Claim]


@dataclass(frozen=True)
class Reading:
    """A problem, and a tool's answer to each of its machines."""

    problem: Problem
    claim_for: ClaimMaker
    #: Whether the model records this very problem, so that the diagnosis tries few others.
    problem_is_known: bool = True
    #: Whether the solver is known to have ended better than the zeros that it started from.
    has_improved: bool = False
    #: Whether this is a second way to read the model, to be believed only if it fits far better.
    is_guess: bool = False
    #: What had to be assumed, for the verdict's `unchecked`.
    assumptions: tuple[str, ...] = ()
    #: Why a failure would prove nothing, and why a pass would not; None where it would.
    failure_doubt: str | None = None
    pass_doubt: str | None = None
    #: What knowing the tool says of an answer that the diagnosis left unexplained.
    explanation: Callable[[Verdict], Finding] | None = None
    #: Faults that the reader had to undo, each of which fails the answer.
    slips: tuple[Finding, ...] = ()


class StrayRowError(InputError):
    """An α is listed for a row that its machine does not have."""


def wrong_data(reason: str) -> InputError:
    return InputError(
        f"The model does not belong to this data: {reason}.",
        "Give the rows, labels and weights that it was trained on, scaled as they were then.",
    )


def refuse_unused(given: Mapping[str, Any], used: Sequence[str], kind: str) -> None:
    if unused := [name for name in given if name not in used]:
        cause = Phrase("A {kind} model has no {name}.", kind=kind, name=Setting(unused[0]))
        raise InputError(cause, "Leave it out.")


def scattered(values: Vector, support: Indices, rows: Indices) -> Vector:
    """Values on some rows of the whole, as a vector on a machine's own sorted `rows`."""
    places = np.searchsorted(rows, support).clip(max=len(rows) - 1)
    if (strays := (rows[places] != support) & (values != 0)).any():
        raise StrayRowError(
            f"Row {support[strays][0]} has an α, but is not one of this problem's rows.",
            "Count rows from 0, in the order of the data.",
        )
    return np.bincount(places, values, len(rows)).astype(np.float64)


def class_positions(labels: Sequence[Any], classes: Labels) -> Indices:
    """Where each label is in `classes`. Files write 1, 1.0, "1" and "+1" for the same one."""
    exact = {label: position for position, label in enumerate(classes.tolist())}
    loose = {_spelling(label): position for label, position in exact.items()}
    positions = [exact.get(label, loose.get(_spelling(label), -1)) for label in labels]
    if -1 in positions:
        raise InputError(
            f"The label {labels[positions.index(-1)]!r} is not one of the data's classes, "
            f"{np.array2string(classes, separator=', ', threshold=10)}.",
            "Give the data that the solver was trained on.",
        )
    return np.array(positions, np.intp)


def label_places(labels: Sequence[Any], y: Labels) -> Indices:
    """For each row, its class's place among a model's labels."""
    classes, inverse = np.unique(y, return_inverse=True)
    try:
        class_positions(labels, classes)
        places = class_positions(classes.tolist(), np.asarray(labels))
    except InputError:
        ours, theirs = (np.array2string(np.asarray(x), threshold=10) for x in (classes, labels))
        raise wrong_data(f"its classes are {theirs}, but y's are {ours}") from None
    return places[inverse]


def same_points(ours: Points, theirs: Points, axis: int | None = None) -> bool:
    """With `axis=0`, each column is held to its own largest value."""
    if ours.shape != theirs.shape or ours.dtype == object:
        return ours.shape == theirs.shape and np.array_equal(ours, theirs)
    if sparse.issparse(ours) or sparse.issparse(theirs):
        ours, theirs = sparse.csr_array(ours), sparse.csr_array(theirs)
    return bool((abs(ours - theirs).max(axis) - SAME_POINT * abs(ours).max(axis)).max() <= 0)


def _spelling(label: Any) -> Any:
    with suppress(TypeError, ValueError, OverflowError):
        return float(label)
    return label
