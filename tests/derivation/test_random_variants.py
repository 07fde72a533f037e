"""Random piecewise linear-quadratic variants: the derived dual's optimum is the primal's."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import svmqp
from svmqp import Blank, SoftMargin, Variant
from svmqp.kernels import RBF, Linear

PIECEWISE_LINEAR = [
    lambda r: cp.sum(cp.maximum(r, -2 * r, 0)),
    lambda r: cp.sum(cp.pos(r)),
    lambda r: cp.norm1(r),
    lambda r: cp.sum(cp.maximum(0.3 * r, -r, 2 * r - 1)),
    lambda r: cp.sum(cp.pos(cp.abs(r) - 0.2)),
    lambda r: cp.norm_inf(r),
    lambda r: cp.max(r) - cp.min(r),
    lambda r: cp.sum_largest(cp.abs(r), 2),
    lambda r: cp.norm1(cp.diff(r)),
]
QUADRATIC = [
    lambda r: cp.sum_squares(cp.pos(cp.abs(r) - 0.3)),
    lambda r: cp.sum_squares(cp.maximum(r, -0.5 * r, 0) + 0.2),
    lambda r: cp.sum_squares(r),
    lambda r: cp.sum(cp.square(cp.pos(r))),
    lambda r: cp.sum(cp.huber(r, 0.4)),
    lambda r: cp.sum_squares(r - cp.sum(r) / r.size),
    lambda r: cp.square(cp.norm1(r)),
]


def drawn(seed):
    """A variant, and the points beyond X that it uses."""
    random = np.random.default_rng(seed)
    n, d = random.integers(6, 40), random.integers(2, 5)
    X, Z, other = (random.normal(size=shape) for shape in ((n, d), (5, d), (n, d + 1)))
    y = np.where(np.arange(n) % 2, 1, -1)
    X[:, 0] += 0.7 * y
    kernel = RBF(gamma=0.5) if random.random() < 0.5 else Linear()
    mode = "free" if random.random() < 0.7 else "none"
    if random.random() < 0.5:
        svm = SoftMargin(X, y, 10 ** random.uniform(-1, 1), kernel=kernel, intercept_mode=mode)
    else:
        svm = Blank(X, X[:, 1] + random.normal(size=n), kernel=kernel, intercept_mode=mode)

    def change(p):
        random, costs, constraints = np.random.default_rng(seed), [], []
        own = cp.Variable(3, "own", nonneg=bool(random.random() < 0.3))
        sources = [p.scores, p.scores, p.f(Z), own]
        sources += [p.w] * isinstance(kernel, Linear) + [getattr(p, "zeta", own)]
        if random.random() < 0.3:
            g = p.function(RBF(gamma=0.3), intercept=bool(random.random() < 0.5))
            sources.append(g(other))
            costs.append(random.uniform(0.2, 2) * g.norm_squared)

        def affine():
            size, total = random.choice([3, 5, n]), 0
            for at in random.choice(len(sources), random.integers(1, 3)):
                source = sources[at]
                A = np.eye(source.size)[random.integers(source.size, size=size)]
                A = A if random.random() < 0.7 else random.normal(size=A.shape)
                total += random.choice([1, -1, 0.5]) * A @ source
            return total + random.normal(size=size) * (random.random() < 0.8)

        def pick(atoms):
            return atoms[random.integers(len(atoms))]

        for _ in range(random.integers(1, 4)):
            costs.append(10 ** random.uniform(-1, 1) * pick(PIECEWISE_LINEAR + QUADRATIC)(affine()))
        if random.random() < 0.2:
            costs.append(0.3 * cp.sum(affine()))
        for _ in range(random.integers(3)):
            r = affine()
            bounded = pick(PIECEWISE_LINEAR)(r) <= random.uniform(0.5, 2) * r.size
            constraints.append(pick([r[0] == 0, r[:2] >= 0, r <= 1, bounded, bounded]))
        return p.extend(constraints, cost=sum(costs))

    return Variant(svm, change), (Z, other)


def check(seed, by_hand):
    variant, others = drawn(seed)
    oracle = by_hand(variant, *others)
    if oracle.status.startswith(("infeasible", "unbounded")):
        with pytest.raises((svmqp.InfeasibleError, svmqp.UnboundedError)):
            svmqp.solve(variant, "ENGINE")
        return
    solution = svmqp.solve(variant, "ENGINE")
    assert solution.gap <= 1e-9
    assert solution.objective == pytest.approx(oracle.objective, rel=1e-6, abs=1e-8)
    # Clarabel on the dual owes nothing to the engine, nor to the way back.
    dual = svmqp.dual(variant)
    assert dual.solve("CLARABEL") == pytest.approx(oracle.objective, rel=1e-5, abs=1e-6)


@settings(max_examples=50)
@given(seed=st.integers(0, 2**32))
def test_the_derived_dual_equals_the_primal(seed, by_hand):
    check(seed, by_hand)
