import math
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction as F

import mpmath
import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import HardMargin, SoftMargin, solve
from svmqp.engine import Clock
from svmqp.kernels import RBF, Laplacian, Linear, Polynomial, Precomputed, Spectrum
from svmqp.losses import LeastSquares, Logistic
from svmqp.proof import UnprovableError, pivoting, prove, proving
from svmqp.recovery.exact import reference_solution

Y = [0, 0, 1, 1]


def with_answer(solution, **changes):
    return replace(solution, answer=replace(solution.answer, **changes))


def noisy_classes(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] + rng.normal(size=n) > 0


def test_free_and_bounded_rows():
    proof = prove(solve(SoftMargin([0, 1, 2, 6], Y, C=0.25)))
    assert proof.lower == proof.upper == proof.exact.objective == F(17, 36)
    assert (proof.exact.w, proof.exact.b) == ((F(1, 3),), 1)
    assert proof.exact.alpha == (F(1, 72), F(1, 4), F(1, 4), F(1, 72))
    assert "17/36" in repr(proof)


@pytest.mark.parametrize(
    ("svm", "objective", "b"),
    [
        (SoftMargin([0, 1], [0, 1], C=0.5), F(7, 8), F(1, 4)),
        (SoftMargin([0, 1000, 2000], [1, 0, 1]), 2, -1),
        (SoftMargin([0, 0, 0], [1, 0, 1]), 2, -1),
        (SoftMargin([0, 1, 1, 3, 3, 5], [0, 0, 0, 1, 1, 1], C=10), F(1, 2), 2),
        (SoftMargin([-7, 0, 1, 3, 5], [1, *Y], C=10, sample_weight=[0, 1, 1, 1, 1]), F(1, 2), 2),
        (HardMargin([0, 1, 1.0001, 2], Y), 2 / (F(1.0001) - 1) ** 2, 1 + 2 / (F(1.0001) - 1)),
        (
            HardMargin([1000, 2000], [0, 1], kernel=Polynomial(6)),
            F(2, (63 * 10**18) ** 2),
            F(65, 63),
        ),
        (
            HardMargin(
                [[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 0, 0, 1], kernel=Polynomial(2, coef0=1)
            ),
            F(1, 4),
            0,
        ),
        (HardMargin(["aa", "bb"], [0, 1], kernel=Spectrum(1)), F(1, 4), 0),
        (svmqp.Regression([0, 1], [0, 1], epsilon=2), 0, F(-1, 2)),
        (svmqp.OneClass([1, 2], nu=1), F(-9, 2), 6),
    ],
)
def test_optima_derived_by_hand(svm, objective, b):
    exact = prove(solve(svm)).exact
    assert (exact.objective, exact.b) == (objective, b)


@pytest.mark.parametrize(
    "svm", [svmqp.OneClass([-1, 2]), svmqp.OneClass([[-1, 0.3], [2, 0.7], [0.1, -0.9]], nu=0.11)]
)
def test_an_optimum_of_zero(svm):
    exact = prove(reference_solution(svm, None, 1e-9, Clock())).exact
    assert (exact.objective, exact.b) == (0, 0)


@pytest.mark.parametrize("spacing", [1.0, 0.1])
def test_more_free_rows_than_rank(spacing):
    """Two slanted lines of points. With a spacing of 0.1 they are straight only to rounding."""
    t = np.arange(20) * spacing
    X = np.vstack([np.column_stack([t, -t]), np.column_stack([t + 1, 1 - t])])
    signs = np.repeat([-1, 1], 20)
    spread = with_answer(solve(HardMargin(X, signs)), alpha=np.full(40, 0.05))
    exact = prove(spread).exact
    rows = np.vectorize(F, otypes=[object])(X)
    w, alpha = np.array(exact.w), np.array(exact.alpha)
    margins = signs * (rows @ w - exact.b)
    assert min(margins) == 1
    assert min(alpha) >= 0 == alpha @ signs == alpha @ (margins - 1)
    assert list((alpha * signs) @ rows) == list(w)
    assert exact.objective == w @ w / 2
    assert (exact.objective == 1) == (spacing == 1)


@pytest.mark.parametrize("origin", [0.0, 123456781.0])
def test_rbf_against_the_closed_form(origin):
    """For two points the optimum is 1/(1 − k)."""
    proof = prove(solve(HardMargin([origin, origin + 3], [0, 1], kernel=RBF(0.1))))
    with mpmath.workdps(80):
        optimum = F(str(1 / (1 - mpmath.exp(-9 * mpmath.mpf(0.1)))))
    assert proof.lower < optimum < proof.upper
    assert proof.width < 1e-14
    assert proof.exact is None
    assert "irrational" in proof.note


def test_rbf_sum_against_a_linear_system():
    X, y = noisy_classes(8, 2)
    svm = SoftMargin(
        X, y, 0.3, kernel=RBF(0.7) + Linear(), loss=LeastSquares(), intercept_mode="none"
    )
    with mpmath.workdps(60):
        P, t = mpmath.matrix(X.tolist()), mpmath.matrix(svm.signs.tolist())
        H = P * P.T + mpmath.eye(8) / (2 * mpmath.mpf(0.3))
        for i, j in np.ndindex(8, 8):
            H[i, j] += mpmath.exp(-mpmath.mpf(0.7) * mpmath.norm(P[i, :] - P[j, :]) ** 2)
        optimum = F(str((t.T * mpmath.lu_solve(H, t))[0] / 2))
    proof = prove(solve(svm))
    assert proof.lower < optimum < proof.upper
    assert proof.width < 1e-20


def test_kernel_values_far_below_float64():
    proof = prove(solve(HardMargin([0, 1e9], [0, 1], kernel=RBF(1.0))))
    assert proof.lower <= 1 < proof.upper
    assert proof.width < 1e-30


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, 0.5, 1), RBF(0.2)], ids=repr)
def test_sparse_rows_and_the_certificate_agree(kernel):
    X, y = noisy_classes(120, 40)
    X[:, 3:] *= np.random.default_rng(1).random((120, 37)) < 0.05
    solution = solve(SoftMargin(sparse.csr_array(X), y, kernel=kernel))
    proof = prove(solution)
    assert solution.certificate.dual <= proof.lower <= proof.upper <= solution.certificate.primal
    assert proof.gap < 1e-9
    assert prove(replace(solution, svm=solution.svm.replace(X=X))) == proof


