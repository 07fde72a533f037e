import json
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from svmqp import InputError, OneClass, Regression, SoftMargin
from svmqp.kernels import RBF, Precomputed
from svmqp.multiclass import describe
from svmqp.verification import read_answer, verify_answer

LINE = SoftMargin([0, 1, 3, 5], [-1, -1, 1, 1], C=10)
RIGHT = {"alpha": [0, 0.5, 0.5, 0], "b": 2}
NAMES = np.array(["<b>a", "b\x1b[2J", "c"])


def many_class_answer(lab, scheme):
    """Three classes by the small SMO, with LIBSVM's orientation and the machines in reverse."""
    points, y = lab.blobs(0, n=70, classes=3)
    K, y, machines, scores = lab.rbf(points, 0.3)[:, :50], y[:50], [], []
    votes = np.zeros((20, 3))
    for group in reversed(list(combinations(range(3), 2 if scheme == "ovo" else 1))):
        rows = np.flatnonzero(np.isin(y, group) | (scheme == "ovr"))
        signs = np.where(y[rows] == group[0], 1.0, -1.0)
        alpha, b = lab.smo(K[np.ix_(rows, rows)], signs, 1.0)
        machines.append(
            {"classes": NAMES[list(group[::-1])].tolist(), "alpha": alpha.tolist(), "b": b}
        )
        scores.append(f := K[50:, rows] @ (alpha * signs) - b)
        if scheme == "ovo":
            votes[np.arange(20), np.where(f > 0, *group)] += 1
        else:
            votes[:, group[0]] = f
    machines[0] |= {"support": None}
    machines[-1] |= {"support": rows[alpha > 0].tolist(), "alpha": alpha[alpha > 0].tolist()}
    test = {
        "X": points[50:].tolist(),
        "scores": np.transpose(scores).tolist(),
        "labels": NAMES[votes.argmax(axis=1)].tolist(),
    }
    problem = describe(SoftMargin, points[:50], NAMES[y], kernel=RBF(0.3))
    return problem, {"machines": machines, "test": test}, K


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_many_classes(lab, scheme, tmp_path):
    problem, answer, K = many_class_answer(lab, scheme)
    (path := tmp_path / "answer.json").write_text(json.dumps(answer))
    assert read_answer(path).multi_class == scheme
    verdict = verify_answer(problem, path)
    assert verdict.optimal
    assert len(verdict.parts) == 3
    assert verdict.suboptimality < 1e-9
    assert verify_answer(problem.replace(X=sparse.csr_array(problem.X)), answer)
    pairwise = answer | {"test": answer["test"] | {"X": K[50:]}}
    assert verify_answer(problem.replace(X=K[:50], kernel=Precomputed()), pairwise)

    labels = answer["test"]["labels"]
    labels[3] = next(name for name in NAMES.tolist() if name != labels[3])
    assert verify_answer(problem, answer).codes == ("wrong_labels",)
    answer["test"]["scores"][5][1] += 1e-4
    verdict = verify_answer(problem, answer)
    assert verdict.codes == ("wrong_scores", "wrong_labels")
    assert "point 5" in verdict.findings[0].message
    assert not verdict


def test_one_wrong_machine_fails_the_whole_and_labels_stay_text(lab):
    problem, answer, _ = many_class_answer(lab, "ovo")
    answer["machines"][1]["b"] *= -1
    verdict = verify_answer(problem, {"machines": answer["machines"]})
    assert [part.verdict.optimal for part in verdict.parts] == [True, False, True]
    assert verdict.codes == ("b_sign",)
    assert verdict.suboptimality == verdict.parts[1].verdict.suboptimality
    assert problem.y[verdict.worst_rows[0]] != NAMES[1]
    assert "\x1b" not in repr(verdict)
    assert "<b>" not in verdict._repr_html_()
    assert "&lt;b&gt;a" in verdict._repr_html_()
    record = json.loads(json.dumps(verdict.to_dict(), allow_nan=False))
    assert [part["outcome"] for part in record["parts"]] == ["optimal", "not_optimal", "optimal"]
    assert record["findings"][0]["code"] == "b_sign"


def test_one_doubtful_machine_leaves_the_whole_in_doubt():
    problem = describe(SoftMargin, [1000, 1002, 1004], ["a", "b", "c"], C=10)
    machines = [
        {"classes": ["a", "b"], "w": [1], "b": 1001},
        {"classes": ["a", "c"], "w": [0.5], "b": 501},
        {"classes": ["b", "c"], "w": [1], "b": 1003 + 2**-14},
    ]
    verdict = verify_answer(problem, {"machines": machines, "precision": "float32"})
    assert [part.verdict.optimal for part in verdict.parts] == [True, True, False]
    assert verdict.inconclusive
    assert verdict.unchecked[0].startswith("Optimality")


