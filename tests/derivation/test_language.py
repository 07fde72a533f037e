"""What a variant can say, what comes back by name, and how it is refused."""

import pickle
import tracemalloc
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import svmqp
from svmqp import Blank, HardMargin, NuMargin, SoftMargin, Variant
from svmqp.builders import derivations
from svmqp.kernels import RBF, Linear, Polynomial, Precomputed
from svmqp.recovery import shared_prices
from svmqp.solving import solve_quietly

random = np.random.default_rng(1)
X, Z, NEW = (random.normal(size=(count, 3)) for count in (45, 6, 7))
SIGNAL = X @ [1.5, -1, 0.5] + 0.8 * random.normal(size=45)
y, RANKS = np.sign(SIGNAL), np.digitize(SIGNAL, [-1, 1])
KERNEL = RBF(gamma=0.4)
SOFT = SoftMargin(X, y, C=2.0, kernel=KERNEL)


def near_zero(p, Z=Z):
    return p.extend({"near": cp.abs(p.f(Z)) <= 0.05})


def joint(p):
    own = np.eye(3)[p.y]
    worst = cp.max(1 - own + p.scores, axis=1)
    return p.extend(cost=cp.sum(worst) - cp.sum(cp.multiply(own, p.scores)))


def ordinal(p, C):
    cuts = cp.Variable(2, name="cuts")
    losses = [cp.pos(1 - cp.multiply(np.where(p.y > k, 1, -1), p.scores - cuts[k])) for k in (0, 1)]
    return p.extend(cost=C * cp.sum(losses[0] + losses[1]))


def rank(scores, variables):
    return np.searchsorted(variables["cuts"], scores)


@pytest.mark.parametrize(
    "svm",
    [
        SOFT,
        SOFT.replace(sample_weight=np.arange(45) % 3),
        SOFT.replace(kernel=Linear(), intercept_mode="penalized"),
        SOFT.replace(C=svmqp.conventions.Lambda(0.01)),
        SOFT.replace(kernel=Polynomial(degree=2)),
        SoftMargin(KERNEL.block(X, X), y, kernel=Precomputed()),
        SoftMargin(sparse.csr_array(X), y),
        HardMargin(X, y, kernel=KERNEL),
        NuMargin(X, y, nu=0.6, kernel=KERNEL),
        svmqp.Regression(X, SIGNAL, kernel=KERNEL),
        svmqp.NuRegression(X, SIGNAL),
        svmqp.OneClass(X, nu=0.3, kernel=KERNEL),
    ],
    ids=repr,
)
def test_a_derived_dual_agrees_with_the_one_stated_by_hand(svm):
    derived, plain = svmqp.solve(Variant(svm, lambda p: p), "ENGINE"), svmqp.solve(svm)
    assert derived.objective == pytest.approx(plain.objective, rel=1e-9)
    assert derived.support.tolist() == plain.support.tolist()
    assert_allclose(derived.alpha, plain.alpha, atol=1e-7)
    assert_allclose(derived.scores + derived.b, plain.scores + plain.b, atol=1e-7)
    assert plain.b_interval[0] - 1e-7 <= derived.b <= plain.b_interval[1] + 1e-7


def test_a_plain_hinge_presolves_to_one_box_for_each_row_and_one_sum():
    for svm in (SOFT, Variant(Blank(X, y), lambda p: p.extend(cost=cp.norm1(p.y - p.scores)))):
        qp = derivations.derive(svm).dual.qp
        assert (qp.size, len(qp.sums), qp.gram) == (45, 1, svm.gram)


