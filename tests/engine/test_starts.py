"""A start is used, or else the trace says that it was dropped."""

import numpy as np
import pytest

import svmqp
from svmqp.kernels import RBF, Linear

KERNELS = [Linear(), RBF(0.3)]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("other_C", [0.01, 1, 100])
def test_any_start_gives_the_same_optimum(kernel, other_C, overlapping):
    svm = svmqp.SoftMargin(*overlapping(700), kernel=kernel)
    cold = svmqp.solve(svm)
    for start in (svmqp.solve(svm.replace(C=other_C)), np.linspace(-5, 5, 700) * other_C):
        assert svmqp.solve(svm, start=start).scores == pytest.approx(cold.scores, abs=1e-9)


@pytest.mark.usefixtures("step_by_step")
def test_a_start_at_the_optimum_needs_no_head_start(overlapping):
    svm = svmqp.SoftMargin(*overlapping(2000), kernel=RBF(0.3))
    cold = svmqp.solve(svm)
    warm = svmqp.solve(svm, start=cold)
    assert (cold.trace.route, cold.trace.start) == (("SMO", "active set"), None)
    assert (warm.trace.route, warm.trace.start) == (("active set",), "kept")


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n", [60, 700])
def test_a_start_at_the_optimum_needs_no_time(kernel, n, overlapping):
    svm = svmqp.SoftMargin(*overlapping(n), kernel=kernel)
    optimum = svmqp.solve(svm)
    warm = svmqp.solve(svm, start=optimum, time_limit=0)
    assert warm.objective == pytest.approx(optimum.objective, rel=1e-9)


def test_of_many_optimal_alphas_the_start_is_the_one_returned():
    X, y = [[0, 0], [0, 1], [0, 2], [2, 0], [2, 1], [2, 2]], [0, 0, 0, 1, 1, 1]
    for half in ([0.5, 0, 0], [0, 0, 0.5], [0.125, 0.25, 0.125]):
        solution = svmqp.solve(svmqp.SoftMargin(X, y, 10), start=half * 2)
        assert solution.alpha == pytest.approx(half * 2, abs=1e-12)


def test_polishing_goes_on_from_the_backends_answer():
    # An interior point spreads α over all the rows on the margin, and a cold start does not.
    X = np.array([[x, height] for x in (0, 2) for height in range(-4, 5)])
    svm = svmqp.SoftMargin(X @ X.T, X[:, 0] > 0, 10, kernel=svmqp.kernels.Precomputed())
    solution = svmqp.solve(svm, "CLARABEL", "dual")
    assert (solution.trace.route[0], solution.trace.start) == ("CLARABEL", "kept")
    assert solution.alpha == pytest.approx(solution.raw.alpha, abs=1e-6)
    assert solution.alpha != pytest.approx(svmqp.solve(svm).alpha, abs=1e-2)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_start_that_is_worse_than_none_is_dropped(kernel, overlapping):
    X, y = overlapping()
    solution = svmqp.solve(svmqp.SoftMargin(X, y, 100, kernel=kernel), start=np.full(60, 100.0))
    assert solution.trace.start == "dropped"
    assert "dropped" in repr(solution)


def test_a_start_is_dropped_to_look_for_a_witness():
    # float64 takes this margin for none, and the engine begins again to tell which it is.
    svm = svmqp.HardMargin([0, 1, 1 + 2.0**-36, 2], [0, 0, 1, 1])
    solution = svmqp.solve(svm, start=[0, 1, 1, 0])
    assert solution.trace.start == "dropped"
    assert solution.margin == pytest.approx(2.0**-37)
