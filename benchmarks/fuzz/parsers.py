"""For each parser: sound files, the damage that they get, and the check of a reading."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import svmqp
from benchmarks.fuzz import plain
from benchmarks.fuzz.damage import in_bytes, in_json, in_text, in_zip
from svmqp import InputError, Preparation, SoftMargin, SvmqpError, TooLargeError, describe
from svmqp.datafiles import read_training
from svmqp.kernels import RBF, Clipped, Landmarks, Linear, Polynomial, Precomputed, Sigmoid
from svmqp.losses import Logistic
from svmqp.model.datafile import read_for
from svmqp.verification import verify_answer

X = np.random.default_rng(0).normal(size=(9, 3)).round(2)
TWO, THREE = np.arange(9) % 2, np.arange(9) % 3
TABLE = np.column_stack([X[:, :2].astype(object), list("abcbcaabc")])
DATA = (
    b"+1 1:0.5 3:-2e-3\n-1 2:1 3:4 10:7\n+1 1:1.25\n-1\n+1 2:3 1:4 # a comment\n",
    b"# ranks\r\n3 qid:1 0:1 2:.5\r\n2.5 qid:1 cost:2 1:1\r\n1 qid:2 0:3 1:4 2:5\r\n",
)


class Sample(NamedTuple):
    content: bytes
    problem: Any = None


@cache
def _problems() -> list[Any]:
    """Those that LIBLINEAR can hold, then those that LIBSVM can, then the rest."""
    filling = Preparation(True, True, missing="fill", columns=("p", "q", "r"))
    return [
        SoftMargin(X, TWO),
        describe(SoftMargin, X, THREE, multi_class="ovr", loss=Logistic()),
        svmqp.Regression(X, X[:, 0]),
        svmqp.OneClass(X + 2),
        describe(SoftMargin, X, THREE, kernel=RBF(0.5)),
        svmqp.NuMargin(X, TWO, kernel=Polynomial(2, 0.5, 1)),
        SoftMargin(X, TWO, kernel=Clipped(Sigmoid(0.5, -1))),
        SoftMargin(RBF(1)(X, X), TWO, kernel=Precomputed()),
        SoftMargin(TABLE, TWO, preparation=filling, class_weight={0: 2}),
        svmqp.Quantile(sparse.csr_array(X), X[:, 0], kernel=RBF(1) + 2 * Linear()),
        svmqp.Ordinal(X, THREE, kernel=Landmarks(RBF(1))),
        svmqp.SVDD(X, kernel=RBF(0.3)),
    ]


def _written(write: Callable[..., None], *arguments: str) -> bytes:
    with TemporaryDirectory() as folder:
        write(path := Path(folder, "file"), *arguments)
        return path.read_bytes()


@cache
def _exported(tool: str) -> list[Sample]:
    problems = _problems()[: 4 if tool == "liblinear" else 8]
    return [Sample(_written(svmqp.solve(each).model.export, tool)) for each in problems]


@cache
def _archives() -> list[Sample]:
    samples = [Sample(_written(svmqp.solve(each).save), each) for each in _problems()]
    with TemporaryDirectory() as folder:
        for text in (DATA[0], b"p,q,class\n1,a,no\n2,b,yes\n3,a,no\n5,b,yes\n"):
            (path := Path(folder, "rows")).write_bytes(text)
            file = read_training(path)
            problem = SoftMargin(file.X, file.y, preparation=Preparation.for_file(file))
            samples.append(Sample(_written(svmqp.solve(problem).save), problem))
    return samples


@cache
def _answers() -> list[Sample]:
    two, three = _problems()[0], _problems()[4]
    best, fit = svmqp.solve(two), svmqp.solve(three)
    test = {"X": X[:2], "scores": best.scores[:2], "labels": best.predict(X[:2])}
    machines = [
        {"classes": pair, "support": rows[each.support], "alpha": each.alpha[each.support]}
        | {"b": each.b}
        for pair, rows, each in zip([[0, 1], [0, 2], [1, 2]], fit.rows, fit.solutions, strict=True)
    ]
    answers = [
        ({"alpha": best.alpha, "w": best.w, "b": best.b, "test": test}, two),
        ({"w": best.w, "intercept": -best.b, "classes": [0, 1], "precision": "float64"}, two),
        ({"machines": machines}, three),
    ]
    return [Sample(json.dumps(x, default=np.ndarray.tolist).encode(), svm) for x, svm in answers]


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        return path.read_bytes().decode("cp1252", "replace")


def _check_data(path: Path, sample: Sample) -> None:
    file = read_training(path, task="regression")
    if (base := file.layout["index_base"]) is None:  # So little is left that it is a table.
        return
    labels, rows = plain.data(_text(path))
    entries = {(i, j - base): x for i, row in enumerate(rows) for j, x in row.items() if x}
    assert file.y.tolist() == labels
    assert dict(file.X.todok().items()) == entries


def _check_model_text(path: Path, sample: Sample) -> None:
    model = svmqp.load(path)
    rows = np.abs(np.random.default_rng(1).normal(size=(5, 9 if model.kernel.is_pairwise else 3)))
    predicted = model.predict(sparse.csr_array(rows))
    base = model.preparation.layout["index_base"]
    with np.errstate(all="ignore"):
        expected = plain.predictions(_text(path), np.pad(rows, ((0, 0), (base, 0))))
    # Beside a huge number, the order of a sum decides it.
    if np.abs(np.append(model.machine_scores(sparse.csr_array(rows)), model.offsets)).max() < 1e9:
        np.testing.assert_allclose(predicted, expected, atol=1e-6)


def _check_answer(path: Path, sample: Sample) -> None:
    """An answer that passes has the sound one's numbers, wherever it has any."""
    verdict = verify_answer(sample.problem, path)
    json.dumps(verdict.to_dict(), allow_nan=False)
    if verdict.optimal:
        given, sound = json.loads(_text(path)), json.loads(sample.content)
        pairs = zip(given.get("machines", [given]), sound.get("machines", [sound]), strict=True)
        for theirs, ours in pairs:
            for key in {"alpha", "w", "b", "intercept"} & theirs.keys() & ours.keys():
                if theirs[key] is not None:
                    np.testing.assert_allclose(np.ravel(theirs[key]), ours[key], atol=1e-3)


