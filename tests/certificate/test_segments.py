import numpy as np
import pytest

from svmqp import SoftMargin, solve
from svmqp.certificate import certify, score
from svmqp.certificate.segments import End, segment_gap
from svmqp.kernels import RBF
from svmqp.qp import Candidate

X = np.random.default_rng(0).normal(size=(20, 2))


@pytest.mark.parametrize("mode", ["free", "none", "penalized"])
def test_it_bounds_the_gap_all_along_the_line(mode):
    svm = SoftMargin(X, X[:, 0] * X[:, 1] > 0, kernel=RBF(1.0), intercept_mode=mode)
    unit, ends = svm.qp, []
    for C in (1.0, 3.0):
        solution = solve(svm.replace(C=C))
        point = svm.encode(solution.answer)
        ends.append(End.scored(unit, C, point.beta, score(unit, point)))
        assert ends[-1].dual == pytest.approx(solution.objective, rel=1e-12)
        assert ends[-1].offsets[0] == pytest.approx(solution.b, abs=1e-12)
        wrong = Candidate(point.beta * (1 - 1e-7), point.offsets)
        rough = End.scored(unit, C, wrong.beta, score(unit, wrong))
        assert ends[-1].is_closed
        assert not rough.is_closed
        primal = certify(unit.scaled(C), Candidate(wrong.beta, rough.offsets)).objective
        assert rough.dual <= solution.objective < primal
        assert primal - solution.objective <= rough.gap * rough.dual
    bound = segment_gap(unit, *ends)
    for share in (0.1, 0.5, 0.9):
        C, beta, offsets = (a + share * (b - a) for a, b in zip(ends[0][:3], ends[1], strict=False))
        gap = certify(unit.scaled(C), Candidate(beta, offsets)).certificate.gap
        assert 1e-4 < gap <= bound


def interpolant(mode, C, b=0.0):
    """The end at which every u is 0 with this intercept, whatever that does to β's constraints."""
    svm = SoftMargin([0, 1, 5], [0, 1, 1], kernel=RBF(1.0), intercept_mode=mode)
    beta = np.linalg.solve(svm.gram.matrix(), svm.signs + b)
    return End.scored(svm.qp, C, beta, score(svm.qp, Candidate(beta, np.zeros(1))))


@pytest.mark.parametrize("miss", [0.4, 1e-6])
def test_an_answer_that_misses_its_sum_is_not_optimal(miss):
    """The second miss moves the bounds by only its square, and must still count."""
    best = solve(SoftMargin([0, 1, 5], [0, 1, 1], 1e3, kernel=RBF(1.0)))
    end = interpolant("free", 1e3, best.b + miss)
    assert not end.is_closed
    assert end.dual <= best.objective


def test_an_answer_outside_its_box_bounds_nothing():
    assert interpolant("none", 1e3).is_closed
    assert interpolant("none", 0.5) is None
