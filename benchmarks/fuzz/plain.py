"""Plain readings of LIBSVM's and LIBLINEAR's files, which share no code with svmqp's."""

import re
from itertools import combinations

import numpy as np

Row = dict[int, float]


def number(word: str) -> float:
    """As C's strtod has it. Python's float also takes 1_0, and other scripts' digits."""
    assert word.isascii(), word
    assert "_" not in word, word
    return float(word)


def lines_of(text: str) -> list[list[str]]:
    return [line.split() for line in re.split(r"[\r\n]", text) if line.strip()]


def row_of(words: list[str]) -> Row:
    pairs = [word.split(":") for word in words if not word.startswith(("qid:", "cost:", "sid:"))]
    row = {int(index): 0.0 if value == "?" else number(value) for index, value in pairs}
    assert len(row) == len(pairs), "an index is repeated"
    return row


def data(text: str) -> tuple[list[float], list[Row]]:
    lines = lines_of(re.sub(r"#[^\r\n]*", "", text))
    return [number(line[0]) for line in lines], [row_of(line[1:]) for line in lines]


def predictions(text: str, X: np.ndarray) -> list[float]:
    """X has a column for each index from 0."""
    lines = lines_of(text)
    keys = [line[0] for line in lines]
    end = keys.index("SV" if "svm_type" in keys else "w")
    header, body = {key: words for key, *words in lines[:end]}, lines[end + 1 :]
    predict = _libsvm if "svm_type" in header else _liblinear
    return [predict(header, body, dict(enumerate(x))) for x in X]


def _liblinear(header: dict[str, list[str]], body: list[list[str]], x: Row) -> float:
    (solver,), width = header["solver_type"], int(number(*header["nr_feature"]))
    values = [x.get(index + 1, 0.0) for index in range(width)] + [number(*header["bias"])]
    scores = values[: len(body)] @ np.array([list(map(number, line)) for line in body])
    if "SVR" in solver:
        return float(scores[0])
    if solver == "ONECLASS_SVM":
        return 1 if scores[0] > number(*header["rho"]) else -1
    labels = list(map(number, header["label"]))
    return labels[int(scores[0] <= 0) if len(labels) == 2 else int(scores.argmax())]


def _libsvm(header: dict[str, list[str]], body: list[list[str]], x: Row) -> float:
    count, rho = int(number(*header["nr_class"])), list(map(number, header["rho"]))
    coefs = np.reshape([list(map(number, line[: count - 1])) for line in body], (-1, count - 1))
    terms = coefs.T * [_kernel(header, row_of(line[count - 1 :]), x) for line in body]
    if not (kind := header["svm_type"][0]).endswith("svc"):
        score = float(terms.sum() - rho[0])
        return score if kind != "one_class" else 1 if score > 0 else -1
    owners = np.repeat(np.arange(count), [int(number(word)) for word in header["nr_sv"]])
    votes = np.zeros(count)
    for (i, j), offset in zip(combinations(range(count), 2), rho, strict=True):
        score = terms[j - 1, owners == i].sum() + terms[i, owners == j].sum() - offset
        votes[i if score > 0 else j] += 1
    return number(header["label"][votes.argmax()])


def _kernel(header: dict[str, list[str]], z: Row, x: Row) -> float:
    pairs = np.array([(z.get(index, 0.0), x.get(index, 0.0)) for index in {*z, *x}])
    (name,), product = header["kernel_type"], pairs[:, 0] @ pairs[:, 1]
    if name == "precomputed":
        return x[int(z[0])]
    if name == "linear":
        return float(product)
    gamma = number(*header["gamma"])
    if name == "rbf":
        return float(np.exp(-gamma * (np.diff(pairs) ** 2).sum()))
    inner = gamma * product + number(*header["coef0"])
    return float(np.tanh(inner) if name == "sigmoid" else inner ** number(*header["degree"]))