def _check_checksums(path: Path, sample: Sample) -> None:
    assert _written(svmqp.load(path).save) == sample.content


def _check_fields(path: Path, sample: Sample) -> None:
    """With right checksums it may be another model. Each use of it then works, or is refused."""
    model, problem = svmqp.load(path), sample.problem
    (rows := path.with_name("rows")).write_text("p,q,r\n1,a,2\n")
    (indexed := path.with_name("indexed")).write_bytes(DATA[0])
    for use in (
        lambda: (repr(model), model.measure, model.predict(problem.given)),
        lambda: model.predict_proba(problem.given),
        lambda: model.predict(read_for(model, rows).X),
        lambda: model.predict(read_for(model, indexed).X),
        lambda: _written(model.export, "libsvm"),
        lambda: svmqp.verify_model(model, problem.given, problem.y, time_limit=1),
    ):
        # A weight of 1e308 is read rightly, and then overflows.
        with suppress(SvmqpError), np.errstate(over="ignore", invalid="ignore"):
            use()


class Parser(NamedTuple):
    samples: Callable[[], list[Sample]]
    changes: tuple[Callable[[Random, bytes], bytes], ...]
    check: Callable[[Path, Sample], None]


_TEXT = (in_text, in_text, in_bytes)
PARSERS = {
    "LIBSVM data": Parser(lambda: list(map(Sample, DATA)), _TEXT, _check_data),
    "LIBSVM model": Parser(lambda: _exported("libsvm"), _TEXT, _check_model_text),
    "LIBLINEAR model": Parser(lambda: _exported("liblinear"), _TEXT, _check_model_text),
    "answer": Parser(_answers, (in_json, in_json, in_text, in_bytes), _check_answer),
    "archive's bytes": Parser(_archives, (in_bytes,), _check_checksums),
    "archive's fields": Parser(_archives, (in_zip,), _check_fields),
}


def outcome(name: str, seed: int, folder: Path) -> str:
    """Whether the damaged file is "read" or "refused". Anything else raises."""
    parser, random = PARSERS[name], Random(seed)
    sample, change = random.choice(parser.samples()), random.choice(parser.changes)
    content = change(random, sample.content)
    while change in _TEXT and random.random() < 0.3:
        content = change(random, content)
    (path := folder / "damaged").write_bytes(content)
    try:
        parser.check(path, sample)
    except (InputError, TooLargeError):
        return "refused"
    return "read"
