"""The dual QPs of many classes' machines, laid end to end with no noun made for any of them."""

import numpy as np

from svmqp.arrays import Indices
from svmqp.conventions import Convention
from svmqp.losses import Hinge
from svmqp.qp import DualQP, Stack
from svmqp.qp.stack import Layout
from svmqp.svms.many_classes import ManyClasses


def row_variables(problem: ManyClasses) -> DualQP | None:
    """Each row's variable as a negative, and then as a positive; unless machines differ."""
    if (svm := problem.first_against_rest) is None or isinstance(svm.C, Convention):
        return None
    if type(svm.loss).__module__ != Hinge.__module__ or (qp := svm.qp) is None:
        return None
    rest = qp
    if problem.multi_class == "ovr" and not problem.weigh_rest and problem.class_weight is not None:
        rest = problem.on_every_row(svm.y, np.zeros(qp.size, bool)).qp or qp
    flips, rows = np.concatenate([-svm.signs, svm.signs]), np.concatenate([qp.rows, qp.rows])
    target, lower, upper, ridge = (
        np.concatenate([getattr(rest, name), getattr(qp, name)])
        for name in ("target", "lower", "upper", "ridge")
    )
    ends = flips * lower + 0.0, flips * upper + 0.0
    fields = flips * target, np.minimum(*ends), np.maximum(*ends), ridge, 0 * rows
    # A subset is given its Gram matrix only after that noun is made.
    return DualQP(problem.gram, rows, *fields, qp.sums, qp.intercept_scaling)


def stack_of(problem: ManyClasses, qp: DualQP, numbers: Indices) -> Stack:
    """These machines' dual QPs, from the problem's `row_variables`."""
    members, count, sizes = problem.members[numbers], problem.n_samples, problem.sizes[numbers]
    owners = np.arange(len(numbers)).repeat(sizes)
    places, shifts = np.arange(len(owners)), count * owners
    if problem.multi_class == "ovr":
        points = places - shifts
    else:
        points = np.sort(problem.rows_of(members.ravel()) + shifts) - shifts
    which = points + count * (problem.codes[points] == members[:, -1].repeat(sizes))
    fields = (each.take(which) for each in (qp.target, qp.lower, qp.upper, qp.ridge, qp.group))
    starts = owners.searchsorted(np.arange(len(numbers) + 1))
    whole = DualQP(qp.gram, places, *fields, qp.sums, qp.intercept_scaling)  # type: ignore[call-arg]
    return Stack(whole, Layout(starts, starts, points))