@pytest.mark.parametrize("kernel", [Linear(), KERNEL], ids=repr)
def test_a_cap_on_the_slacks_presolves_to_boxes(kernel):
    plain = svmqp.SVDD(X, 0.5, kernel=kernel)
    cap = svmqp.solve(plain).zeta.max() / 2
    variant = Variant(plain, lambda p: p.extend({"cap": p.zeta <= cap}))
    assert len(derivations.derive(variant).dual.qp.sums) == 1
    solution = svmqp.solve(variant)
    assert (solution.status, solution.solver) == ("optimal", "ENGINE")
    assert solution.objective == pytest.approx(svmqp.primal(variant).solve("CLARABEL"), rel=1e-6)
    assert solution.multipliers["cap"].max() > 0


def test_variables_and_multipliers_come_back_by_name(by_hand):
    def change(p):
        width = cp.Variable(name="width")
        named = {"low": p.scores[:5] >= -1.3 * width - 0.1, "mean": cp.sum(p.scores) == 3}
        return p.extend(named, cost=9 * cp.square(width))

    variant = Variant(SOFT, change)
    solution, oracle = svmqp.solve(variant, "ENGINE"), by_hand(variant)
    assert list(solution.variables) == ["b", "zeta", "width"]
    assert solution.variables["width"] == pytest.approx(-(solution.scores[:5].min() + 0.1) / 1.3)
    assert_allclose(solution.variables["zeta"], oracle.zeta.value, atol=1e-6)
    assert solution.multipliers.keys() == oracle.named.keys()
    for name, constraint in oracle.named.items():
        assert_allclose(solution.multipliers[name], constraint.dual_value, atol=1e-5)


def test_entries_of_w_that_a_term_holds_at_zero_are_exactly_zero():
    svm = SoftMargin(X, y)
    assert svmqp.solve(Variant(svm, lambda p: p.extend([p.w >= 0]))).w[1] == 0
    assert svmqp.solve(Variant(svm, lambda p: p.extend(cost=16 * cp.norm1(p.w)))).w[2] == 0


@pytest.mark.parametrize("kernel", [KERNEL, Linear()], ids=repr)
@pytest.mark.parametrize("arguments", [{}, {"solver": "CLARABEL", "polish": False}], ids=str)
def test_the_model_includes_further_points(kernel, arguments, by_hand, tmp_path):
    variant = Variant(SOFT.replace(kernel=kernel), near_zero, {"Z": Z[:2]})
    solution, oracle = svmqp.solve(variant, **arguments), by_hand(variant, Z, NEW)
    assert_allclose(solution.decision_function(NEW), oracle.f(NEW).value, atol=1e-4)
    solution.save(tmp_path / "model")
    assert (svmqp.load(tmp_path / "model").predict(NEW) == solution.predict(NEW)).all()


def test_each_of_many_machines_keeps_its_own_further_points():
    many = svmqp.ManyClasses(SoftMargin, X, RANKS, kernel=KERNEL, change=near_zero)
    fit = svmqp.solve(many)
    assert np.abs(fit.model.machine_scores(Z)).max() == pytest.approx(0.05)
    for scores, own in zip(fit.model.machine_scores(NEW).T, fit.solutions, strict=True):
        assert_allclose(scores, own.decision_function(NEW), atol=1e-12)


def test_changes_stack_and_apply_to_many_classes(by_hand):
    def floor(p, least):
        return p.extend({"floor": p.b >= least})

    stacked = Variant(Variant(SOFT, near_zero, {"Z": Z}), floor, {"least": 0.5})
    oracle = by_hand(Variant(SOFT, lambda p: floor(near_zero(p), 0.5)), Z)
    assert svmqp.solve(stacked).objective == pytest.approx(oracle.objective, rel=1e-8)
    assert svmqp.tune(stacked, params={"least": [0, 9]}, cv=2).best_row.status == "optimal"
    many = svmqp.describe(SoftMargin, X, RANKS, kernel=KERNEL)
    fit = svmqp.solve(Variant(Variant(many, near_zero, {"Z": Z}), floor, {"least": 0.5}))
    assert np.abs(fit.model.machine_scores(Z)).max() == pytest.approx(0.05)
    assert min(each.b for each in fit.solutions) == pytest.approx(0.5)