def test_a_wrong_rbf_solution_has_wide_true_bounds():
    solution = solve(SoftMargin(*noisy_classes(40, 3), kernel=RBF(0.5)))
    tight = prove(solution)
    loose = prove(with_answer(solution, alpha=3 * solution.alpha[::-1] - 1, b=2.0))
    assert loose.lower < tight.lower <= tight.upper < loose.upper
    assert loose.width > 0.1


def test_a_model_that_does_not_separate_bounds_nothing_from_above():
    proof = prove(
        with_answer(solve(HardMargin([0, 1, 3, 5], Y)), alpha=np.array([0, 0.5, 0.5, 0]), b=-2.0)
    )
    assert (proof.lower, proof.upper, proof.width) == (F(1, 2), math.inf, math.inf)
    assert "inf" in repr(proof)


def test_classes_that_are_not_separable_have_no_exact_optimum():
    solution = replace(solve(HardMargin([0, 1, 3, 5], Y)), svm=HardMargin([0, 3, 1, 5], Y))
    with pytest.raises(UnprovableError, match="not separable"):
        prove(solution, exact=True)


def test_a_long_optimum_prints_briefly():
    proof = prove(solve(SoftMargin(*noisy_classes(80, 6), kernel=Polynomial(3, 0.3, 1))))
    assert proof.exact.objective.denominator > 10**4300
    assert len(repr(proof) + repr(proof.exact)) < 250


class Difference(svmqp.kernels.Sum):
    def block(self, A, B):
        return self.left.block(A, B) - self.right.block(A, B) / 2


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"kernel": Laplacian(1.0)}, "no rigorous evaluation"),
        ({"kernel": Precomputed(), "X": np.eye(4)}, "no rigorous evaluation"),
        ({"kernel": Polynomial(1, coef0=-1)}, "positive semidefinite"),
        ({"kernel": Difference(Linear(), Linear())}, "no rigorous evaluation"),
        ({"loss": Logistic()}, "its own dual QP"),
        ({"penalty": "l1"}, "dual QP"),
        ({"kernel": RBF(1.0)}, "irrational"),
    ],
)
def test_refusals_say_why(changes, reason):
    solution = solve(SoftMargin([0, 1, 3, 5], Y))
    with pytest.raises(UnprovableError, match=reason):
        prove(replace(solution, svm=solution.svm.replace(**changes)), exact=True)


def test_bad_arguments():
    svm = SoftMargin([0, 1, 3, 5], Y)
    with pytest.raises(svmqp.InputError, match="Solve it first"):
        prove(svm)
    with pytest.raises(UnprovableError, match="NaN"):
        prove(with_answer(solve(svm), b=math.nan))


def test_nu_a_rounding_past_its_limit():
    """The float 0.4 is more than 2/5."""
    svm = svmqp.NuMargin([*range(8), 9, 10], [0] * 8 + [1] * 2, nu=0.4)
    with pytest.raises(UnprovableError, match="nextafter"):
        prove(solve(svm))
    assert prove(solve(svm.replace(nu=math.nextafter(0.4, 0)))).exact is not None


@pytest.mark.parametrize(
    ("name", "value"), [("OPERATION_WORK", pivoting.MOST_WORK), ("MOST_FREE_VARIABLES", 1)]
)
def test_past_the_exact_limits_the_bounds_remain(monkeypatch, name, value):
    monkeypatch.setattr(pivoting, name, value)
    solution = solve(SoftMargin([0, 1, 2, 6], Y, C=0.25))
    proof = prove(solution)
    assert proof.exact is None
    assert "Use the bounds" in proof.note
    assert proof.lower <= F(17, 36) <= proof.upper
    with pytest.raises(svmqp.TooLargeError):
        prove(solution, exact=True)


def test_too_many_kernel_values(monkeypatch):
    monkeypatch.setattr(proving, "MOST_ENCLOSED_VALUES", 7)
    with pytest.raises(svmqp.TooLargeError, match="the limit is 7"):
        prove(solve(SoftMargin([0, 1, 3, 5], Y, kernel=RBF(1.0))))


def test_without_flint_the_error_names_the_extra():
    script = (
        "import sys; sys.modules['flint'] = None; import svmqp;"
        "svmqp.prove(svmqp.solve(svmqp.SoftMargin([0, 1], [0, 1])))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install python-flint" in result.stderr.splitlines()[-1]
