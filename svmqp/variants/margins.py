"""Variants that change what the soft margin asks of a row. A row of weight 0 is left out."""

import math
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from svmqp import InputError, SoftMargin, SVMProblem, Variant
from svmqp.inputs import as_number
from svmqp.kernels import Kernel, Linear
from svmqp.variants.requirements import check_hinge, check_linear

DUAL_NORMS = {1: math.inf, 2: 2, math.inf: 1}


def svm_plus(
    svm: SoftMargin, privileged: Any, gamma: float = 1.0, kernel: Kernel | None = None
) -> Variant:
    """Makes each slack a function g of features known only in training, and adds γ × ½‖g‖².

    `privileged` has a row for each of X's. `kernel` is g's, and by default linear.

    Vapnik and Vashist (2009), "A new learning paradigm: learning using privileged information".
    """
    check_hinge(svm)
    kernel = Linear() if kernel is None else kernel
    if not isinstance(kernel, Kernel) or kernel.is_pairwise:
        raise InputError(f"kernel is {kernel!r}.", "Give one on points, such as RBF(gamma=0.1).")
    params = {"gamma": as_number(gamma, "gamma", above=0)}
    rows = {"privileged": kernel.points(privileged, "privileged")}
    return Variant(svm, partial(modelled_slacks, kernel=kernel), params, rows, "svm_plus")


def modelled_slacks(p: SVMProblem, privileged: Any, gamma: float, kernel: Kernel) -> SVMProblem:
    rows = np.flatnonzero(p.weights)
    g = p.function(kernel.fitted(privileged, p.sample_weight))
    correction = p.zeta[rows] == g(privileged[rows])
    return p.extend({"correction": correction}, cost=gamma / 2 * g.norm_squared)


def robust(svm: SoftMargin, radius: float = 0.1, norm: float = 2) -> Variant:
    """Charges each row its worst loss within `radius` of its features, as the kernel sees them.

    A ball, `norm=2`, may be in a kernel's feature space, and is no QP. A box, `norm=math.inf`, and
    `norm=1` are for the linear kernel, and are QPs.

    Trafalis and Gilbert (2006), "Robust classification and regression using support vector
    machines".
    """
    check_hinge(svm)
    if norm not in list(DUAL_NORMS):
        raise InputError(f"norm must be 1, 2 or math.inf, not {norm!r}.")
    if norm != 2:
        check_linear(svm)
    params = {"radius": as_number(radius, "radius", least=0), "norm": norm}
    return Variant(svm, worst_margins, params, name="robust")


def worst_margins(p: SVMProblem, radius: float, norm: float) -> SVMProblem:
    rows, shift = np.flatnonzero(p.weights), cp.Variable(name="shift")
    worst = cp.multiply(p.y, p.scores)[rows] - shift
    return p.extend(
        {"shift": shift >= radius * cp.norm(p.w, DUAL_NORMS[norm])},
        replace={"margin": worst >= 1 - p.zeta[rows]},
    )


def distance_weighted(svm: SoftMargin, q: float = 1.0) -> Variant:
    """Distance-weighted discrimination, in which every row's margin counts. It is no QP.

    The loss of a margin u is 1 − u up to q/(q + 1), and beyond that falls as u to the power −q.

    Marron, Todd and Ahn (2007), "Distance-weighted discrimination"; in the penalised form of Wang
    and Zou (2018), "Another look at distance-weighted discrimination".
    """
    check_hinge(svm)
    params = {"q": as_number(q, "q", above=0)}
    return Variant(svm, inverse_margins, params, name="distance_weighted")


def inverse_margins(p: SVMProblem, q: float) -> SVMProblem:
    # The slack, at its usual price, lifts a margin to the knee, where this loss has slope −1.
    rows, knee = np.flatnonzero(p.weights), q / (q + 1)
    lifted = (cp.multiply(p.y, p.scores) + p.zeta)[rows]
    losses = (1 - knee) * cp.power(lifted / knee, -q)
    return p.extend(cost=p.C * p.weights[rows] @ losses, replace={"margin": None})
