"""An answer that falls short has true bounds, names its true reason, and is no worse than w = 0."""

import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import svmqp
from svmqp import NotOptimalWarning, losses
from svmqp.engine import watching
from svmqp.engine.finish import active_set, blocks, pivoting
from svmqp.kernels import RBF, Linear, Precomputed

pytestmark = pytest.mark.usefixtures("step_by_step")


def hinge(r):
    return np.maximum(r, 0)


# Each noun, with its primal less ½‖w‖² as a function of y, w·φ(x), b and the level.
NOUNS = {
    "soft": (
        lambda X, y, **rest: svmqp.SoftMargin(X, y > 0.5, 1e3, **rest),
        lambda y, g, b, _: 1e3 * hinge(1 - np.sign(y - 0.5) * (g - b)).sum(),
    ),
    "pinball": (
        lambda X, y, **rest: svmqp.SoftMargin(
            X, y > 0.5, 1e3, loss=losses.Pinball(1), intercept_mode="penalized", **rest
        ),
        lambda y, g, b, _: b**2 / 2 + 1e3 * np.abs(1 - np.sign(y - 0.5) * (g - b)).sum(),
    ),
    "regression": (
        lambda X, y, **rest: svmqp.Regression(X, y, 1e3, 0.1, **rest),
        lambda y, g, b, _: 1e3 * hinge(np.abs(y - g + b) - 0.1).sum(),
    ),
    "nu regression": (
        lambda X, y, **rest: svmqp.NuRegression(X, y, 1e3, 0.5, **rest),
        lambda y, g, b, tube: 1e3 * (hinge(np.abs(y - g + b) - tube) + 0.5 * tube).sum(),
    ),
    "one class": (
        lambda X, y, **rest: svmqp.OneClass(X, 0.5, **rest),
        lambda y, g, b, _: (hinge(b - g) - 0.5 * b).sum(),
    ),
}


def stopped(svm, reason, **options):
    with pytest.warns(NotOptimalWarning) as caught:
        solution = svmqp.solve(svm, **options)
    assert solution.trace.stopped == reason
    return solution, caught[0].message


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
@pytest.mark.parametrize("ticks", [0, 3, 6])
def test_a_time_limit_leaves_true_bounds(kernel, ticks, tick, overlapping):
    svm = svmqp.SoftMargin(*overlapping(3000), 10, kernel=kernel)
    optimum, gaps = svmqp.solve(svm).objective, []
    tick()
    with watching(gaps.append):
        solution, warning = stopped(svm, "time limit", time_limit=ticks)
    assert solution.status == "user_limit"
    assert "time_limit" in str(warning)
    assert solution.certificate.dual < optimum < solution.certificate.primal < np.inf
    assert len(gaps) >= ticks


@pytest.mark.parametrize("noun", NOUNS)
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
@pytest.mark.parametrize("ticks", [0, 2, 5])
def test_no_answer_is_worse_than_w_zero(noun, kernel, ticks, tick):
    random, (make, primal) = np.random.default_rng(0), NOUNS[noun]
    X = random.normal(size=(700, 3)) + 1
    y = 0.3 * X[:, 0] + random.normal(size=700)
    tick()
    solution, _ = stopped(make(X, y, kernel=kernel), "time limit", time_limit=ticks)
    g = solution.decision_function(X) + solution.b
    objective = solution.norm**2 / 2 + primal(y, g, solution.b, solution.level)
    assert solution.objective == pytest.approx(objective, rel=1e-9, abs=1e-9)

    low, high = np.quantile(y, [0.25, 0.75], method="inverted_cdf")
    offsets = [0, 1, -1, -(low + high) / 2, *(0.1 - y), *(-0.1 - y)]
    baseline = min(primal(y, 0 * y, b, (high - low) / 2) for b in offsets)
    assert objective <= baseline + 1e-9 * max(baseline, 1)
    if noun != "one class" and kernel != Linear():
        K = np.exp(-0.3 * cdist(X, X, "sqeuclidean"))
        assert K @ solution.svm.coefficients(solution.alpha) == pytest.approx(g, abs=1e-8)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
def test_an_unfinished_nu_margin_is_no_worse_than_w_zero(kernel, overlapping):
    svm = svmqp.NuMargin(*overlapping(700), 0.6, kernel=kernel)
    assert stopped(svm, "time limit", time_limit=0)[0].objective <= 1e-200


