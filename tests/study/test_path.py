from itertools import pairwise

import numpy as np
import pytest

from svmqp import HardMargin, Quantile, SoftMargin, solve
from svmqp.certificate.scores import score_rows, with_precise_rows
from svmqp.conventions import Lambda
from svmqp.errors import InputError, NotOptimalWarning, TooLargeError
from svmqp.kernels import RBF, Polynomial
from svmqp.losses import SquaredHinge
from svmqp.study import exact_path, path as module
from svmqp.study.stored import Stored
from svmqp.svms import describe


def test_it_agrees_with_plain_solves(problem):
    path = exact_path(problem, 0.003, 300)
    assert path.status == "optimal"
    assert (np.diff(np.log(path.breakpoints)) > 1e-9).all()
    for C in [*np.geomspace(0.003, 300, 7), *path.breakpoints[:2]]:
        found, expected = path(C), solve(problem.replace(C=C))
        assert found.trace.route == ("exact path",)
        assert found.objective == pytest.approx(expected.objective, rel=1e-10)
        assert found.scores == pytest.approx(expected.scores, abs=1e-8)


def test_two_points_by_hand():
    """α = C until both reach the margin, at C = 2/‖x₁ − x₂‖²."""
    path = exact_path(SoftMargin([0, 4], [0, 1]), 0.01, 10)
    assert path.breakpoints == pytest.approx([0.125])
    assert [event[1:] for event in path.events] == [(0, "inside", "on"), (1, "inside", "on")]
    assert path.alpha([0.05, 5]) == pytest.approx(np.array([[0.05, 0.05], [0.125, 0.125]]))
    assert path(Lambda(5.0)).alpha == pytest.approx([0.05, 0.05])


@pytest.mark.parametrize("copies", [1, 2])
def test_the_events_are_all_the_changes_of_set(data, copies):
    X, y = np.tile(data[0], (copies, 1)), np.tile(data[1], copies)
    svm = SoftMargin(X, y, kernel=RBF(0.7))
    path, sets = exact_path(svm, 0.05, 50), []
    for ends in pairwise([0.05, *path.breakpoints, 50]):
        excess = (svm.signs * solve(svm.replace(C=np.mean(ends))).scores - 1).round(9)
        sets.append(np.array(["inside", "on", "outside"])[np.sign(excess).astype(int) + 1])
    expected = [
        (C, row, before[row], after[row])
        for C, (before, after) in zip(path.breakpoints, pairwise(sets), strict=True)
        for row in np.flatnonzero(before != after)
    ]
    assert list(path.events) == expected
    assert {event.C for event in path.events} == set(path.breakpoints)


def test_a_missed_breakpoint_is_not_certified(data, monkeypatch):
    def without_one(*arguments):
        ends = list(every(*arguments))
        return iter(ends[:5] + ends[6:])

    every = module._corners
    monkeypatch.setattr(module, "_corners", without_one)
    with pytest.warns(NotOptimalWarning, match="1 of"):
        path = exact_path(SoftMargin(*data[:2], kernel=RBF(0.7)), 0.05, 50)
    assert path.status == "optimal_inaccurate"


def test_halving_a_segment_does_not_mend_it(monkeypatch):
    """The missed breakpoint, at 0.125, is just where this segment is halved."""
    every = module._corners
    monkeypatch.setattr(module, "_corners", lambda *arguments: iter(list(every(*arguments))[::2]))
    with pytest.warns(NotOptimalWarning, match="1 of 1"):
        assert exact_path(SoftMargin([0, 4], [0, 1]), 0.0125, 1.25).gap > 0.1


def test_a_polynomial_whose_alpha_cancels_is_followed_on_its_monomials():
    """f = x fits every row, so the objective stays at ½, while C multiplies α's rounding."""
    x = np.resize([-1.0, 0, 1, 2], 28)
    svm = Quantile(x, x, kernel=Polynomial(2, 0.5, 1))
    path = exact_path(svm, 1e-3, 1e4)
    assert path.status == "optimal"
    assert path(1e4).scores == pytest.approx(x)
    on_alpha = module._followed(svm, 1e-3, 1e4)
    assert (on_alpha.status, on_alpha(1e4).status) == ("optimal_inaccurate", "optimal")


def test_the_scores_rounding_does_not_hold_the_gap_open(monkeypatch):
    """At a large C, each free row is charged C times the rounding of its score."""
    X = np.random.default_rng(0).normal(size=(150, 5))
    svm = SoftMargin(X[:, 1:], X[:, 0] > 0, kernel=RBF(0.3))
    path = exact_path(svm, 1000, 10_000)
    monkeypatch.setattr(module, "_sharpen", lambda *_: None)
    assert exact_path(svm, 1000, 10_000).gap > 1e-10 > path.gap


def test_rescored_rows_are_within_their_allowance(data):
    gram, random = SoftMargin(*data[:2], kernel=RBF(0.7)).gram, np.random.default_rng(0)
    every, base = np.arange(16), 1e6 * random.normal(size=16)
    anchor, near = (score_rows(gram, None, base + k * random.normal(size=16)) for k in (0, 1))
    (found,) = Stored(gram).rescored([near], with_precise_rows(gram, anchor, every))
    exact = with_precise_rows(gram, near, every)
    assert (np.abs(found.high - exact.high + (found.low - exact.low)) <= found.error).all()
    assert (found.error < 1e-4 * near.error).all()


def test_refusals(data):
    X, y, _ = data
    svm = SoftMargin(X, y)
    for other, words in [
        (HardMargin(X, y), "not HardMargin"),
        (svm.replace(loss=SquaredHinge()), "piecewise linear"),
        (describe(SoftMargin, X, np.arange(16) % 3), "Each machine"),
    ]:
        with pytest.raises(InputError, match=words):
            exact_path(other, 1, 2)
    for ends, words in [((2, 1), "smaller C first"), ((0, 1), "C_min"), ((1, np.inf), "C_max")]:
        with pytest.raises(InputError, match=words):
            exact_path(svm, *ends)
    with pytest.raises(InputError, match="runs from 1 to 2"):
        exact_path(svm, 1, 2)(3)
    with pytest.raises(TooLargeError, match="12,000 rows"):
        exact_path(SoftMargin(np.arange(12_001), np.arange(12_001) % 2, kernel=RBF(1)), 1, 2)