def test_new_points_on_a_builders_problem_may_mix_its_expressions(by_hand):
    p = svmqp.primal(SOFT)
    q = near_zero(p)
    q = q.extend([q.f(NEW) <= 0.5, p.scores[0] >= 2], cost=cp.sum_squares(p.w))
    q.solve("CLARABEL")

    def change(p):
        more = [p.f(NEW) <= 0.5, p.scores[0] >= 2]
        return near_zero(p).extend(more, cost=p.norm_squared)

    optimum = by_hand(Variant(SOFT, change), Z, NEW).objective
    assert q.value == pytest.approx(optimum, rel=1e-6)
    assert svmqp.recover(q).objective == pytest.approx(optimum, rel=1e-8)
    with pytest.raises(svmqp.InputError, match="no builder made"):
        cp.Problem(p.objective, [*p.constraints, p.f(Z) >= 0]).solve()


def test_new_points_are_given_as_the_rows_were():
    scale, steps = np.array([1e3, 1, 1e-3]), svmqp.Preparation(standardize=True)
    svm = SoftMargin(X * scale + 5, y, kernel=KERNEL, preparation=steps)
    solution = svmqp.solve(
        Variant(svm, lambda p: near_zero(p, np.vstack([p.X[:2], Z * scale + 5])))
    )
    assert np.abs(solution.decision_function(Z * scale + 5)).max() == pytest.approx(0.05)
    assert np.abs(solution.scores[:2]).max() == pytest.approx(0.05)


def test_a_change_may_solve_a_problem_of_its_own():
    def change(p):
        p.solve("CLARABEL")
        return p.extend([p.b >= p.b.value + 0.5])

    assert svmqp.solve(Variant(SOFT, change), "ENGINE").b == pytest.approx(
        svmqp.solve(SOFT).b + 0.5
    )


def test_polishing_uses_the_parameters_as_they_were_at_the_solve():
    p, level = svmqp.primal(SOFT), cp.Parameter(value=1.0)
    p = p.extend([p.b >= level])
    p.solve("OSQP")
    level.value = 2.0
    solution = svmqp.recover(p)
    assert (solution.b, solution.trace.start) == (pytest.approx(1.0), "kept")
    assert solution.gap <= 1e-9 < 1 + solution.raw.gap


def test_several_outputs_predict_the_top_scores_class(tmp_path):
    labels = np.array(["low", "mid", "high"])[RANKS]
    for kernel in (KERNEL, Linear()):
        svm = Blank(X, labels, task="classification", outputs=3, kernel=kernel)
        solution = svmqp.solve(Variant(svm, joint))
        assert (solution.scores.shape, solution.alpha.shape) == ((45, 3), (45, 3))
        assert (solution.predict(X) == svm.classes[solution.scores.argmax(axis=1)]).all()
        assert (solution.predict(X) == labels).mean() > 0.6
        solution.save(tmp_path / "model")
        assert (svmqp.load(tmp_path / "model").predict(NEW) == solution.predict(NEW)).all()
        assert "support vectors" in str(solution)
    assert_allclose(X @ solution.w - solution.b, solution.scores)


