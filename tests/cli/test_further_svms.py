"""Quantile, SVDD, ranking, ordinal and the joint classifiers, from files."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss

import svmqp
from svmqp.kernels import RBF

LINES = {
    "amounts.csv --svm quantile --tau 0.8": lambda X, y, **rest: svmqp.Quantile(
        X, y["amounts"], tau=0.8, **rest
    ),
    "two.csv --svm svdd --nu 0.2 --label label": lambda X, y, **rest: svmqp.SVDD(X, 0.2, **rest),
    "amounts.csv --svm ranking": lambda X, y, **rest: svmqp.Ranking(
        X, svmqp.pairs_from(y["amounts"]), **rest
    ),
    "three.csv --svm ordinal --order top,low,none,mid": lambda X, y, **rest: svmqp.Ordinal(
        X, y["three"], order=["top", "low", "mid"], **rest
    ),
    "three.csv --svm crammer-singer --intercept none": lambda X, y, **rest: svmqp.CrammerSinger(
        X, y["three"], intercept_mode="none", **rest
    ),
    "three.csv --multi-class weston_watkins --class-weight low=2": lambda X, y, **rest: (
        svmqp.WestonWatkins(X, y["three"], class_weight={"low": 2}, **rest)
    ),
}


@pytest.mark.parametrize("line", LINES)
def test_fit_and_predict_give_the_librarys_answer(run, rows, line):
    solution = svmqp.solve(LINES[line](*rows, kernel=RBF(0.5)))
    record = run(f"fit {line} --gamma 0.5 -o model --json").json
    assert record["objective"] == pytest.approx(solution.objective, rel=1e-12)
    assert_allclose(record["b"], solution.b, atol=1e-9)
    found = run(f"predict model {line.split()[0]} --json --scores").json
    assert_allclose(found["scores"], solution.scores, atol=1e-9)
    if solution.svm.classes is not None:
        assert_array_equal(found["predictions"], solution.predict(rows[0]))
    assert "optimal" in run(f"fit {line}").out


@pytest.mark.parametrize("line", LINES)
def test_compare_and_plot(run, rows, line):
    test = "" if "svdd" in line else f"--test {line.split()[0]}"
    (row,) = run(f"compare {line} {test} --solver engine --json").json
    assert row["objective"] == pytest.approx(svmqp.solve(LINES[line](*rows)).objective)
    assert (row["score"] is None) == (not test)
    assert run(f"plot {line} --columns a -o picture.svg").status == 0


@pytest.mark.parametrize(
    ("line", "scoring"),
    [
        ("amounts.csv --svm quantile -C 1,2", "neg_mean_pinball_loss"),
        ("amounts.csv --svm ranking -C 1,2", "ordered_pairs"),
        ("three.csv --svm ordinal --order low,mid,top -C 1,2", "neg_mean_rank_error"),
        ("three.csv --multi-class crammer-singer -C 1,2", "accuracy"),
        ("marked.csv --svm svdd --nu 0.1,0.2", "accuracy"),
    ],
)
def test_tune(run, rows, table, line, scoring):
    table("marked.csv", rows[0], np.where(rows[0][:, 0] > 1.7, -1, 1))
    record = run(f"tune {line} --folds 2 -o model --json").json
    assert record["scoring"] == svmqp.load("model").measure.name == scoring
    assert [row["status"] for row in record["rows"]] == ["optimal"] * 2


def test_predict_reports_each_ones_own_score(run, rows):
    run("fit amounts.csv --svm quantile --tau 0.8 -o model")
    found = run("predict model amounts.csv --json").json
    loss = mean_pinball_loss(rows[1]["amounts"], found["predictions"], alpha=0.8)
    assert found["mean_pinball_loss"] == pytest.approx(loss)
    assert "thresholds" in run("fit three.csv --svm ordinal --order low,mid,top -o model").out
    found, rank = run("predict model three.csv --json").json, ["low", "mid", "top"].index
    errors = [
        abs(rank(a) - rank(b)) for a, b in zip(found["predictions"], rows[1]["three"], strict=True)
    ]
    assert found["mean_rank_error"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("", "{y} qid:{q} 1:{x}\n", ""),
        ("qid,x,label\n", "q{q},{x},{y}\n", ""),
        ("x,label,user\n", "{x},{y},{q}\n", "--group user"),
        ("", "{q},{x},{y}\n", "--group 1 --label 3"),
    ],
)
def test_rows_are_ranked_within_their_queries(run, header, row, options):
    # Within each query y rises with x. Across them it falls.
    cells = [(1, 10, 1), (2, 0, 11), (1, 11, 2), (2, 1, 12), (2, 2, 13), (1, 12, 2)]
    Path("data").write_text(header + "".join(row.format(q=q, x=x, y=y) for q, x, y in cells))
    record = run(f"fit data --svm ranking -C 100 {options} --test data -o model --json").json
    assert (record["n_pairs"], record["w"]) == (5, pytest.approx([1]))
    assert record["test"]["ordered_pairs"] == 1
    assert run("predict model data --json").json["ordered_pairs"] == 1
    assert run("verify data --model model").status == 0
    tuned = run(f"tune data --svm ranking {options} --folds 2 --json").json
    assert tuned["best"]["validation_score"] == 1


def test_targets_that_give_no_pairs_do_not_stop_predictions(run, rows, table):
    run("fit amounts.csv --svm ranking -o model")
    table("new.csv", rows[0], np.zeros(36))
    result = run("predict model new.csv")
    assert (result.status, len(result.out.split())) == (0, 36)
    assert "no score" in result.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("three.csv --svm ordinal", "from the lowest with --order"),
        ("three.csv --svm ordinal --order low,mid", "--order has the label 'top' 0 times"),
        ("three.csv --order low,mid,top", "--order is for --svm ordinal"),
        ("three.csv --svm ordinal --multi-class ovr", "--multi-class is for --svm"),
        ("three.csv --svm nu --multi-class crammer_singer", "hinge loss"),
        ("three.csv --group a", "--group does not apply without --svm ranking"),
        ("line.txt --svm ranking --group 1", "--group"),
        ("amounts.csv --svm ranking --group a", "No two rows of one group"),
        ("amounts.csv --svm quantile --tau 1", "--tau is 1"),
    ],
)
def test_bad_input(run, rows, line, message):
    result = run(f"fit {line}")
    assert result.status == 2
    assert message in " ".join(result.err.split())


@pytest.mark.parametrize("line", LINES)
def test_verify_judges_a_saved_model(run, rows, line):
    run(f"fit {line} --gamma 0.5 -o model")
    data, other = line.split()[0], "--nu 0.4" if "svdd" in line else "-C 0.2"
    assert run(f"verify {data} --model model").status == 0
    assert run(f"verify {data} --model model {other}").status == 1
