import numpy as np
import pytest

from svmqp import HardMargin, NuMargin, OneClass, Regression, SoftMargin, solve, verify
from svmqp.kernels import RBF, Polynomial
from svmqp.losses import SquaredHinge

SEEDS = range(20)
SYMPTOMS = {"box_violated", "equality_violated"}


class Trial:
    """A random problem, on which the small solver runs with one fault or none."""

    def __init__(self, lab, seed, linear=None):
        self.lab, self.seed = lab, seed
        self.X, self.y = lab.blobs(seed)
        rng = np.random.default_rng(seed)
        self.signs, self.C, self.gamma = (
            2.0 * self.y - 1,
            rng.uniform(0.5, 3),
            rng.uniform(0.1, 0.4),
        )
        self.linear = seed % 2 == 1 if linear is None else linear
        self.K = self.X @ self.X.T if self.linear else lab.rbf(self.X, self.gamma)
        kernel = {} if self.linear else {"kernel": RBF(self.gamma)}
        self.svm = SoftMargin(self.X, self.y, self.C, **kernel)

    def solve(self, K=None, C=None, balanced=True):
        K = self.K if K is None else K
        return self.lab.interior_point(K, self.signs, C or self.C, balanced)

    def verdict(self, alpha, b, signs=None):
        """Half of the linear answers are handed over as w alone."""
        if self.seed % 4 != 3:
            return verify(self.svm, alpha=alpha, b=b)
        return verify(self.svm, w=alpha * (self.signs if signs is None else signs) @ self.X, b=b)


def b_sign(t):
    alpha, b = t.solve()
    return t.verdict(alpha, -b)


def labels_swapped(t):
    alpha, b = t.lab.interior_point(t.K, -t.signs, t.C)
    if t.linear:
        return verify(t.svm, w=alpha * -t.signs @ t.X, b=b)
    return verify(t.svm, alpha=alpha * -t.signs, b=b)


def signed_alpha(t):
    alpha, b = t.solve()
    return verify(t.svm, alpha=alpha * t.signs, b=b)


def C_scale(t):
    C = t.C * [1 / 40, 1 / 80, 0.03][t.seed % 3]
    verdict = t.verdict(*t.solve(C=C))
    # Where w is constant over a range of C, any C in it is a right finding.
    assert solve(t.svm.replace(C=verdict.findings[0].value)).norm == pytest.approx(
        solve(t.svm.replace(C=C)).norm, rel=1e-4
    )
    return verdict


def gamma_scale(t):
    t = Trial(t.lab, t.seed, linear=False)
    gamma = [t.gamma / 2, 0.5 / t.gamma**2, t.gamma * 1.37][t.seed % 3]
    alpha, b = t.solve(t.lab.rbf(t.X, gamma))
    verdict = verify(t.svm, alpha=alpha, b=b)
    assert verdict.findings[0].value == pytest.approx(gamma, rel=1e-4)
    return verdict


def squared_hinge(t):
    return t.verdict(*t.solve(t.K + np.eye(40) / (2 * t.C), np.inf))


def penalized_intercept(t):
    alpha, _ = t.solve(t.K + 1, balanced=False)
    if np.allclose(t.K @ ((alpha - t.solve()[0]) * t.signs), 0):
        # Enough rows lie on the margin to pin w and b, so only α shows the fault.
        return verify(t.svm, alpha=alpha, b=-alpha @ t.signs)
    return t.verdict(alpha, -alpha @ t.signs)


def no_intercept(t):
    return t.verdict(*t.solve(balanced=False))


def b_from_bounded(t):
    alpha, _ = t.solve()
    thresholds = t.K @ (alpha * t.signs) - t.signs
    return t.verdict(alpha, thresholds[alpha > 1e-7].mean())


def box_violated(t):
    alpha, b = t.solve()
    # A step that is not clipped.
    alpha[[np.argmax(alpha * t.signs), np.argmin(alpha * t.signs)]] += 0.1 * t.C
    return verify(t.svm, alpha=alpha, b=b)


def equality_violated(t):
    alpha, b = t.solve()
    alpha[alpha.argmax()] *= 0.9
    return verify(t.svm, alpha=alpha, b=b)


def float32_kernel(t):
    X = t.X + 100
    K = (X @ X.T).astype(np.float32).astype(np.float64)
    alpha, b = t.lab.smo(K, t.signs, t.C, tol=1e-7)
    return verify(SoftMargin(X, t.y, t.C), alpha=alpha, b=b)


def not_converged(t):
    return t.verdict(*t.lab.smo(t.K, t.signs, t.C, tol=[1e-2, 3e-3][t.seed % 2]))


FAULTS = [
    b_sign,
    labels_swapped,
    signed_alpha,
    C_scale,
    gamma_scale,
    squared_hinge,
    penalized_intercept,
    no_intercept,
    b_from_bounded,
    box_violated,
    equality_violated,
    float32_kernel,
    not_converged,
]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_gets_its_code_and_no_other_cause(lab, fault):
    code, found = fault.__name__, {}
    for seed in SEEDS:
        trial = Trial(lab, seed)
        verdict = fault(trial)
        causes = set(verdict.codes) - (SYMPTOMS if code not in SYMPTOMS else set())
        expected = {code}
        if code == "labels_swapped" and not trial.linear:
            expected.add("signed_alpha")  # An unsigned α is the same either way round.
        if verdict.optimal or causes != expected:
            found[seed] = verdict.codes
    assert not found


