import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from svmqp.datafiles import FileOptions, read_training, sources
from svmqp.errors import InputError, TooLargeError

CLEAN = "Größe,width,kind\n1400.25,-3.5,café\n2,0.125,thé\n6.5,7,café\n0.1,1e-3,thé\n"
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
X = [[1400.25, -3.5], [2, 0.125], [6.5, 7], [0.1, 0.001]]
Y = ["café", "thé", "café", "thé"]
FRAME = pd.DataFrame(X, columns=["Größe", "width"]).assign(kind=Y)
R_TABLE = """"Größe" "width" "kind"
"1" 1400.25 -3.5 "café"
"2" 2 0.125 "thé"
"3" 6.5 7 "café"
"4" 0.1 0.001 "thé"
"""
ARFF = """% Tea
@RELATION tea
@attribute 'Größe' numeric
@attribute width REAL

@attribute kind {café, "thé"}
@data
"""
SPARSE_ROWS = """{0 1400.25, 1 -3.5}
{0 2, 1 0.125, 2 thé}
{1 7,0 6.5}
{0 0.1, 1 1e-3, 2 "thé"}
"""


def written(write, **options):
    stream = io.BytesIO()
    write(stream, **options)
    return stream.getvalue()


def zipped(stream, names=("data.csv",)):
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)


