import pickle
from unittest.mock import Mock

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp import SoftMargin, Variant, solve
from svmqp.builders import restating
from svmqp.conventions import MeanLoss, standard_C
from svmqp.errors import InputError
from svmqp.kernels import RBF, Landmarks, Linear, Polynomial, Precomputed
from svmqp.losses import HuberHinge, Logistic, SquaredHinge
from svmqp.study import NoDerivativeError, exact_path, gradients

Z, WEIGHTS = np.array([[0.3, -0.2], [1.1, 0.4], [-0.8, 0.9]]), np.array([1.0, -0.5, 2.0])
STEP = 1e-6
RBF1 = {"kernel": RBF(0.7)}
OTHERS = {
    "hard": lambda X, y, t: svmqp.HardMargin(X, y, kernel=RBF(2.0)),
    "squared hinge": lambda X, y, t: SoftMargin(X, y, loss=SquaredHinge()),
    "huber": lambda X, y, t: SoftMargin(X, y, loss=HuberHinge(0.5), **RBF1),
    "logistic": lambda X, y, t: SoftMargin(X, y, loss=Logistic(), **RBF1),
    "nu": lambda X, y, t: svmqp.NuMargin(X, y, 0.57, **RBF1),
    "nu regression": lambda X, y, t: svmqp.NuRegression(X, t, 1.3, 0.47, **RBF1),
    "one class": lambda X, y, t: svmqp.OneClass(X, 0.41, **RBF1),
    "standardised": lambda X, y, t: SoftMargin(
        X, y, preparation=svmqp.Preparation(standardize=True), **RBF1
    ),
    "nu, as a variant": lambda X, y, t: Variant(
        svmqp.NuMargin(X, y, 0.57, **RBF1), lambda p: p.extend(cost=cp.square(p.b))
    ),
    "ordinal, precomputed": lambda X, y, t: svmqp.Ordinal(
        RBF(0.7)(X), np.digitize(t, [-0.5, 0.5]), 2.3, kernel=Precomputed()
    ),
    "l1 on landmarks": lambda X, y, t: SoftMargin(
        X, y, 2.3, penalty="l1", kernel=Landmarks(RBF(0.7), Z)
    ),
    "further points": lambda X, y, t: svmqp.variants.universum(SoftMargin(X, y, **RBF1), Z + 1),
    "sphere": lambda X, y, t: svmqp.SVDD(X[:6], 0.41, kernel=Polynomial(2, 0.5, 1)),
}


def differences(changed, at, points=Z, weights=WEIGHTS):
    """From above and from below, by plain solves."""
    values = [at + STEP, at, at - STEP][: 3 if at else 2]
    totals = [np.sum(weights * solve(changed(each)).decision_function(points)) for each in values]
    return -np.diff(totals) / STEP


def check(found, one_sided):
    if np.isnan(found):
        assert len(one_sided) == 1 or np.abs(one_sided).max() > 1e3 or np.ptp(one_sided) > 1e-3
    else:
        assert one_sided == pytest.approx(found, rel=1e-3, abs=1e-6)


def check_all(svm):
    points = svm.X[:3] if svm.kernel.is_pairwise else Z
    found = gradients(solve(svm), points, WEIGHTS)

    def weighted(row, weight):
        return svm.replace(sample_weight=np.where(every == row, weight, svm.sample_weight))

    if svm.setting("C") is not None:
        C = standard_C(svm.C, svm.sample_weight)
        check(found.C, differences(lambda C: svm.replace(C=C), C, points))
    if isinstance(svm.kernel, RBF):
        expected = differences(lambda gamma: svm.replace(kernel=RBF(gamma)), svm.kernel.gamma)
        check(found.kernel["gamma"], expected)
    every = np.arange(svm.n_samples)
    for row in every[:4]:
        expected = differences(lambda s, row=row: weighted(row, s), svm.sample_weight[row], points)
        check(found.sample_weight[row], expected)


@pytest.mark.filterwarnings("ignore:There is no derivative")
def test_they_agree_with_differences(problem):
    check_all(problem)


@pytest.mark.filterwarnings("error:There is no derivative")
@pytest.mark.parametrize("name", OTHERS)
def test_other_problems(data, name):
    check_all(OTHERS[name](*data))


def test_each_parameter_of_a_combined_kernel(data):
    def problem(a=0.7, b=0.4, c=0.5, d=1.0, e=0.3):
        kernel = RBF(a) * Polynomial(2, c, d) + b * Landmarks(RBF(e)) + Linear()
        return SoftMargin(*data[:2], 0.9, kernel=kernel)

    found = gradients(solve(problem()), Z, WEIGHTS).kernel
    names = {
        "left.left.left.gamma": ("a", 0.7),
        "left.left.right.gamma": ("c", 0.5),
        "left.left.right.coef0": ("d", 1.0),
        "left.right.kernel.kernel.gamma": ("e", 0.3),
        "left.right.factor": ("b", 0.4),
    }
    assert found.keys() == names.keys()
    for name, (key, value) in names.items():
        expected = differences(lambda value, key=key: problem(**{key: value}), value)
        assert expected == pytest.approx(found[name], rel=1e-4)


