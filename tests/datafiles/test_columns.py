import json

import pytest

from svmqp.datafiles import read_like, read_training
from svmqp.errors import InputError

NAMED = "a,b,Class\n1,2,Cat\n3,4,Dog\n"
BARE = "1,0.5,2.5\n0,1.5,3.5\n1,2.5,4.5\n0,3.5,5.5\n"
BOTH_ENDS = "1,0.5,0\n0,1.5,0\n1,2.5,1\n0,3.5,1\n"


@pytest.mark.parametrize(
    ("text", "label", "shown", "y"),
    [
        (NAMED, None, "column 3 ('Class'), by its name", ["Cat", "Dog"]),
        (BARE, None, "column 1, the only", [1, 0, 1, 0]),
        ("x,y,kind\n1.5,2.5,a\n2.5,3.5,b\n", None, "column 3", ["a", "b"]),
        ("1.5,2,y\n2.5,3,n\n3.5,3,y\n", None, "column 3", ["y", "n", "y"]),
        (BOTH_ENDS, "last", "column 3, as asked", [0, 0, 1, 1]),
        (BOTH_ENDS, -1, "column 3", [0, 0, 1, 1]),
        (BOTH_ENDS, "1", "column 1", [1, 0, 1, 0]),
        ("a,b\n1,+1\n2,1.0\n3,-1\n", " B ", "column 2", [1, 1, -1]),
        (f"a,y\n1,{2**53}\n2,{2**53 + 1}\n", None, "column 2", [2**53, 2**53 + 1]),
    ],
)
def test_the_label_column_is_chosen_and_shown(save, text, label, shown, y):
    data = read_training(save(text), label)
    assert shown in data.label_choice
    assert data.y.tolist() == y
    assert type(data.y.tolist()[0]) is type(y[0])


@pytest.mark.parametrize(
    ("text", "task"),
    [
        (BOTH_ENDS, "classification"),
        ("class,a,target\n1,2,3\n4,5,6\n", "classification"),
        (BARE, "regression"),
    ],
)
def test_an_ambiguous_label_stops(save, text, task):
    with pytest.raises(InputError, match="--label"):
        read_training(save(text), task=task)


def test_an_unknown_column_lists_the_known(save):
    with pytest.raises(InputError, match="from 1 to 3, or one of 'a', 'b', 'Class'"):
        read_training(save(NAMED), 0)


def test_unlabelled_and_ignored_columns(save):
    assert read_training(save(BARE), task="unlabelled").X.shape == (4, 3)
    data = read_training(save(NAMED), "class", task="unlabelled", ignore=["a"])
    assert (data.X.tolist(), data.y) == ([[2], [4]], None)


def test_sequences_keep_their_case(save):
    data = read_training(save("+1,ACgt\n-1,TTGA\n+1,CCGA\n-1,GGTA\n"), sequences=True)
    assert data.X.tolist() == ["ACgt", "TTGA", "CCGA", "GGTA"]
    assert data.y.tolist() == [1, -1, 1, -1]
    assert read_like(save("sequence\nAC\nGT\n"), data.layout).X.tolist() == ["AC", "GT"]


def test_labels_that_differ_by_case_merge_with_a_note_or_stay_apart(save):
    path = save("x,label\n1,a\n2,A\n3,a\n4,b\n5,b\n")
    merged = read_training(path)
    assert merged.y.tolist() == list("aaabb")
    assert "--exact-labels" in merged.notes[0]
    exact = read_training(path, exact_labels=True)
    assert exact.y.tolist() == read_like(path, exact.layout).y.tolist() == list("aAabb")


@pytest.mark.parametrize(
    ("text", "y"),
    [
        (" CLASS , B ,A,remark\ndog,2,1,fine\n", ["Dog"]),
        ("b,a\n2,1\n", None),
        ("a,b,class\n1,2,?\n", None),
        ("1,2,cat\n", ["Cat"]),
        ("1,2\n", None),
    ],
)
def test_a_later_file_is_matched_to_the_training_file(save, text, y):
    layout = json.loads(json.dumps(read_training(save(NAMED)).layout))
    data = read_like(save(text), layout)
    assert data.X.tolist() == [[1, 2]]
    assert (None if data.y is None else data.y.tolist()) == y


@pytest.mark.parametrize(
    ("training", "text", "message"),
    [
        (NAMED, "a,c\n1,2\n", "lacks the training file's 'b'"),
        (NAMED, "a,b,b\n1,2,3\n", "share a name"),
        (NAMED, "1,2,3,4\n", "it has 4 columns"),
        (NAMED, "1 1:2\n", "training file was a table"),
        (BARE, "a,b,label\n1,2,0\n", "had a feature"),
    ],
)
def test_a_later_file_that_does_not_match_is_refused(save, training, text, message):
    layout = read_training(save(training)).layout
    with pytest.raises(InputError, match=message):
        read_like(save(text, "later"), layout)
