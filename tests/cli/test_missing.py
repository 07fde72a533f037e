"""Missing cells, dropped or filled, against scikit-learn's imputers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, SVR

import svmqp
from svmqp.datafiles import FileOptions, read_training

random = np.random.default_rng(0)
WHOLE = pd.DataFrame(
    {"colour": random.choice(["red", "red", "blue"], 40), "size": random.normal(size=40)}
)
LABELS = np.where((WHOLE["colour"] == "red") ^ (WHOLE["size"] > 0.5), "yes", "no")
TABLE = WHOLE.mask(random.random(WHOLE.shape) < 0.15)
COMPLETE = TABLE.notna().all(axis=1).to_numpy()
FILL = svmqp.Preparation(one_hot=True, missing="fill")
RBF = svmqp.kernels.RBF(1)


def peer(machine):
    words = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = make_column_transformer((words, ["colour"]), (SimpleImputer(), ["size"]))
    return make_pipeline(steps, machine)


@pytest.fixture
def train(run):
    TABLE.assign(label=LABELS).to_csv("train.csv", index=False, na_rep="NA")


@pytest.mark.parametrize("name", ["train.csv", "train.parquet", "train.xlsx"])
def test_the_fill_is_saved_and_used_on_later_files(run, train, name):
    if name != "train.csv":
        table = TABLE.assign(label=LABELS)
        (table.to_parquet if name.endswith("parquet") else table.to_excel)(name, index=False)
    assert "--missing drop" in run(f"fit {name}").err
    assert "column's mean" in run(f"fit {name} --gamma 1 --missing fill -o model").err
    Path("new.csv").write_text("size,colour\n?,blue\n9,\n0.7,red\n")
    expected = peer(SVC(gamma=1, tol=1e-9)).fit(TABLE, LABELS)
    expected = expected.decision_function(pd.read_csv("new.csv", na_values="?"))
    found = run("predict model new.csv --scores --json").json["scores"]
    assert found == pytest.approx(expected, abs=1e-5)
    assert run(f"verify {name} --model model").status == 0


def test_each_fold_has_its_own_fill():
    y, folds = WHOLE["size"] + (WHOLE["colour"] == "red"), KFold(3)
    svm = svmqp.Regression(TABLE, y, kernel=RBF, preparation=FILL)
    expected = cross_val_score(peer(SVR(gamma=1, tol=1e-9)), TABLE, y, cv=folds)
    found = [trial.validation_score for trial in svmqp.tune(svm, cv=folds).rows[0].trials]
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("table", [TABLE, TABLE.convert_dtypes()], ids=["NaN", "NA"])
def test_a_weight_counts_as_copies_in_the_fill(table):
    weights = np.where(WHOLE["colour"] == "blue", 5, 1) * (np.arange(40) > 3)
    copies = TABLE.loc[TABLE.index.repeat(weights)]
    svm = svmqp.SoftMargin(table, LABELS, sample_weight=weights, preparation=FILL)
    assert svm.preparation.fills == ("blue", pytest.approx(copies["size"].mean()))


def test_a_masked_cell_is_missing():
    X = np.ma.masked_equal([[1, 9], [2, 3], [9, 5], [6, 7]], 9)
    assert svmqp.SoftMargin(X, [0, 0, 1, 1], preparation=FILL).preparation.fills == (3, 5)


def test_dropped_rows_take_their_weights_with_them(run, train):
    weights = random.integers(1, 4, 40)
    np.savetxt("all.txt", weights), np.savetxt("some.txt", weights[COMPLETE])
    TABLE.assign(label=LABELS).dropna().to_csv("some.csv", index=False)
    dropped = run("fit train.csv --missing drop --weights all.txt --json")
    assert f"Left out {(~COMPLETE).sum()} of 40 rows" in dropped.err
    assert dropped.json["w"] == run("fit some.csv --weights some.txt --json").json["w"]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_label_is_never_filled(tmp_path, task):
    (path := tmp_path / "a.csv").write_text("a,label\n1,0\n,1\n3,\n4,1\n")
    file = read_training(path, task=task, options=FileOptions(missing="fill"))
    assert file.y.tolist() == [0, 1, 1]
    assert np.array_equal(file.X, [[1], [np.nan], [4]], equal_nan=True)


@pytest.mark.parametrize("policy", ["drop", "fill"])
@pytest.mark.parametrize("cell", ["x", "inf"])
def test_a_stray_word_is_not_a_missing_cell(run, policy, cell):
    Path("odd.csv").write_text(f"a,b,label\n1,2,0\n,3,1\n{cell},4,1\n")
    result = run(f"fit odd.csv --missing {policy}")
    assert result.status == 2
    assert "row 4, column 1" in result.err


def test_a_data_frames_words_are_encoded_with_a_note():
    with pytest.warns(UserWarning, match="'colour' as categories"):
        svm = svmqp.SoftMargin(WHOLE, LABELS)
    assert np.array_equal(svm.X, pd.get_dummies(WHOLE).to_numpy(float))
    with pytest.raises(svmqp.InputError, match="not a number"):
        svmqp.SoftMargin(WHOLE[["size"]].assign(label=LABELS), LABELS)


@pytest.mark.parametrize("rows", [TABLE, TABLE.to_numpy()], ids=["named", "by position"])
def test_a_model_from_python_fills_a_file(run, rows):
    model = svmqp.solve(svmqp.SoftMargin(rows, LABELS, kernel=RBF, preparation=FILL)).model
    model.save("model")
    TABLE.assign(label=LABELS).to_csv("new.csv", index=False)
    found = run("predict model new.csv --label label --scores --json")
    assert found.json["scores"] == pytest.approx(model.decision_function(rows))
    assert "did not have" not in found.err
