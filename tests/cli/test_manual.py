"""The manual's `svmqp` commands run as written, each page's in order."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import SVC

from svmqp.testing import instances

DOCS = Path(__file__).parents[2] / "docs"
# The margin runs from 1 to 3, so α is ½ at both and b is 2.
LIBSVM_MODEL = (
    "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 2\nlabel 1 -1\nnr_sv 1 1\n"
    "SV\n0.5 1:3\n-0.5 1:1\n"
)


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    lines = [line for block in blocks for line in block.splitlines() if line.startswith("svmqp ")]
    return [shlex.split(line.partition(" > ")[0], comments=True)[1:] for line in lines]


def write_files():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = np.where(X[:, 0] > X[:, 1], "dog", "cat")
    lines = [f"{a!r},{b!r},{label}\n" for (a, b), label in zip(X.tolist(), y, strict=True)]
    for name in ("train.csv", "test.csv", "new.csv"):
        Path(name).write_text("".join(["height,weight,species\n", *lines]))
    dump_svmlight_file([[0], [1], [3], [5]], [-1, -1, 1, 1], "heart_scale", zero_based=False)
    Path("heart_scale.model").write_text(LIBSVM_MODEL)
    peer, alpha = SVC(C=10, gamma=0.5, tol=1e-9).fit(X, y), np.zeros(40)
    alpha[peer.support_] = abs(peer.dual_coef_[0])
    Path("answer.json").write_text(json.dumps({"alpha": alpha.tolist(), "b": -peer.intercept_[0]}))


def write_answers():
    """What the manual's `./my-solver` would."""
    for folder in map(Path, ("suite/answers", "build/answers")):
        folder.mkdir(parents=True, exist_ok=True)
        for instance in instances():
            answer = {"alpha": instance.alpha.tolist(), "b": instance.b}
            (folder / f"{instance.name}.json").write_text(json.dumps(answer))


@pytest.mark.parametrize(
    "page", [page for page in sorted(DOCS.glob("*.md")) if commands(page)], ids=lambda p: p.name
)
def test_commands_run(run, page):
    write_files()
    for words in commands(page):
        result = run("", *words)
        is_for_another_svm = "answer.json" in words and "--gamma" not in words
        assert result.status == is_for_another_svm, (words, result)
        if "--json" in words:
            assert result.json
        elif words[0] != "predict":
            assert max(map(len, result.out.splitlines()), default=0) <= 80, words
        if "--write-suite" in words:
            write_answers()
