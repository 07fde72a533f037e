import json
from contextlib import nullcontext

import numpy as np
import pytest

from svmqp.datafiles import FileOptions, Layout, read_like, read_training
from svmqp.datafiles.labels import refuse_amounts
from svmqp.errors import InputError

NAMED = "a,b,Class\n1,2,Cat\n3,4,Dog\n"
BARE = "1,0.5,2.5\n0,1.5,3.5\n1,2.5,4.5\n0,3.5,5.5\n"
THREE = "0.5,1,2,0\n1.5,2,3,1\n2.5,3,4,0\n3.5,4,5,1\n"
COMMAS = "a\tb\ty\n2,5\t12.500\t0\n1\t2\t1\n"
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
        ("a,y\n1,1.1\n2,1.10\n", None, "column 2", ["1.1", "1.10"]),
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
    with pytest.raises(InputError, match="as in label=3"):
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


@pytest.mark.parametrize("name", ["text", "remark"])
@pytest.mark.parametrize("sequences", [True, False])
def test_a_lone_column_of_text_is_not_split(save, name, sequences):
    training = save(f"{name},label\n" + "go away,0\nbuy now,1\n" * 2)
    layout = read_training(training, sequences=sequences).layout
    for cells in (["go away", "buy now"], ["yes, do", "no, thanks", "a; b"]):
        later = save("\n".join([name, *cells]), "later")
        assert read_like(later, layout).X.ravel().tolist() == cells
    from_r = save(f'"{name}"\n"1" "go away"\n"2" "buy now"\n', "later")
    assert read_like(from_r, layout).X.ravel().tolist() == ["go away", "buy now"]


@pytest.mark.parametrize(("task", "labels"), [("classification", "ab"), ("regression", "12")])
def test_a_lone_column_of_text_with_no_header_is_not_split(save, task, labels):
    training = "colour,y\n" + "dark red,{}\npale blue,{}\nred,{}\n".format(*labels, labels[0]) * 2
    layout = read_training(save(training), task=task).layout
    for cells in (["dark red", "pale blue"], ["red", "dark red", "pale blue"]):
        later = save("\n".join(cells), "later")
        with pytest.raises(InputError, match="header=False"):
            read_like(later, layout)
        data = read_like(later, layout, options=FileOptions(header=False))
        assert data.X.ravel().tolist() == cells
    for text in ('red {}\n"dark red" {}\n'.format(*labels), 'id colour\n1 red\n2 "dark red"\n'):
        assert read_like(save(text, "later"), layout).X.ravel().tolist() == ["red", "dark red"]


def test_labels_that_differ_by_case_merge_with_a_note_or_stay_apart(save):
    path = save("x,label\n1,a\n2,A\n3,a\n4,b\n5,b\n")
    merged = read_training(path)
    assert merged.y.tolist() == list("aaabb")
    assert "exact_labels=True" in merged.notes[0]
    exact = read_training(path, exact_labels=True)
    assert exact.y.tolist() == read_like(path, exact.layout).y.tolist() == list("aAabb")


def labelled(*labels):
    return "x,label\n" + "".join(f'{n},"{label}"\n' for n, label in enumerate(labels))


@pytest.mark.parametrize(
    ("usual", "typo"),
    [
        *(("good", typo) for typo in ("good.", "Good,", "good!", "'good", "goood", "god", "godo")),
        ("Iris-setosa", "Iris setosa"),
        ("malignant", "malignent"),
        ("café", "cafe"),
        ("yes", "Y"),
        ("no", "n"),
    ],
)
def test_a_typo_is_refused_unless_the_labels_are_exact(save, usual, typo):
    path = save(labelled(typo, *[usual, "other"] * 10, typo))
    with pytest.raises(InputError, match=f"rows 2, 23, column 2 .* for '{usual}'.* exact_labels"):
        read_training(path)
    exact = read_training(path, exact_labels=True)
    assert exact.y[0] == read_like(path, exact.layout).y[0] == typo


@pytest.mark.parametrize(
    "labels",
    [
        *("A A+ A- A*", "C C++ C#", "AAA AAA- AA", "NN NNS NNP", "PRP PRP$", ". , : !", "猫 猫娘"),
        *("class1 class2", "classA classB", "type_a type_b", "typical atypical", "female male"),
        *("cat car bat", "Iran Iraq", "VIII VII", "Ca C"),
    ],
)
def test_a_rare_label_may_be_like_a_common_one(save, labels):
    common, *rare = labels.split()
    data = read_training(save(labelled(*[common] * 30, *rare)))
    assert data.layout["classes"] == sorted(labels.split())


def test_a_number_that_labels_one_row_gets_a_note(save):
    assert "one row only: '11'" in read_training(save(labelled(*[0, 1] * 9, 11))).notes[0]


def test_labels_that_are_both_common_may_differ_by_a_letter_but_not_by_a_full_stop(save):
    assert len(read_training(save(labelled(*["three"] * 40, *["tree"] * 4))).layout["classes"]) == 2
    with pytest.raises(InputError, match="typo"):
        read_training(save(labelled(*["low", "high", "low.", "high."] * 9)))


