"""A slice of the stress campaign, and a case of each kind of fault that it has found."""

import pytest

from benchmarks.stress import trial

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
    from dataclasses import replace

    solve = trial.svmqp.solve

    def shifted(svm):
        solution = solve(svm)
        return replace(solution, answer=replace(solution.answer, b=solution.b + 1e-3))

    monkeypatch.setattr(trial.svmqp, "solve", shifted)
    assert "false optimal" in {trial.run(seed).outcome for seed in range(5)}