def test_a_variants_parameters(data):
    def change(p, most, price):
        return p.extend([cp.abs(p.scores) <= most], cost=price * cp.square(p.b))

    def problem(most=0.8, price=0.3, C=30.0, gamma=0.7):
        svm = SoftMargin(*data[:2], MeanLoss(C), kernel=RBF(gamma))
        return Variant(svm, change, {"most": most, "price": price})

    found = gradients(solve(problem(most=cp.Parameter(value=0.8))), Z, WEIGHTS)
    slopes = {**found.params, **found.kernel, "C": found.C / 32}
    for key, value in {"most": 0.8, "price": 0.3, "C": 30.0, "gamma": 0.7}.items():
        expected = differences(lambda value, key=key: problem(**{key: value}), value)
        assert abs(slopes[key]) > 1e-4
        assert expected == pytest.approx(slopes[key], rel=1e-4)


def test_a_breakpoint_has_no_derivative(data):
    svm = SoftMargin(*data[:2], **RBF1)
    path = exact_path(svm, 0.5, 10)
    for C in path.breakpoints:
        for solution in (path(C), solve(svm.replace(C=C))):
            with pytest.raises(NoDerivativeError, match="breakpoint"):
                gradients(solution, Z)
        assert np.isfinite(gradients(path(C * (1 + 1e-6)), Z).C)
    with pytest.raises(NoDerivativeError):
        gradients(solve(Variant(svm.replace(C=C), lambda p: p.extend([p.b <= 9]))), Z)


def test_an_empty_margin_has_none_by_the_weights():
    """w = 4C, and b is midway, so f(5) = 12C."""
    found = gradients(solve(SoftMargin([0, 4], [0, 1], 0.01)), [5])
    assert pytest.approx(12) == found.C
    with pytest.warns(RuntimeWarning, match="2 of the 2 sample weights"):
        assert np.isnan(found.sample_weight).all()


def test_refusals(data):
    X, y, _ = data
    svm = SoftMargin(X, y)
    for arguments, words in [
        ((svm, Z), "Expected a solution"),
        ((solve(svm), Z, [1, 2]), "weights"),
        ((solve(svmqp.svms.describe(SoftMargin, X, np.arange(16) % 3)), Z), "Each machine"),
    ]:
        with pytest.raises(InputError, match=words):
            gradients(*arguments)


def test_rows_far_from_the_origin_lose_no_digits(data):
    near, far = (
        gradients(solve(SoftMargin(data[0] + shift, data[1], 0.7)), Z + shift) for shift in (0, 1e5)
    )
    assert far.sample_weight == pytest.approx(near.sample_weight, abs=1e-8)


def test_a_polynomial_on_large_rows_loses_no_digits():
    """The margin's rows fix a cubic whatever γ is, though the kernel's values are 10¹⁰."""
    X = 30 * np.random.default_rng(0).normal(size=(100, 3))
    solution = solve(SoftMargin(X[:, 1:], X[:, 0] > 0, kernel=Polynomial(3, 1.0, 1.0)))
    found = gradients(solution, 30 * Z, WEIGHTS).kernel
    assert found == pytest.approx({"gamma": 0, "coef0": 0}, abs=1e-6)


def test_a_whole_number_is_a_parameter_unless_it_is_a_count(data):
    def change(p, C, rows):
        return p.extend(cost=C * cp.sum(cp.abs(p.y - p.scores)[np.eye(16)[:rows].any(axis=0)]) / 2)

    X, _, t = data
    variant = Variant(svmqp.Blank(X, t, **RBF1), change, {"C": 3, "rows": 16})
    found = gradients(solve(variant), Z)
    expected = gradients(solve(svmqp.Quantile(X, t, 3, **RBF1)), Z).C
    assert found.params == {"C": pytest.approx(expected)}
    assert found.params["C"] == found.C


@pytest.mark.parametrize("standardize", [False, True])
def test_a_variants_weights_are_taken_together_where_they_only_scale_costs(
    data, standardize, monkeypatch
):
    preparation = svmqp.Preparation(standardize=standardize)
    settings = {"class_weight": "balanced", "preparation": preparation, **RBF1}
    svm = SoftMargin(data[0][:9], data[1][:9], MeanLoss(21.0), **settings)
    expected = gradients(solve(svm), Z, WEIGHTS).sample_weight
    found = gradients(solve(Variant(svm, lambda p: p)), Z, WEIGHTS)
    build = Mock(wraps=restating.primal_for_derivation)
    monkeypatch.setattr(restating, "primal_for_derivation", build)
    assert found.sample_weight == pytest.approx(expected, abs=1e-7)
    assert (build.call_count > 9) == standardize