def test_several_outputs_in_regression_match_the_closed_form(tmp_path):
    Y = np.column_stack([SIGNAL, X[:, 0] ** 2])
    svm = Blank(X, Y, outputs=2, kernel=KERNEL, intercept_mode="none")
    solution = svmqp.solve(Variant(svm, lambda p: p.extend(cost=cp.sum_squares(p.y - p.scores))))
    expected = KERNEL.block(NEW, X) @ np.linalg.solve(KERNEL.block(X, X) + np.eye(45) / 2, Y)
    solution.save(tmp_path / "model")
    assert_allclose(svmqp.load(tmp_path / "model").predict(NEW), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", [KERNEL, Linear()], ids=repr)
@pytest.mark.parametrize("share", [0, 1])
def test_each_output_may_have_its_own_cost_on_w(kernel, share, by_hand):
    def change(p):
        apart = cp.sum_squares(p.w[:, 0] - share * p.w[:, 1]) + 3 * cp.sum_squares(2 * p.w[:, 2])
        return joint(p).extend(cost=apart)

    variant = Variant(Blank(X, RANKS, task="classification", outputs=3, kernel=kernel), change)
    solution = svmqp.solve(variant)
    assert solution.solver == ("CLARABEL" if share and kernel is KERNEL else "ENGINE")
    assert solution.objective == pytest.approx(by_hand(variant).objective, rel=1e-7)
    assert_allclose(solution.decision_function(X), solution.scores, atol=1e-9)


def test_a_prediction_rule_is_used_in_tuning_and_must_be_given_to_a_loaded_model(tmp_path):
    variant = Variant(Blank(X, RANKS, intercept_mode="none"), ordinal, {"C": 1.0}, predict=rank)
    solution = svmqp.solve(variant)
    expected = np.digitize(NEW @ solution.w, solution.variables["cuts"])
    assert solution.predict(NEW).tolist() == expected.tolist()
    assert pickle.loads(pickle.dumps(solution.model)).predict(NEW).tolist() == expected.tolist()
    solution.save(path := tmp_path / "model")
    assert svmqp.load(path, predict=rank).predict(NEW).tolist() == expected.tolist()
    assert list(svmqp.load(path).variables) == ["cuts"]
    with pytest.raises(svmqp.InputError, match="Give the rule again"):
        svmqp.load(path).predict(NEW)
    # Only whole ranks can be scored for accuracy.
    assert (
        svmqp.tune(variant, C=[1.0, 9.0], cv=3, scoring="accuracy").best_row.validation_score > 0.5
    )


@pytest.mark.parametrize("kind", [np.array, sparse.coo_array])
def test_pair_data_is_sliced_both_ways(kind):
    seen, pairs = [], np.arange(45.0)[:, None] + 100 * np.arange(45.0)

    def change(p, pairs, row):
        seen.append((sparse.csr_array(pairs).toarray() == row[:, None] + 100 * row).all())
        return p

    variant = Variant(
        SOFT, change, row_data={"row": np.arange(45)}, pair_data={"pairs": kind(pairs)}
    )
    svmqp.tune(variant, C=[1.0], cv=3)
    assert seen == [True] * 3
    with pytest.raises(svmqp.InputError, match="each pair of rows"):
        Variant(SOFT, change, pair_data={"pairs": pairs[:, :3]})


@pytest.mark.parametrize("kernel", [KERNEL, Linear()], ids=repr)
@pytest.mark.parametrize(
    "budget",
    [
        lambda p: p.extend([cp.sum(p.zeta[y > 0]) <= 2]),
        lambda p: p.extend([cp.sum(p.zeta[y > 0]) <= 99]),
        lambda p: p.extend([cp.sum(p.zeta[y > 0]) <= 3, cp.sum(p.zeta[X[:, 2] > 0]) <= 8]),
        lambda p: p.extend([cp.norm1(p.scores) <= 20]),
        lambda p: p.extend(cost=cp.square(cp.sum(p.zeta))),
    ],
)
def test_a_multiplier_that_many_boxes_share_is_searched_for(kernel, budget, by_hand, monkeypatch):
    monkeypatch.setattr(shared_prices, "MANY_EQUALITIES", 10)
    variant = Variant(SOFT.replace(kernel=kernel), budget)
    solution = svmqp.solve(variant, "ENGINE")
    assert "search on a shared multiplier" in solution.trace.route
    assert solution.objective == pytest.approx(by_hand(variant).objective, rel=1e-8)


def test_an_optimum_of_zero_is_certified():
    idle = Variant(Blank(X, y, kernel=KERNEL), lambda p: p.extend(cost=cp.sum(cp.pos(p.scores))))
    assert svmqp.solve(idle, "ENGINE").norm == 0
    for kernel in (Linear(), KERNEL):
        one_point = svmqp.solve(svmqp.SVDD([[1, 2]] * 4, kernel=kernel), "ENGINE")
        assert one_point.predict([[1, 2], [1, 2.1]]).tolist() == [1, -1]


@pytest.mark.parametrize("kernel", [KERNEL, Linear()], ids=repr)
def test_an_unfinished_answer_is_no_worse_than_w_zero(kernel):
    labels = np.arange(45) < 9
    variant = Variant(SoftMargin(X, labels, kernel=kernel), lambda p: p.extend([p.b <= 9]))
    solution = solve_quietly(variant, time_limit=0)
    # At w = 0 and b = 1, each of the nine positive rows has a slack of 2.
    assert solution.certificate.dual <= svmqp.solve(variant).objective <= solution.objective + 1e-9
    assert (solution.status, solution.objective <= 18 + 1e-9) == ("user_limit", True)


def test_a_polynomial_on_unscaled_rows_takes_further_constraints():
    rows, labels = X[:, :2] * [300, 50] + [100, 120], np.arange(45) % 2
    svm = SoftMargin(rows, labels, kernel=Polynomial(degree=3, gamma=1))
    idle = svmqp.solve(Variant(svm, lambda p: p.extend([p.zeta <= 50, p.b <= 1e4])), "ENGINE")
    assert idle.objective == pytest.approx(svmqp.solve(svm).objective, rel=1e-8)


def test_a_limit_that_dividing_by_rho_would_break_is_refused():
    svm = NuMargin(X, y, nu=0.3, kernel=KERNEL)
    with pytest.raises(svmqp.InputError, match="would then break the constraint 'near'"):
        svmqp.solve(Variant(svm, near_zero))
    scaled = svmqp.solve(Variant(svm, lambda p: p.extend([cp.abs(p.f(Z)) <= 0.05 * p.rho])))
    assert np.abs(scaled.decision_function(Z)).max() == pytest.approx(0.05)


def test_a_warm_start_is_kept():
    first = svmqp.solve(Variant(SOFT, near_zero))
    for start in (first, svmqp.solve(SOFT)):
        again = svmqp.solve(Variant(SOFT.replace(C=2.1), near_zero), start=start)
        assert (again.status, again.trace.start) == ("optimal", "kept")


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
def test_an_infeasible_variant_names_its_constraints_and_has_a_witness(solver):
    def change(p):
        named = {"up": p.f(Z) >= 1, "idle": p.b <= 99, "down": p.f(Z[2:3]) + p.f(Z[4:5]) <= 1}
        return p.extend(named)

    with pytest.raises(svmqp.InfeasibleError, match="constraints 'up' and 'down'") as caught:
        svmqp.solve(Variant(SOFT, change), solver)
    assert_allclose(caught.value.witness["up"], [0, 0, 1, 0, 1, 0], atol=1e-6)
    assert_allclose(caught.value.witness["down"], 1, atol=1e-6)


def test_an_unbounded_variant_names_what_moves():
    def change(p):
        rho = cp.Variable(name="rho")
        margin = cp.multiply(p.y, p.scores) >= rho - p.zeta
        return p.extend(replace={"margin": margin}, cost=-100 * rho)

    with pytest.raises(svmqp.UnboundedError, match="'rho'") as caught:
        svmqp.solve(Variant(SOFT, change))
    step = caught.value.witness
    assert (-y * step.get("b", 0) >= step["rho"] - step["zeta"] - 1e-9).all()
    assert 2 * step["zeta"].sum() - 100 * step["rho"] < 0


def test_a_term_that_makes_no_qp_is_named_and_goes_to_a_backend():
    variant = Variant(SOFT, lambda p: near_zero(p).extend(cost=cp.norm(p.w)))
    solution = svmqp.solve(variant)
    assert (solution.solver, solution.status) == ("CLARABEL", "optimal")
    assert "The cost Pnorm" in solution.trace.stopped
    assert np.abs(solution.decision_function(Z)).max() == pytest.approx(0.05, abs=1e-6)
    with pytest.raises(svmqp.NoDualError, match="Pnorm"):
        svmqp.dual(variant)


def test_the_derived_matrices_have_the_primals_optimum(by_hand):
    variant = Variant(SOFT, lambda p: near_zero(p).extend(cost=7))
    qp = svmqp.matrices(variant)
    x = cp.Variable(len(qp.q))
    ends = [
        x[qp.lb > -np.inf] >= qp.lb[qp.lb > -np.inf],
        x[qp.ub < np.inf] <= qp.ub[qp.ub < np.inf],
    ]
    cost = cp.quad_form(x, cp.psd_wrap(qp.P)) / 2 + qp.q @ x + qp.constant
    minimum = cp.Problem(cp.Minimize(cost), [*ends, qp.A @ x == qp.b]).solve("CLARABEL")
    assert -minimum == pytest.approx(by_hand(variant, Z).objective, rel=1e-6)


@pytest.mark.parametrize(
    "slip",
    [
        lambda qp: replace(qp, target=qp.target * 1.001),
        lambda qp: replace(qp, upper=qp.upper * 1.001),
        lambda qp: replace(qp, upper=qp.upper * 0.999),
        lambda qp: replace(qp, sums=qp.sums + 1e-3),
        lambda qp: replace(qp, ridge=qp.ridge + 1e-3),
        lambda qp: replace(qp, constant=qp.constant + 1e-3),
    ],
)
def test_a_slip_in_the_derivation_is_never_called_optimal(slip, monkeypatch):
    class Slipping(derivations.DerivedDual):
        def __init__(self, program):
            super().__init__(program)
            self.qp = slip(self.qp)

    right = svmqp.solve(Variant(SOFT, near_zero)).objective
    monkeypatch.setattr(derivations, "DerivedDual", Slipping)
    solution = solve_quietly(Variant(SOFT, near_zero), "ENGINE")
    assert solution.status != "optimal" or solution.objective == pytest.approx(right, rel=1e-12)
    assert solution.certificate.dual <= right * (1 + 1e-12)


def test_a_slip_in_compiling_is_caught_by_the_users_own_expressions(monkeypatch):
    compiled = derivations.compiled_qp
    monkeypatch.setattr(
        derivations, "compiled_qp", lambda p: (qp := compiled(p))._replace(h=qp.h + 1e-4)
    )
    assert solve_quietly(Variant(SOFT, near_zero), "ENGINE").status != "optimal"


def test_no_matrix_of_rows_by_rows_is_formed():
    rows = np.random.default_rng(0).normal(size=(7000, 2))
    svm = SoftMargin(rows, rows[:, 0] > 0, kernel=KERNEL)
    variant = Variant(svm, lambda p: p.extend([p.scores - cp.mean(p.scores) <= 9]))
    tracemalloc.start()
    derivations.derive(variant)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7000**2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Blank(X, RANKS, task="classification"), r"Use outputs=3"),
        (lambda: Blank(X, X, outputs=2), "a column for each of 2"),
        (lambda: Blank(X, task="ranking"), "task"),
        (lambda: Variant(SOFT, near_zero, {"Z": Z[:, :2]}), "shape"),
        (lambda: Variant(SOFT, near_zero, {"Z": Z}, {"Z": X}), "more than once"),
        (lambda: Variant(SOFT, lambda p: p.extend([p.X @ p.w >= 0])), "single entries"),
        (lambda: Variant(SOFT, lambda p: p.function("rbf")), "kernel"),
        (
            lambda: Variant(
                SoftMargin(X @ X.T, y, kernel=Precomputed()), near_zero, {"Z": X @ X.T}
            ),
            "precomputed",
        ),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(svmqp.InputError, match=message):
        svmqp.solve(make())
