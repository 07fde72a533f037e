"""Columns of words in files."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import svmqp

random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"colour": random.choice(["red", "green", "blue"], 30), "size": random.normal(size=30)}
)
LABELS = np.where((TABLE["colour"] == "red") ^ (TABLE["size"] > 0.5), "yes", "no")


@pytest.mark.parametrize("source", ["command", "python"])
def test_words_are_encoded_and_the_encoding_is_saved(run, source):
    TABLE.assign(label=LABELS).to_csv("train.csv", index=False)
    new = pd.DataFrame({"size": [0.1, 1, 2], "colour": ["red", "pink", "blue"]})
    new.to_csv("new.csv", index=False)
    fitted = run("fit train.csv --gamma 1 -o command --json")
    assert "column 1 ('colour') as categories" in fitted.err
    assert fitted.json["feature_names"] == ["size", "colour=blue", "colour=green", "colour=red"]
    steps, kernel = svmqp.Preparation(one_hot=True), svmqp.kernels.RBF(1)
    svmqp.solve(svmqp.SoftMargin(TABLE, LABELS, kernel=kernel, preparation=steps)).save("python")
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["colour"])
    peer = make_pipeline(
        make_column_transformer(encoder, remainder="passthrough"), SVC(gamma=1, tol=1e-9)
    )
    expected = peer.fit(TABLE, LABELS).decision_function(new[list(TABLE)])
    found = run(f"predict {source} new.csv --scores --json")
    assert found.json["scores"] == pytest.approx(expected, abs=1e-5)
    assert "'pink'" in found.err
    assert run(f"verify train.csv --model {source} --label label").status == 0


@pytest.mark.parametrize(
    "line",
    [
        "tune train.csv --kernel rbf --standardize -C 1 --folds 2",
        "compare train.csv --test train.csv --svm soft --solver engine",
        "plot train.csv --columns size -o a.png",
        "plot train.csv --kind path -C 1,2 -o a.png",
    ],
)
def test_every_command_takes_them(run, line):
    TABLE.assign(label=LABELS).to_csv("train.csv", index=False)
    assert run(line).status == 0


@pytest.mark.parametrize(
    "cells", ["1 2 x 2", "a b 3 a", "a ? b a", "a b c d", "5kg 6kg 5kg 6kg", "inf inf inf inf"]
)
def test_a_stray_word_a_gap_or_an_amount_is_no_category(run, cells):
    lines = (f"{cell},{at / 3},{at % 2}\n" for at, cell in enumerate(cells.split()))
    Path("odd.csv").write_text("a,b,label\n" + "".join(lines))
    result = run("fit odd.csv")
    assert result.status == 2
    assert "column 1 ('a')" in result.err


def test_a_label_is_not_taken_for_a_feature_in_silence(run):
    TABLE.assign(label=LABELS).to_csv("named.csv", index=False)
    TABLE.assign(outcome=LABELS).to_csv("unnamed.csv", index=False)
    assert run("fit named.csv --svm one-class").status == 2
    assert run("fit named.csv --label colour").status == 2
    assert "the label could be" in run("fit unnamed.csv").err
    assert "--label leaves" in run("fit unnamed.csv --svm one-class").err


def test_a_header_above_words_is_not_taken_for_a_row(run):
    TABLE[["colour"]].assign(outcome=LABELS).to_csv("words.csv", index=False)
    assert "Give --header" in run("fit words.csv --svm one-class").err
    assert run("fit words.csv --svm one-class --gamma 1 --header --json").json["n_samples"] == 30


@pytest.mark.parametrize("name", ["train.parquet", "train.xlsx"])
def test_typed_files_give_the_same_model(run, name):
    table = TABLE.astype({"colour": "category"}).assign(label=LABELS)
    table.to_csv("train.csv", index=False)
    (table.to_parquet if name.endswith("parquet") else table.to_excel)(name, index=False)
    expected = run("fit train.csv --json").json["w"]
    assert run(f"fit {name} --json").json["w"] == pytest.approx(expected)


def test_a_category_in_another_case_or_with_a_full_stop_is_the_same(run):
    clean = TABLE.assign(label=LABELS)
    clean.to_csv("clean.csv", index=False)
    text = Path("clean.csv").read_text()
    Path("typed.csv").write_text(text.replace("red", "Red", 2).replace("blue", "blue.", 1))
    Path("shouted.csv").write_text(text.upper())
    typed = run("fit typed.csv --json")
    assert typed.json["w"] == run("fit clean.csv --json -o model").json["w"]
    assert "'Red'" in typed.err
    found = [run(f"predict model {name}.csv --scores") for name in ("clean", "typed", "shouted")]
    assert found[0].out == found[1].out == found[2].out


def test_short_codes_keep_their_case(run):
    Path("genes.csv").write_text("gene,label\n" + "AA,0\nAa,1\naa,0\n" * 2)
    assert "apart from" in run("fit genes.csv --svm hard -o model").err
    assert run("predict model genes.csv").out.split() == list("010010")


def test_categories_that_look_the_same_are_the_same(run):
    text = "town,label\nSão Paulo,0\nZürich,1\nSão Paulo,0\nZürich,1\n"
    other = unicodedata.normalize("NFD", text).replace(" ", "\xa0")
    Path("train.csv").write_text(text + other.partition("\n")[2], "utf-8")
    Path("new.csv").write_text(other, "utf-8")
    trained = run("fit train.csv -o model --json")
    assert len(trained.json["w"]) == 2
    predicted = run("predict model new.csv")
    assert predicted.out.split() == ["0", "1", "0", "1"]
    assert "note" not in predicted.err
    assert "In column" not in trained.err
