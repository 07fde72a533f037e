"""A slice of the stress campaign, and a case of each kind of fault that it has found."""

from dataclasses import replace

import numpy as np
import pytest

import svmqp
from benchmarks.stress import judge, outcomes, peer, realistic, trial
from benchmarks.stress.arithmetic import balls, extended
from benchmarks.stress.posing import Case
from benchmarks.stress.problems import further_case

FOUND = {
    131: "dividing a ν-SVM's answer by ρ rounds it after the certificate",
    228: "the same, for a nearly flat RBF kernel",
    430: "both bounds within a huge rounding allowance of zero are not a gap of zero",
    481: "with no tube, α is the difference of two large variables",
    569: "w has drifted from β by less than β's own rounding",
    685: "a ray in a block whose Decimal arithmetic meets infinite bounds",
    1250: "w = 0 leaves nothing to lean on",
    1520: "the rounding of νn moves the dual bound",
    1897: "pivoting on a block that is all rounding diverges",
    3166: "a product of kernels inherits its parts' cancellation",
    21643: "the rounding of τC moves Σαyφ(x), where φ is huge",
    31667: "a factor that has lost its digits is no evidence that a kernel is not convex",
}


def assert_sound(result):
    assert result.outcome in ("optimal", "refused") or (
        result.outcome == "warned" and not result.representable
    ), result


@pytest.mark.parametrize("seed", FOUND)
def test_a_fault_that_was_found_stays_fixed(seed):
    assert_sound(trial.run(seed))


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_hostile_problems(first):
    for seed in range(first, first + 50):
        assert_sound(trial.run(seed))


def test_the_oracle_catches_a_false_optimal(monkeypatch):
    solve = trial.svmqp.solve

    def shifted(svm):
        solution = solve(svm)
        return replace(solution, answer=replace(solution.answer, b=solution.b + 1e-3))

    monkeypatch.setattr(trial.svmqp, "solve", shifted)
    assert "false optimal" in {trial.run(seed).outcome for seed in range(5)}


@pytest.mark.parametrize("seed", [531, 1584])
def test_no_tube_and_cancelling_polynomials_are_certified(seed):
    assert trial.run(seed).outcome == "optimal"


def test_hostile_variants_and_later_nouns():
    found = [outcomes.judged(seed, further_case(seed), balls) for seed in range(25)]
    assert [each for each in found if each.outcome not in outcomes.SOLVED] == []


@pytest.mark.parametrize("seed", [17, 19, 20, 26, 49, 81, 134, 191])
def test_problems_like_users(seed):
    case = realistic.case(seed)
    assert outcomes.judged(seed, case, extended).outcome in outcomes.SOLVED


def test_the_peer_runs_only_on_what_it_can_state():
    X, y = np.arange(8.0)[:, None], np.arange(8) > 3
    nouns = svmqp.SoftMargin(X, y), svmqp.SoftMargin(X, y, intercept_mode="none"), svmqp.SVDD(X)
    times = [peer.peer_seconds(Case("", "", noun), 10) for noun in nouns]
    assert np.isfinite(times).tolist() == [True, True, False]


@pytest.mark.parametrize("kernel", [svmqp.kernels.Linear(), svmqp.kernels.RBF(0.5)])
def test_the_judge_catches_false_claims(kernel):
    X = np.random.default_rng(0).normal(size=(40, 2))
    svm = svmqp.SoftMargin(X, X[:, 0] * X[:, 1] + X[:, 0] > 0, kernel=kernel)
    solution = svmqp.solve(svm)
    moved = replace(solution, answer=replace(solution.answer, b=solution.b + 1e-6))
    high = replace(solution.certificate, dual=solution.objective * (1 + 1e-12))
    claims = solution, moved, replace(solution, certificate=high)
    verdicts = [judge.verdict(svm, None, claim, extended)[0] for claim in claims]
    assert verdicts == ["optimal", "false optimal", "false bounds"]
    error = svmqp.NotSeparableError("", np.where(svm.y, 1 / svm.y.sum(), 1 / (~svm.y).sum()))
    assert judge.refusal(svm, None, error, extended) == "false NotSeparableError"


def test_a_nu_margin_that_falls_back_on_w_0_keeps_alpha_in_its_box():
    svm = trial.problem(1105)[0]
    with pytest.warns(svmqp.NotOptimalWarning):
        assert (svmqp.solve(svm).alpha <= svm.weights).all()