def test_machines_must_cover_the_classes_once(lab):
    problem, answer, _ = many_class_answer(lab, "ovo")
    first, second, third = answer["machines"]
    for machines, message in [
        ([first, second], "no machine for"),
        ([first, second, second], "twice"),
        ([first, second, third | {"classes": ["c", "d"]}], "'d' is not one of"),
        ([first, second, third | {"support": [900], "alpha": [1]}], "Row 900"),
        ([{"alpha": [0]}], 'needs "machines"'),
    ]:
        with pytest.raises(InputError, match=message):
            verify_answer(problem, {"machines": machines})


def test_arguments_of_the_wrong_kind():
    with pytest.raises(InputError, match="JSON object"):
        verify_answer(LINE, RIGHT["alpha"])
    with pytest.raises(InputError, match="Expected an SVM"):
        verify_answer("train.csv", RIGHT)


def test_two_classes_in_either_order():
    assert verify_answer(LINE, RIGHT | {"notes": {"seconds": 3}})
    assert verify_answer(LINE, {"w": [-1], "intercept": 2, "classes": ["+1", -1.0]})
    assert verify_answer(LINE, {"w": [-1], "intercept": 2}).codes == ("labels_swapped",)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"scores": [-2, 0, 5], "labels": [-1, -1, 1]}, None),
        ({"labels": [-1, 1, 1]}, None),
        ({"scores": [2, 0, -5]}, "opposite sign"),
        ({"scores": [2, 4, 9]}, "off by a constant"),
        ({"scores": [-2, 0, 5.01]}, "point 2 has 5.01"),
        ({"labels": [1, 1, 1]}, "point 0 has 1"),
    ],
)
def test_predictions_on_test_points(test, message):
    verdict = verify_answer(LINE, RIGHT | {"test": {"X": [[0], [2], [7]], **test}})
    assert verdict.optimal == (message is None)
    assert message is None or message in verdict.findings[0].message


def test_predictions_of_the_other_tasks():
    line = Regression([0, 1], [0, 2], C=10, epsilon=0.5)
    assert verify_answer(line, {"w": [1], "b": -0.5, "test": {"X": [3], "scores": [3.5]}})
    answer = {"alpha": [1, 0], "b": 2, "test": {"X": [0, 5], "labels": [-1, 1]}}
    assert verify_answer(OneClass([1, 3]), answer)


def test_only_the_caller_can_widen_the_limits():
    svm = SoftMargin(LINE.X * 3 + 1000, LINE.y, C=10)
    answer = {"w": [float(np.float32(1 / 3))], "b": float(np.float32(2 + 1000 / 3))}
    declared = answer | {"precision": "float32"}
    assert verify_answer(svm, answer, precision="float32")
    assert verify_answer(svm, declared, precision="float64").outcome == "not_optimal"
    verdict = verify_answer(svm, declared)
    assert verdict.inconclusive
    assert verdict.tolerances == verify_answer(svm, answer).tolerances
    assert 'precision="float32"' in verdict.unchecked[0]
    assert verify_answer(svm, declared | {"b": 335.4}).outcome == "not_optimal"
    assert verify_answer(LINE, RIGHT | {"precision": "float32"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ('{"w": [1,]}', "not JSON.*line 1"),
        ("[" * 100_000, "cannot be read"),
        ("[1]", "must be a JSON object"),
        ('{"w": [1], "bias": 2}', "the key 'bias'"),
        ('{"w": [1], "b": 2, "b": 3}', "repeated"),
        ('{"b": 2}', "neither"),
        ('{"w": ["1"]}', "unquoted"),
        ('{"w": [1], "b": true}', "holds True"),
        ('{"w": [NaN]}', "NaN"),
        ('{"w": [1' + "0" * 400 + "]}", "overflows"),
        ('{"alpha": [[0, 1], [1]]}', "4 entries are needed"),
        ('{"alpha": [1, 1], "support": [1, 1]}', "each once"),
        ('{"alpha": [1, 1], "support": [1]}', "one entry for each"),
        ('{"w": [1], "classes": [1, 1]}', "twice"),
        ('{"w": [1], "precision": "single"}', "precision"),
        ('{"machines": []}', "must be a list"),
        ('{"machines": [{"w": [1]}, {"w": [1]}]}', 'needs "classes"'),
        ('{"w": [1], "test": {"X": [[1]], "scores": [1]}}', 'without "b"'),
        ('{"w": [1], "b": 2, "test": {"X": [[1]]}}', "needs the points"),
        ('{"w": [1], "b": 2, "test": {"X": [[1, 2]], "scores": [1]}}', "as many columns"),
        ('{"w": [1], "b": 2, "test": {"X": [[1]], "scores": [1, 2]}}', "one for each"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_the_cause(text, message, tmp_path):
    (path := tmp_path / "answer.json").write_text(text)
    with pytest.raises(InputError, match=message):
        verify_answer(LINE, path)
