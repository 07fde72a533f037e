"""The start that a sample gives under a constraint on all the scores."""

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp.builders.derivations import derive
from svmqp.engine.iterate import iterate_for
from svmqp.engine.kernel import sampled_start
from svmqp.engine.kernel.decomposition import decompose
from svmqp.engine.progress import Clock, Run
from svmqp.engine.working import WorkingQP
from svmqp.kernels import RBF
from svmqp.losses import Hinge, SquaredHinge

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 2))
Y = np.sign(X[:, 0] + X[:, 1] + 0.3 * RNG.normal(size=len(X)))
CHANGES = {
    "contrast": lambda p: p.extend((X[:, 0] - X[:, 0].mean()) @ p.scores / len(X) <= 0.02),
    "mean": lambda p: p.extend(cp.mean(p.scores) >= 1.5),
    "impossible": lambda p: p.extend([cp.mean(p.scores) >= 1, cp.mean(p.scores) <= 0]),
}


def started(change, loss, monkeypatch):
    svm = svmqp.SoftMargin(X, Y, 0.03, kernel=RBF(0.2), loss=loss)
    variant = svmqp.Variant(svm, CHANGES[change])
    state = iterate_for(WorkingQP(derive(variant).dual.qp))
    with monkeypatch.context() as patch:
        patch.setattr(sampled_start, "LEAST_SIZE", len(X))
        return variant, state, sampled_start.start_from_sample(state, np.float32, Run(Clock()))


@pytest.mark.parametrize("loss", [Hinge(), SquaredHinge()])
@pytest.mark.parametrize("change", ["contrast", "mean"])
def test_it_is_feasible_and_has_about_the_right_multiplier(change, loss, monkeypatch):
    variant, state, is_started = started(change, loss, monkeypatch)
    qp, beta = state.problem.whole, state.candidate().beta
    assert is_started
    assert ((qp.lower <= beta) & (beta <= qp.upper)).all()
    assert np.abs(qp.equality_excess(beta)).max() < 1e-6
    exact = svmqp.solve(variant)
    assert np.abs(beta).max() == pytest.approx(exact.multipliers["extra0"], rel=0.25)
    assert decompose(state, np.float32, Run(Clock()))
    assert state.objective() == pytest.approx(exact.objective, rel=1e-2)


def test_a_sample_with_no_optimum_gives_no_start(monkeypatch):
    _, state, is_started = started("impossible", Hinge(), monkeypatch)
    assert not is_started
    assert not state.beta.any()
