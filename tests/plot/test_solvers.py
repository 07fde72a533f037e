import math

import pytest
from numpy.testing import assert_allclose

import svmqp
from svmqp import InputError, plot
from svmqp.comparison.row import Row

# f(x) = x − 2 at the optimum.
LINE = svmqp.SoftMargin([0, 1, 3, 5], [0, 0, 1, 1], C=10)
FAILED = Row("_a", "dual", "ECOS", "solver_error")


def test_a_comparison_draws_the_raw_gaps_and_counts_the_rest():
    rows = (
        Row("_a", "dual", "ENGINE", "optimal", seconds=0.01, raw_gap=0.0, gap=0.0),
        Row("_a", "primal", "OSQP", "optimal", seconds=0.5, raw_gap=1e-3, gap=1e-14),
        Row("$b$", "dual", "OSQP", "optimal", seconds=2.0, raw_gap=1e-5, gap=1e-14),
        Row("$b$", "primal", "OSQP", "optimal", seconds=2.0, raw_gap=math.inf),
        FAILED,
    )
    ax = plot.comparison(svmqp.Comparison(rows))
    engine, primal, dual = ax.lines
    assert_allclose([primal.get_xydata()[0], dual.get_xydata()[0]], [[0.5, 1e-3], [2, 1e-5]])
    assert ax.get_ylim()[0] < engine.get_ydata()[0] < 1e-15
    assert ax.get_xlim()[0] < 0.01 < 2 < ax.get_xlim()[1]
    assert engine.get_marker() != primal.get_marker() == dual.get_marker()
    assert primal.get_fillstyle() != dual.get_fillstyle()
    assert [text.get_text() for text in ax.texts] == ["1", "1", "2"]
    assert [text.get_text() for text in ax.get_legend().get_texts()][-2:] == ["1: _a", "2: $b$"]
    assert "2 of 5 rows" in ax.get_title()


def test_a_real_comparison_is_drawn():
    result = svmqp.compare(LINE, solvers=["ENGINE"])
    (point,) = plot.comparison(result).lines
    assert point.get_xdata() == [result.rows[0].seconds]


def test_a_comparison_with_no_answers_is_refused():
    with pytest.raises(InputError, match="No row"):
        plot.comparison(svmqp.Comparison((FAILED,)))


def test_violations_of_a_shifted_b():
    # f(x) = x − 3.5 leaves both support vectors 1.5 off their margins, and misjudges row 2.
    ax = plot.violations(svmqp.verify(LINE, alpha=[0, 0.5, 0.5, 0], b=3.5))
    _, same, _, different = ax.collections
    assert_allclose(same.get_offsets(), [[0, 0], [1, 1.5], [3, 0]])
    assert_allclose(different.get_offsets(), [[2, 1.5]])
    assert {text.get_text() for text in ax.texts} == {"1", "2"}
    assert ax.get_title().startswith("not optimal")


def test_rounding_is_not_magnified():
    ax = plot.violations(svmqp.verify(LINE, alpha=[0, 0.5, 0.5, 0], b=2 + 1e-14))
    assert ax.get_ylim()[1] >= 1e-6
    assert not ax.texts
    assert ax.get_title().startswith("optimal")