@pytest.mark.parametrize("seed", SEEDS)
def test_right_answers_get_no_finding(lab, seed):
    t = Trial(lab, seed)
    for alpha, b in (t.solve(), lab.smo(t.K, t.signs, t.C)):
        for verdict in (t.verdict(alpha, b), t.verdict(alpha, None)):
            assert verdict.optimal
            assert verdict.findings == ()


@pytest.mark.parametrize("seed", range(6))
def test_a_fault_shows_through_a_default_stopping_tolerance(lab, seed):
    t = Trial(lab, seed, linear=False)
    alpha, b = lab.smo(t.K, t.signs, t.C / 2, tol=1e-3)
    (finding,) = verify(t.svm, alpha=alpha, b=b).findings
    assert finding.value == t.C / 2
    assert "‖w‖² + C Σζ (Unhalved)" in finding.message
    alpha, b = lab.smo(lab.rbf(t.X, 2 * t.gamma), t.signs, t.C, tol=1e-3)
    (finding,) = verify(t.svm, alpha=alpha, b=b).findings
    assert (finding.code, finding.value) == ("gamma_scale", 2 * t.gamma)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_early_stop_is_not_blamed_on_the_settings(lab, seed):
    t = Trial(lab, seed, linear=False)
    C = t.C * 10.0 ** (seed % 5 - 3)
    for steps in (2, 8):
        alpha, _ = lab.smo(t.K, t.signs, C, steps=steps)
        (code,) = verify(t.svm.replace(C=C), alpha=alpha).codes
        assert code in ("not_converged", "unexplained")


def test_a_kernel_computed_in_float32_and_an_error_too_small_to_be_one(lab):
    t = Trial(lab, 1)
    single = (t.X + 3).astype(np.float32)
    svm = SoftMargin(single, t.y, t.C)
    # Each product is rounded, so this is not the exact kernel rounded once.
    K = sum(np.outer(column, column) for column in single.T).astype(np.float64)
    alpha, b = lab.smo(K, t.signs, t.C)
    assert verify(svm, alpha=alpha, b=b, tol=1e-8).codes == ("float32_kernel",)
    alpha, b = lab.smo(svm.X @ svm.X.T, t.signs, t.C, tol=1e-8)
    assert verify(svm, alpha=alpha, b=b, tol=1e-11).codes == ("not_converged",)


def test_several_faults_at_once(lab):
    t = Trial(lab, 0)
    alpha, b = t.solve(t.K + np.eye(40) / t.C, np.inf)
    verdict = verify(t.svm, alpha=alpha, intercept=b)
    assert set(verdict.codes) - SYMPTOMS == {"b_sign", "squared_hinge", "C_scale"}


def test_signs_are_named_even_if_the_solver_stopped_early(lab):
    t = Trial(lab, 0)
    alpha, b = lab.smo(t.K, t.signs, t.C, steps=5)
    assert verify(t.svm, alpha=alpha * t.signs, b=b).codes == ("signed_alpha", "not_converged")


def test_b_averaged_over_all_support_vectors():
    svm = SoftMargin([0, 1, 2, 6], [0, 0, 1, 1], C=0.25)
    alpha = [1 / 72, 1 / 4, 1 / 4, 1 / 72]
    assert verify(svm, alpha=alpha, b=0.75).codes == ("b_from_bounded",)
    assert verify(svm, alpha=alpha, b=0.6).codes == ("b_wrong",)


def test_a_w_that_alpha_does_not_give():
    svm = SoftMargin([0, 1, 3, 5], [0, 0, 1, 1], C=10)
    assert verify(svm, alpha=[0, 0.5, 0.5, 0], w=[3.0], b=2).codes == ("w_mismatch",)


def test_the_scaling_of_a_penalised_intercept_is_recovered(lab):
    t = Trial(lab, 1)
    alpha, _ = t.solve(t.K + 0.25, balanced=False)
    finding = verify(t.svm, alpha=alpha, b=-0.25 * alpha @ t.signs).findings[0]
    assert (finding.code, finding.value) == ("penalized_intercept", 0.5)


def test_the_plain_problem_is_recognised_too(lab):
    t = Trial(lab, 1)
    asked = t.svm.replace(loss=SquaredHinge(), intercept_mode="penalized")
    alpha, b = t.solve()
    assert verify(asked, alpha=alpha, b=b).codes == ("plain_hinge", "free_intercept")


def test_faults_in_the_other_nouns(lab):
    X, y = lab.blobs(0)
    kernel = RBF(0.3)

    def codes(asked, solved, factor=1.0):
        answer = solve(solved)
        return verify(asked, alpha=factor * answer.alpha, b=abs(factor) * answer.b).codes

    regression, one_class = Regression(X, X[:, 0] ** 2, kernel=kernel), OneClass(X, kernel=kernel)
    hard, nu = HardMargin(X, y, kernel=kernel), NuMargin(X, y, kernel=kernel)
    cubic = SoftMargin(X, y, 0.1, kernel=Polynomial(3, 0.2, 1))
    assert codes(regression, regression, -1) == ("signed_alpha",)
    assert codes(regression, regression.replace(C=0.5)) == ("C_scale",)
    assert codes(one_class, one_class, 1 / 20) == ("C_scale",)
    assert codes(nu, nu, solve(nu).level) == ("C_scale",)
    assert codes(hard, SoftMargin(X, y, 5.0, kernel=kernel)) == ("C_scale",)
    assert codes(cubic, cubic.replace(kernel=Polynomial(3, 1, 1))) == ("gamma_scale",)
    for svm in (regression, one_class, hard, nu):
        assert codes(svm, svm.replace(kernel=RBF(0.77))) == ("gamma_scale",)
