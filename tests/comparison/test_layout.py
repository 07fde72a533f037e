import json
import math
from dataclasses import replace

import pytest
from rich.cells import cell_len

import svmqp
from svmqp.comparison import Comparison, Row


@pytest.fixture(scope="module")
def row():
    svm = svmqp.SoftMargin([0, 1, 3, 5], [0, 0, 1, 1], C=10)
    found = svmqp.compare(svm, names="soft", solvers="ENGINE", test=([0, 4], [0, 0])).rows[0]
    numbers = {"raw_gap": 2e-4, "gap": 1e-16, "w_distance": 0.03, "b_distance": 0.0}
    return replace(found, solver="OSQP", seconds=0.0123, raw_status="user_limit", **numbers)


def test_the_table(row):
    failed = Row("soft", "dual", "ECOS", "solver_error", error="It broke.")
    assert str(Comparison((row, failed, replace(failed, solver="SCS")))) == (
        """\
                ──── the solver's own answer ─────  ─── polished ───
  solver  form   time  claimed      gap     Δw  Δb    gap  objective

soft
  OSQP    dual  12 ms  hit limit  2e-04  3e-02   0  1e-16        0.5
  ECOS    dual  It broke.
  SCS     dual  As above.

SVM   objective  margin  support  accuracy
──────────────────────────────────────────
soft        0.5       1        2    0.5000

gap: the relative duality gap, computed from the data.
Δw, Δb: the distance from the exact optimum; Δw is relative to ‖w‖."""
    )


def test_the_widest_of_everything_fits_80_columns(row):
    wide = replace(
        row,
        name="支持向量" * 30 + " long" * 30,
        solver="CLARABEL",
        form="primal",
        status="optimal_inaccurate",
        raw_status="optimal_inaccurate",
        seconds=0.999,
        raw_gap=math.inf,
        w_distance=1e200,
        b_distance=1e-20,
        objective=-1.23456789123e-123,
        evidence="residuals",
        n_support=10**7,
    )
    failed = Row("x", "dual", "OSQP", "solver_error", error="word " * 50 + "y" * 200)
    text = str(Comparison((wide, replace(row, name=wide.name), failed)))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "*-1.23e-123" in text
    assert "* Not certified" in text


def test_users_text_stays_text(row):
    text = "<script>\x1b[2J[bold]&"
    rows = (
        replace(row, name=text, evidence="residuals"),
        Row(text, "dual", text, "solver_error", error=text),
    )
    assert "\x1b" not in str(Comparison(rows))
    assert "<script>\\x1b[2J[bold]&" in str(Comparison(rows))
    assert "<script" not in Comparison(rows)._repr_html_()
    assert Comparison(rows)._repr_html_().count("&lt;script&gt;") == 5


def test_records_are_strict_json_and_the_frame_keeps_infinity(row):
    comparison = Comparison((replace(row, margin=math.inf),))
    (record,) = json.loads(json.dumps(comparison.to_records(), allow_nan=False))
    assert (record["margin"], record["n_support"], record["solver"]) == (None, 2, "OSQP")
    assert list(comparison.to_frame()) == list(record)
    assert comparison.to_frame()["margin"][0] == math.inf