def test_a_variant_with_an_empty_margin_has_none_by_the_weights():
    """b is midway, so it jumps as far for a tilt one way as the other."""
    variant = Variant(SoftMargin([0, 4], [0, 1], 0.01), lambda p: p.extend([p.w <= 0.02]))
    found = gradients(solve(variant), [2])
    with pytest.warns(RuntimeWarning, match="2 of the 2 sample weights"):
        assert np.isnan(found.sample_weight).all()


def test_later_changes_to_the_inputs_leave_the_weights_slopes_alone(data):
    price, points = cp.Parameter(nonneg=True, value=0.5), Z.copy()
    svm = SoftMargin(*data[:2], **RBF1)
    solution = solve(Variant(svm, lambda p: p.extend(cost=price * p.weights @ p.zeta)))
    expected, found = gradients(solution, points).sample_weight, gradients(solution, points)
    price.value, points[:] = 2.0, 0.0
    assert found.sample_weight == pytest.approx(expected)


def check_params(variant):
    """As numbers, and as parameters."""
    given = variant.params
    parameters = {key: cp.Parameter(np.shape(v), value=v, pos=True) for key, v in given.items()}
    for each in (variant, variant.replace(params=parameters)):
        for key, slopes in gradients(solve(each), Z, WEIGHTS).params.items():
            assert np.abs(slopes).max() > 1e-3
            for at, value in enumerate(np.ravel(given[key])[:5]):

                def changed(new, key=key, at=at):
                    values = np.array(given[key])
                    values.flat[at] = new
                    return variant.replace(params=given | {key: values})

                assert differences(changed, value) == pytest.approx(
                    np.ravel(slopes)[at], rel=1e-4, abs=1e-6
                )


CHANGES = {
    "equal to other constants": (
        lambda p, a, c: p.extend(cost=c * cp.sum(cp.pos(cp.abs(p.y - p.scores) - a / 4))),
        {"a": 1.0, "c": 1.0},
    ),
    "held by an atom": (
        lambda p, a: p.extend(cost=cp.sum(cp.huber(p.y - p.scores, a)) + a * cp.square(p.b)),
        {"a": 0.4},
    ),
    "in a norm and a denominator": (
        lambda p, a, c: p.extend(
            cost=a * p.norm_squared + cp.quad_over_lin(p.y - p.scores, c) + a * c * p.b
        ),
        {"a": 0.4, "c": 0.7},
    ),
    "an entry for each row": (
        lambda p, a, c: p.extend(cost=c @ cp.square(p.y - p.scores - 2 * a)),
        {"a": np.linspace(0.1, 1, 16), "c": np.linspace(1, 2, 16)},
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_wherever_a_parameter_enters(data, name):
    check_params(Variant(svmqp.Blank(data[0], data[2], **RBF1), *CHANGES[name]))


def test_a_variants_gradients_make_nothing_canonical_again(data, monkeypatch):
    def change(p, most, tau):
        return p.extend([cp.abs(p.scores) <= most], cost=cp.pos(tau - 1 - p.b))

    params = {"most": 0.8, "tau": cp.Parameter(value=1.3)}
    solution = solve(Variant(SoftMargin(*data[:2], **RBF1), change, params))
    expected = gradients(solution.on(solution.svm.replace()), Z)
    weights = expected.sample_weight
    monkeypatch.delattr(svmqp.builders.cvxpy_internals, "canonical_qp")
    found = gradients(solution, Z)
    assert found.params == pytest.approx(expected.params)
    assert found.sample_weight == pytest.approx(weights)


def test_a_solution_that_was_sent_has_the_same(data):
    solution = solve(svmqp.CrammerSinger(data[0], np.arange(16) % 3, 2.3, **RBF1))
    weights = np.outer(WEIGHTS, [1, -2, 0.5])
    found = gradients(pickle.loads(pickle.dumps(solution)), Z, weights)
    expected = differences(lambda C: solution.svm.replace(C=C), 2.3, Z, weights)
    assert expected == pytest.approx(found.C, rel=1e-4)


def test_a_parameter_that_has_changed_since_the_solve_is_refused(data):
    most = cp.Parameter(value=0.8)
    solution = solve(Variant(SoftMargin(*data[:2]), lambda p: p.extend([p.scores <= most])))
    most.value = 0.5
    with pytest.raises(InputError, match="Solve it again"):
        gradients(solution, Z)


def test_a_threshold_that_no_row_holds_has_no_derivative_by_the_weights():
    """w = 4C whatever the threshold, but any change of one weight takes that to a row."""
    found = gradients(solve(svmqp.Ordinal([0, 4], [0, 1], 0.01)), [5])
    assert pytest.approx(20) == found.C
    with pytest.warns(RuntimeWarning, match="2 of the 2 sample weights"):
        assert np.isnan(found.sample_weight).all()


def test_a_constraint_that_b_cancels_from_does_not_hold_it(data):
    X, y, _ = data
    variant = svmqp.variants.fairness(SoftMargin(X, y, 0.013), X[:, 0] > 0.1, 0.001)
    with pytest.raises(NoDerivativeError, match="b is not unique"):
        gradients(solve(variant), Z)
