"""A file of many blocks reads as a file of one does."""

import io

import numpy as np
import pandas as pd
import pytest

from svmqp.datafiles import parquet, read_training, sources
from svmqp.errors import InputError

ROWS = 500
X = np.random.default_rng(0).normal(size=(ROWS, 2))
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.repeat(["tea", "café"], ROWS // 2))
CSV = FRAME.to_csv(index=False)
LIBSVM = "".join(f"{n % 2} 1:{a!r} 2:{b!r}\n" for n, (a, b) in enumerate(X.tolist()))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_SIZE", 100)
    monkeypatch.setattr(parquet, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(parquet, "_FEWEST_ROWS", 70)


def as_parquet(frame):
    stream = io.BytesIO()
    frame.to_parquet(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("cp1252"),
        CSV.encode("utf-16"),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV + "1,2,Total\n",
        CSV.replace("tea", '"tea\n"'),
        CSV.replace("\n", "\n\n"),
        FRAME.to_csv(sep=";", decimal=",", header=False, index=False),
        as_parquet(FRAME),
    ],
    ids=[
        "plain",
        "cp1252",
        "utf-16",
        "excel",
        "total",
        "quotes",
        "blank rows",
        "commas",
        "parquet",
    ],
)
def test_every_block_is_read(save, content):
    data = read_training(save(content))
    assert np.array_equal(data.X, X)
    assert data.y.tolist() == FRAME["kind"].tolist()


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_block_of_ascii_is_read(save, ending):
    assert np.array_equal(read_training(save(CSV.replace("é", "e").replace("\n", ending))).X, X)


def test_every_block_of_libsvm_text_is_read(save):
    assert np.array_equal(read_training(save(LIBSVM, "data")).X.toarray(), X)


def test_later_rows_may_be_shorter_and_written_otherwise(save):
    text = "a;y\n" + "0,12345678901234567;0\n" * 70 + "1;1\n" * 2000 + "1.000,5;1\n"
    X = read_training(save(text)).X
    assert X.ravel().tolist() == [0.12345678901234567] * 70 + [1] * 2000 + [1000.5]


def test_the_last_cell_can_settle_the_decimal_mark(save):
    data = read_training(save("a;y\n1.250;0\n" + "1;0\n" * ROWS + "0,5;1\n"))
    assert data.X[[0, -1], 0].tolist() == [1250, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "1,x,tea\n", r"row 502, column 2 \('b'\)"),
        (CSV + "1,nan,tea\n", "row 502, column 2 .* missing"),
        (CSV + "1,2\n", "row 502 has 2 cells"),
        ("a,y\n" + "1,0\n" * ROWS + "0x1F,1\n", "row 502, column 1 .*'0x1F'"),
        (CSV + "1,2,\n", "row 502, column 3 .* missing"),
        (CSV.replace("\n", ",\n") + "1,2,tea,3\n", "row 502, column 4"),
        (as_parquet(FRAME.assign(b=FRAME["b"].shift(-1))), "row 500, column 2 .* missing"),
        (LIBSVM + "1 1:x\n", "line 501"),
        (LIBSVM + "1 1:1e999\n", "line 501"),
    ],
    ids=["word", "nan", "short", "hex", "label", "stray", "parquet", "libsvm", "overflow"],
)
def test_a_late_fault_is_placed(save, content, message):
    with pytest.raises(InputError, match=message):
        read_training(save(content, "data"))


@pytest.mark.parametrize("cell", ["7", "007", "-7", "7e2", str(2**32), str(2**53 + 1), "0.5"])
def test_any_number_may_follow_counts(save, cell):
    data = read_training(save("a,b,y\n" + "1,2,0\n3,4,1\n" * ROWS + f"5,{cell},1\n"))
    assert data.X[-2:].tolist() == [[3, 4], [5, float(cell)]]