def test_an_optimum_that_float64_cannot_hold(overlapping):
    pytest.importorskip("flint")
    svm = svmqp.HardMargin(*overlapping(8, 1), kernel=RBF(1e-4))
    solution, warning = stopped(svm, "float64")
    assert solution.trace.route[-4:] == (
        "exact-gradient decimal active set",
        "decimal active set",
        "decimal active set with a margin shift",
        "lattice rounding",
    )
    assert "float64 cannot hold" in warning.cause
    proof = svmqp.prove(solution)
    assert solution.status == "optimal_inaccurate"
    assert solution.certificate.dual <= proof.upper
    assert proof.lower <= solution.certificate.primal


def test_the_tolerance_that_a_warning_offers_can_be_met(overlapping):
    svm = svmqp.SoftMargin(*overlapping(), kernel=RBF(0.3))
    (setting,) = stopped(svm, "float64", tol=1e-20)[1].remedies[-1].settings
    assert svmqp.solve(svm, **{setting.name: float(setting.value)}).status == "optimal"


def test_a_matrixs_rounding_is_named(overlapping):
    X, y = overlapping()
    svm = svmqp.SoftMargin((X @ X.T).astype(np.float32), y, 1e3, kernel=Precomputed())
    _, warning = stopped(svm, "matrix rounding", tol=1e-9)
    assert "PSD only up to rounding" in warning.cause
    assert "standardize" not in str(warning)


def disable_pivots(patch, outcome):
    """Leave the finish a few SMO steps, and pivots that do nothing."""
    patch.setattr(blocks, "SMO_STEPS", 1)
    patch.setattr(pivoting, "pivot", lambda block, basis, size, *_: (outcome, size))


def test_a_stall_is_not_blamed_on_float64(monkeypatch, overlapping):
    disable_pivots(monkeypatch, pivoting.SOLVED)
    solution, warning = stopped(svmqp.SoftMargin(*overlapping(), 1e3, kernel=RBF(0.3)), "stalled")
    assert "stalled" in warning.cause
    assert "float64" not in str(warning)
    assert solution.objective <= 1e3 * 60


def test_a_work_limit_is_named(monkeypatch, overlapping):
    disable_pivots(monkeypatch, pivoting.SOLVED)
    monkeypatch.setattr(active_set, "MOST_FREE_IN_DECIMAL", 0)
    _, warning = stopped(svmqp.SoftMargin(*overlapping(), 1e3, kernel=RBF(0.3)), "work limit")
    assert "work limit" in warning.cause


def test_an_iteration_limit_is_named_and_its_answer_is_a_start(monkeypatch, overlapping):
    svm = svmqp.SoftMargin(*overlapping(), 1e3, kernel=RBF(0.3))
    with monkeypatch.context() as patch:
        disable_pivots(patch, pivoting.PAUSED)
        solution, warning = stopped(svm, "iteration limit")
    assert "start" in warning.remedies[0]
    with warnings.catch_warnings(action="error"):
        assert svmqp.solve(svm, start=solution).trace.start == "kept"


def test_a_nu_margin_below_its_own_rounding_is_not_tried_in_more_digits():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(900, 1)), random.random(900) < 0.5
    with pytest.warns(svmqp.NotOptimalWarning, match="Raise nu"):
        solution = svmqp.solve(svmqp.NuMargin(X, y, 0.2, kernel=svmqp.kernels.RBF(1)))
    assert not any("decimal" in step or "double" in step for step in solution.trace.route)
    with pytest.raises(svmqp.InputError, match="too small"):
        svmqp.solve(svmqp.NuMargin(X.round(2), y, 0.2, kernel=svmqp.kernels.RBF(1)))


def test_constraints_that_conflict_are_found_without_the_losses(monkeypatch):
    random = np.random.default_rng(0)
    X, Z = random.normal(size=(3000, 3)), random.normal(size=(20, 3))
    svm = svmqp.Regression(X, X[:, 0] + random.normal(size=3000), squared=True)
    monkeypatch.setattr("svmqp.engine.routes.finish", lambda *_: pytest.fail("on every row"))
    with pytest.raises(svmqp.InfeasibleError, match="monotone"):
        svmqp.solve(svmqp.variants.monotone(svm, 0 * Z, Z, rise=0.1))