def with_notes(stream):
    with pd.ExcelWriter(stream) as book:
        pd.DataFrame({"About": ["Tea survey", 2024]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        FRAME.to_excel(book, sheet_name="Data", index=False)


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",café", ', "café"'),
    "decimal commas": EUROPEAN,
    "padded decimal commas": EUROPEAN.replace(";", " ; ").replace("1e-3", "0,001"),
    "decimal commas between spaces": EUROPEAN.replace(";", " ").replace("1e-3", "0,001"),
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "thousands points": EUROPEAN.replace("1400", "1.400"),
    "thousands commas": CLEAN.replace("1400.25", '"1,400.25"'),
    "minus sign": CLEAN.replace("-3.5", "−3.5"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "nul": CLEAN.replace("thé", "thé\0"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Tea survey\n\n" + CLEAN,
    "title, padded cells": "My tea survey\n" + CLEAN.replace(",", ", "),
    "padded title": "Tea survey,,\nRows,4,\n,,\n" + CLEAN,
    "title, no header": "Tea survey\n" + BODY,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "label spellings": CLEAN.replace("7,café", "7, CAFE\u0301 "),
    "row names": FRAME.to_csv(),
    "R's write.table": R_TABLE,
    "R's write.table, with tabs": R_TABLE.replace(" ", "\t"),
    "R's write.table, with decimal commas": R_TABLE.replace(".", ","),
    "separator after the data only": CLEAN.replace("é\n", "é,\n"),
    "row numbers": FRAME.to_csv(index_label="Unnamed: 0"),
    "identifiers": FRAME.set_axis([907, 12, 45, 3]).to_csv(index_label="ID"),
    "total as a label": CLEAN + "1408.85,3.626,Total\n",
    "totals as row names": FRAME.to_csv() + "Grand Total,1408.85,3.626,\nMean,352.2,0.9,\n",
    "arff": ARFF + BODY.replace("thé", "'thé' % tea"),
    "sparse arff": ARFF + SPARSE_ROWS,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": written(zipped),
    "excel": written(FRAME.to_excel, index=False, startrow=2, startcol=1),
    "parquet": written(FRAME.set_axis([9, 2, 4, 1]).to_parquet),
    "excel with notes": written(with_notes),
    "parquet with totals": written(
        FRAME.iloc[[0, 1, 2, 3, 0]].set_axis([*"abcd", "Total"]).to_parquet
    ),
    "full-width label": CLEAN.replace("7,café", "7,\uff43afé"),
    "compressed parquet": gzip.compress(written(FRAME.to_parquet)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(save, form):
    data = read_training(save(FORMS[form], "data"))
    assert data.X.tolist() == X
    assert data.y.tolist() == Y
    assert data.feature_names == (None if "no header" in form else ["Größe", "width"])


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=9),
    st.sampled_from([",.", "\t.", ";,", "parquet"]),
)
def test_floats_round_trip(save, values, form):
    frame = pd.DataFrame({"a": [0.5, *values], "y": [0.5, *values]})
    if form == "parquet":
        content = written(frame.to_parquet)
    else:
        content = frame.to_csv(index=False, sep=form[0], decimal=form[1])
    data = read_training(save(content), task="regression")
    assert data.X.tobytes() == data.y.tobytes() == frame["a"].to_numpy().tobytes()


def test_float32_parquet_keeps_its_exact_values(save):
    frame = FRAME.astype({"Größe": np.float32})
    data = read_training(save(written(frame.to_parquet)))
    assert data.X[3, 0] == float(np.float32(0.1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.125", ""), r"row 3, column 2 \('width'\): the value is missing"),
        ("Title\n\n" + CLEAN.replace("0.125", "NaN"), "row 5, column 2"),
        (CLEAN.replace("0.125", "\x1b[2J"), r"'\\x1b\[2J' is not a finite number"),
        (CLEAN.replace("0.125", "1e999"), "not a finite number"),
        (CLEAN.replace("7,café", "7,"), "row 4, column 3 .* label is missing"),
        (CLEAN.replace("7,café", "7,2"), "row 4, column 3 .* mix numbers and text"),
        (CLEAN.replace("7,café", "7"), "row 4 has 2 cells"),
        (CLEAN.replace("7,café", "7,8,café"), "row 4 has 4 cells"),
        (CLEAN.replace("7,café", '7,"café'), "row 4, column 3: a quote runs on"),
        (BODY.replace("1400.25", "about 9"), "row 1, column 1"),
        (BODY.replace("1400.25,-3.5", "NA,NA"), "row 1, column 1"),
        (BODY.replace("1400.25,-3.5", ","), "row 1 has empty cells"),
        ("400,410,kind\n" + BODY, "header=True"),
        (CLEAN + CLEAN, "row 6, .* the header is repeated"),
        ("0,1,2\n" + BODY, "header=False"),
        (CLEAN.replace("width", "Größe"), "no name of its own"),
        (EUROPEAN.replace("6,5", "6.5"), "row 4, column 1 .* decimal mark"),
        ("a;b;y\n1,234;1;0\n2,500;2;1\n", "decimal="),
        ("a;b;y\n1.234;1;0\n2.500;2;1\n", "decimal="),
        pytest.param("a;y\n" + "1;0\n" * 30_000 + "1,234;1\n", "row 30002", id="late comma"),
        ("a\ty\n950\t0\n1.250\t1\n12.500\t1\n", "row 3, column 1 .* decimal="),
        ("a|y\n950|0\n1.250|1\n12.500|1\n", "decimal="),
        (ARFF + BODY.replace("0.125", "?"), "row 9, column 2 .* missing"),
        (ARFF + "1,2\n", "line 8: it has 2 values for 3"),
        (ARFF + "{3 1}\n", "line 8: a sparse row"),
        (ARFF.removesuffix("@data\n"), "no @data"),
        ("a,b,y\n", "no rows"),
        ("", "empty"),
        pytest.param(FORMS["gzip"][:-12], "cannot be unpacked", id="cut gzip"),
        pytest.param(FORMS["excel"][:-30], "cannot be unpacked", id="cut workbook"),
        pytest.param(FORMS["parquet"][:-30], "not a readable Parquet", id="cut parquet"),
        pytest.param(written(zipped, names="ab"), "holds 2 files", id="two files"),
    ],
)
def test_a_fault_is_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_training(save(content), "last")


def test_options_settle_what_is_ambiguous(save):
    path = save("1;2;3\n1,234;1;0\n2,500;2;1\n")
    for decimal, first in ((",", 1.234), (".", 1234)):
        data = read_training(path, "3", options=FileOptions(header=True, decimal=decimal))
        assert data.X[0].tolist() == [first, 1]


def test_text_in_a_workbook_does_not_change_its_numbers(save):
    path = save(written(pd.DataFrame({"a": [1.234, "2,5"], "y": [0, 1]}).to_excel, index=False))
    assert read_training(path).X.tolist() == [[1.234], [2.5]]


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!"])
def test_a_row_of_errors_in_a_workbook_is_named(save, error):
    frame = pd.DataFrame({"a": [1.5, error, 2.5], "y": [0, error, 1]})
    with pytest.raises(InputError, match=f"row 3, column 1 .* missing .'{error}"):
        read_training(save(written(frame.to_excel, index=False)))


def test_an_arff_file_has_its_label_last_and_may_weigh_its_rows(save):
    text = "@relation r\n@attribute a real\n@attribute b real\n@data\n1,2,{3}\n{1 4}\n{},{0.5}\n"
    data = read_training(save(text), task="regression")
    assert (data.X.tolist(), data.y.tolist()) == ([[1], [0], [0]], [2, 4, 0])
    assert data.weights.tolist() == [3, 1, 0.5]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[:2].to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(InputError, match="sheets are 'Old', 'New'"):
        read_training(path)
    assert read_training(path, options=FileOptions(sheet="new")).X.tolist() == X


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*cannot be opened"):
        read_training(tmp_path / "absent.csv")


def test_the_size_limit_applies_after_unpacking(save, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    with pytest.raises(TooLargeError):
        read_training(save(gzip.compress(CLEAN.encode() * 100)))