def test_a_later_file_may_end_its_labels_with_a_full_stop_but_not_mistype_them(save):
    layout = read_training(save(labelled("<=50K", "over"))).layout
    assert read_like(save(labelled("<=50K.", "over.")), layout).y.tolist() == ["<=50K", "over"]
    with pytest.raises(InputError, match=r"row 7, column 2 .* typo for 'over'"):
        read_like(save(labelled(*["over"] * 5, "ovre")), layout)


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
        (NAMED, "red,blue\n", "header=False"),
        (NAMED, "1,2,3,4\n", "it has 4 columns"),
        (NAMED, "1 1:2\n", "training file was a table"),
        (THREE, "2,,1,1\n", "column 2: the value is missing"),
        (THREE, ",2,1,1\n,3,1,1\n", "column 1: the value is missing"),
        (THREE, "2,,1,1,0\n", "column 2 is empty"),
        (BARE, "1,2.5,\n0,3.5,\n", "column 3: the value is missing"),
        (COMMAS, "a,b\n1,9.800\n", "decimals or thousands"),
        ("a,b,y\n0.5,1,0\n1,2,1\n", "a;b\n1;9,800\n", "decimals or thousands"),
        (BARE, "a,b,label\n1,2,0\n", "had a feature"),
    ],
)
def test_a_later_file_that_does_not_match_is_refused(save, training, text, message):
    layout = read_training(save(training)).layout
    with pytest.raises(InputError, match=message):
        read_like(save(text, "later"), layout)


@pytest.mark.parametrize(
    ("training", "text", "X"),
    [
        (COMMAS, "a\tb\n1\t9.800\n", [[1, 9800]]),
        (COMMAS, "a;b\n1;9,800\n", [[1, 9.8]]),
        (COMMAS, "a\tb\n0.5\t9.800\n", [[0.5, 9.8]]),
        ("a\tb\ty\n0.5\t1\t0\n1\t2\t1\n", "a\tb\n1\t9.800\n", [[1, 9.8]]),
        ("a;y\n0,5;0\n2;1\n", "0,25\n1,5\n", [[0.25], [1.5]]),
        ("a;y\n0,5;0\n2;1\n", "a\n0,25\n3\n", [[0.25], [3]]),
        ("a;y\n0,5;0\n2;1\n", "a\n9.800\n", [[9800]]),
        ("a;y\n0,5;0\n2;1\n", "a,y\n2,1\n", [[2]]),
        ("a,y\n0.5,0\n2,1\n", "a\n0,25\n1,5\n", [[0.25], [1.5]]),
        ("a,y\n0.5,0\n2,1\n", '"a"\n"7" 3\n"8" 4\n', [[3], [4]]),
        (THREE, "2,1,1,,\n", [[2, 1, 1]]),
        ("0.5,,1,a\n1.5,,2,b\n", "2,,1\n", [[2, 1]]),
        (NAMED.replace("Cat", "Total"), "1,2,Dog\n1,2,Dog\n3,4,Total\n", [[1, 2], [1, 2], [3, 4]]),
    ],
)
def test_a_later_file_keeps_the_training_format_unless_it_shows_another(save, training, text, X):
    layout = json.loads(json.dumps(read_training(save(training)).layout))
    assert read_like(save(text), layout).X.tolist() == X


def test_an_empty_row_of_a_later_file_is_reported(save):
    data = read_like(save("a,b\n1,2\n,\n3,4\n", "later"), read_training(save(NAMED)).layout)
    assert data.notes == ("Skipped 1 empty row among the others.",)


def test_a_given_decimal_mark_is_kept_for_later_files(save):
    layout = read_training(save("a;y\n1;0\n2;1\n"), options=FileOptions(decimal=",")).layout
    assert read_like(save("0,25\n"), layout).X.tolist() == [[0.25]]


def test_a_layout_of_the_first_release_is_enough(save):
    layout = read_training(save(THREE)).layout
    old = {key: layout[key] for key in Layout.__required_keys__}
    assert read_like(save("2.5,1,1\n"), old).X.tolist() == [[2.5, 1, 1]]


@pytest.mark.parametrize("first", ["1", "1.0"])
def test_only_a_column_that_tells_the_rows_apart_is_an_identifier(save, first):
    data = read_training(save(f"PassengerId,shop_id,acid,y\n{first},7,1,0\n2,7,2,1\n3,8,3,1\n"))
    assert data.feature_names == ["shop_id", "acid"]
    assert "'PassengerId'" in data.notes[0]


@pytest.mark.parametrize(
    ("y", "are_amounts"),
    [
        (np.arange(300) % 287 / 8, True),
        (np.arange(300) % 287, True),
        (np.arange(900) % 70 + 18, True),
        (np.arange(6) / 8, True),
        (np.arange(400) % 40, False),
        (np.arange(260) % 26 + 65, False),
        (np.arange(50) % 10 / 2, False),
        (np.arange(4), False),
    ],
)
def test_amounts_are_told_from_classes(y, are_amounts):
    with pytest.raises(InputError, match="regression") if are_amounts else nullcontext():
        refuse_amounts(y)