@pytest.mark.parametrize("seed", [30, 53])
def test_a_derived_upper_bound_covers_the_rounding_of_the_scores(seed):
    assert outcomes.judged(seed, further_case(seed), balls).outcome in outcomes.SOUND


@pytest.mark.parametrize("seed", [90, 307, 1025])
def test_a_polynomial_at_a_large_C_is_solved_again_on_its_monomials(seed):
    assert trial.run(seed).outcome == "optimal"


def test_a_whole_class_of_violators_is_given_partners_from_the_other():
    solution = svmqp.solve(realistic.case(343).svm.replace(C=100.0, intercept_mode="free"))
    assert solution.status == "optimal"
    assert solution.trace.iterations < 100


def test_alpha_is_not_rescaled_to_fit_the_rounding_in_w():
    assert outcomes.judged(22408, further_case(22408), balls).outcome == "optimal"


@pytest.mark.parametrize("seed", [24048, 26684, 27936, 28105, 28422, 29065])
def test_a_derived_upper_bound_charges_rounding_at_the_slacks_cost(seed):
    assert outcomes.judged(seed, further_case(seed), balls).outcome in outcomes.SOUND


def test_under_l1_the_alpha_that_is_reported_is_the_one_that_gave_the_bound():
    assert outcomes.judged(28792, further_case(28792), balls).outcome == "optimal"


@pytest.mark.parametrize("seed", [28116, 28434])
def test_a_shared_slack_at_a_large_C_is_certified(seed):
    assert outcomes.judged(seed, further_case(seed), balls).outcome == "optimal"


@pytest.mark.parametrize("seed", [28144, 28871])
def test_a_coupling_is_held_in_decimal_arithmetic(seed):
    assert outcomes.judged(seed, further_case(seed), balls).outcome == "optimal"


def test_the_judge_takes_learned_features_as_the_model_worked_them_out():
    assert outcomes.judged(28521, further_case(28521), balls).outcome == "optimal"


def test_w_0_under_a_kernel_is_reported_beside_the_multipliers_that_show_it():
    assert outcomes.judged(28102, further_case(28102), balls).outcome == "optimal"


@pytest.mark.parametrize("seed", [28532, 28656])
def test_a_derived_model_is_rounded_as_a_whole(seed):
    found = outcomes.judged(seed, further_case(seed), balls)
    assert found.outcome == "optimal"
    assert "lattice rounding" in found.routes


def test_a_nu_margin_is_certified_at_the_margins_that_the_user_gets():
    assert outcomes.judged(21938, realistic.case(21938), extended).outcome in outcomes.SOUND


@pytest.mark.parametrize("seed", [21477, 21851])
def test_the_judge_does_not_take_its_own_rounding_for_a_fault(seed):
    found = outcomes.judged(seed, realistic.case(seed), extended)
    assert found.outcome == "optimal"
    assert 0 <= found.gap < 1e-9


@pytest.mark.parametrize("seed", [30347, 30659])
def test_the_way_that_beta_ran_off_is_a_witness(seed):
    assert outcomes.judged(seed, realistic.case(seed), extended).outcome == "refused"


def test_hundreds_of_floats_are_chosen_together():
    found = outcomes.judged(30616, realistic.case(30616), extended)
    assert found.outcome == "optimal"
    assert "lattice rounding" in found.routes


def test_true_bounds_are_not_given_up_for_coarser_residuals():
    with pytest.warns(svmqp.NotOptimalWarning):
        solution = svmqp.solve(realistic.case(30448).problem)
    assert solution.solver == "ENGINE"
    assert 1e-9 < solution.gap < 1e-6


def test_the_judge_does_not_let_its_own_clipping_move_w():
    """The same problem, moved exactly to the origin, has an optimum that can be proved."""
    case = further_case(73276)
    optimum = svmqp.prove(svmqp.solve(case.svm.replace(X=case.svm.X + np.array([45e6, 0]))))
    assert svmqp.solve(case.svm).objective == pytest.approx(float(optimum.lower), rel=1e-11)
    assert outcomes.judged(73276, case, balls).outcome == "optimal"


def test_the_oracle_does_not_take_a_tiny_optimum_for_zero():
    assert trial.run(73521).outcome == "optimal"
