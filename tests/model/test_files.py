import dataclasses
import datetime
import io
import json
import os
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

import svmqp
from svmqp import kernels as k
from svmqp.datafiles import Layout
from svmqp.errors import InputError, TooLargeError
from svmqp.model import Model, load

rng = np.random.default_rng(0)
X, NEW = (rng.random((n, 4)) * (rng.random((n, 4)) < 0.7) for n in (24, 9))
y = np.arange(24) % 2
WORDS, NEW_WORDS = (["".join(rng.choice(list("acgé"), 9)) for _ in range(n)] for n in (24, 9))
RBF = k.RBF(gamma=0.7)
ON_NUMBERS = [
    k.Linear(),
    k.Polynomial(3, 0.3, 1.1),
    k.RBF(sigma=0.9),
    k.Laplacian(0.4),
    k.ChiSquare(0.6),
    k.Intersection(),
    RBF + k.Linear() * k.Polynomial(2) + 0.1 * k.Laplacian(1),
    k.Landmarks(RBF),
    k.Landmarks(k.Sigmoid(1), points=NEW),
    k.Clipped(k.Sigmoid(0.8, -0.3)),
    k.Landmarks(RBF) + k.Clipped(k.Sigmoid(1)),
]


def assert_identical(first, second):
    assert type(first) is type(second)
    if sparse.issparse(first):
        assert_identical(first.toarray(), second.toarray())
    elif isinstance(first, np.ndarray):
        assert (first.dtype, first.shape) == (second.dtype, second.shape)
        if first.dtype.kind in "OT":
            assert_identical(first.tolist(), second.tolist())
        else:
            assert first.tobytes() == second.tobytes()
    elif dataclasses.is_dataclass(first):
        for field in dataclasses.fields(first):
            assert_identical(getattr(first, field.name), getattr(second, field.name))
    else:
        assert repr(first) == repr(second)


def assert_round_trip(model, points, path):
    model.save(path)
    loaded = load(path)
    assert_identical(model, loaded)
    assert_identical(model.decision_function(points), loaded.decision_function(points))
    assert_identical(model.predict(points), loaded.predict(points))


def fitted(kernel, X=X):
    return svmqp.solve(svmqp.SoftMargin(X, y, kernel=kernel)).model


def small(**changes):
    model = Model("classification", RBF, X[:3], X[:1, :3] - 0.4, np.zeros(1), 4, np.array([0, 1]))
    return dataclasses.replace(model, **changes)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ON_NUMBERS, ids=repr)
def test_kernels_on_numbers(kernel, layout, path):
    assert_round_trip(fitted(kernel, layout(X)), layout(NEW), path)


@pytest.mark.parametrize(
    "kernel",
    [k.Spectrum(2), k.Spectrum(1) + 2 * k.Spectrum(3), k.Landmarks(k.Spectrum(2))],
    ids=repr,
)
def test_kernels_on_strings(kernel, path):
    assert_round_trip(fitted(kernel, WORDS), NEW_WORDS, path)


@pytest.mark.parametrize("wrap", [lambda kernel: kernel, k.Clipped, k.Landmarks])
def test_precomputed(wrap, path):
    assert_round_trip(fitted(wrap(k.Precomputed()), X @ X.T), NEW @ X.T, path)


def test_every_public_kernel_but_custom_has_a_place_in_the_format():
    public = {getattr(k, name) for name in k.__all__}
    classes = {item for item in public if isinstance(item, type) and issubclass(item, k.Kernel)}
    assert {kind for kind in classes if not kind.registered_name} == {k.Kernel, k.Custom}


@pytest.mark.parametrize(
    "svm", [svmqp.Regression(X, y, kernel=RBF), svmqp.OneClass(X, kernel=RBF)], ids=repr
)
def test_other_tasks(svm, path):
    assert_round_trip(svmqp.solve(svm).model, X, path)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-1, 2**62 + 1]),
        np.array([0.1, 0.3], np.float32),
        np.array([False, True]),
        np.array(["naïve", "猫 "]),
        np.array([b"a", b"b"]),
        np.array(["a", "b"], np.dtypes.StringDType()),
        np.array(["a\0", "b"], object),
        np.array([np.int8(1), 10**30], object),
        np.array([True, 2.0], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_type(classes, path):
    assert_round_trip(small(classes=classes), NEW, path)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=5,
)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    data=st.data(),
    scheme=st.sampled_from(["single", "ovo", "ovr"]),
    kernel=st.sampled_from([k.Linear(), RBF, k.Sigmoid(0.1), RBF * k.Polynomial(2)]),
    count=st.integers(0, 5),
    metadata=st.dictionaries(st.text(), values, max_size=3),
)
def test_any_model_comes_back_bit_for_bit(tmp_path_factory, data, scheme, kernel, count, metadata):
    def draw(*shape):
        return data.draw(arrays.arrays(np.float64, shape, elements=st.floats(-9, 9)))

    def layout(matrix):
        choices = [np.asarray, np.asfortranarray, sparse.csr_array]
        return data.draw(st.sampled_from(choices))(matrix)

    machines = {"single": 1, "ovo": 6, "ovr": 4}[scheme]
    anchors = None if kernel == k.Linear() else layout(draw(count, 4))
    model = Model(
        "classification",
        kernel,
        anchors,
        layout(draw(machines, 4 if anchors is None else count)),
        draw(machines),
        4,
        np.array(list("ab" if scheme == "single" else "abcd")),
        scheme,
        centre=draw(4),
        scale=1 + draw(4) ** 2,
        metadata=metadata,
    )
    assert_round_trip(model, NEW, tmp_path_factory.getbasetemp() / "any-model")


def test_close_points_far_from_the_origin_stay_apart(path):
    points = [123456781, 123456784]
    solution = svmqp.solve(svmqp.SoftMargin(points, [-1, 1], C=10, kernel=k.RBF(gamma=0.1)))
    solution.save(path)
    for model in (solution, svmqp.load(path)):
        assert model.decision_function(points) == pytest.approx([-1, 1], abs=1e-12)


def test_the_path_is_used_as_given_and_the_bytes_repeat(tmp_path):
    small().save(str(tmp_path / "first"))
    small().save(tmp_path / "second.txt")
    assert sorted(os.listdir(tmp_path)) == ["first", "second.txt"]
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second.txt").read_bytes()


def test_an_imported_layout_has_a_fixed_order_so_that_its_bytes_repeat(path):
    small().export(path, "libsvm")
    layout = load(path).preparation.layout
    assert list(layout) == [key for key in Layout.__annotations__ if key in layout]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_again_keeps_links_and_permissions(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    small().save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).kernel == RBF


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernel": k.Custom(np.inner)}, "Custom kernel cannot be saved"),
        ({"kernel": RBF + 2 * k.Custom(np.inner)}, "Custom kernel cannot be saved"),
        ({"kernel": type("RBF", (k.RBF,), {})(1.0)}, "a dataclass with a name"),
        ({"metadata": {"day": datetime.date.min}}, "holds a date cannot be saved"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(changes, message, path):
    path.write_text("before")
    with pytest.raises(InputError, match=message):
        small(**changes).save(path)
    assert {file: file.read_text() for file in path.parent.iterdir()} == {path: "before"}


def test_an_interruption_leaves_the_old_file_and_no_other(path, monkeypatch):
    def interrupted(member, *args, **kwargs):
        member.write(b"half")
        raise KeyboardInterrupt

    small().save(path)
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", interrupted)
    with pytest.raises(KeyboardInterrupt):
        small().save(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"PK\x03\x04" + bytes(26) + b"xl/workbook.xml"])
def test_a_model_never_replaces_a_file_of_another_kind(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a model file"):
        small().save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("length", [0, 60, None], ids=["empty", "cut short", "whole"])
def test_a_model_replaces_a_model_or_an_empty_file(path, length):
    small().save(path)
    path.write_bytes(path.read_bytes()[:length])
    small(metadata={"new": 1}).save(path)
    assert svmqp.load(path).metadata == {"new": 1}


def test_bad_paths(path):
    with pytest.raises(InputError, match="Cannot write"):
        small().save(path / "inside")
    with pytest.raises(InputError, match="is a folder"):
        small().save(path.parent)
    with pytest.raises(InputError, match="Cannot read"):
        load(path)


def rewrite(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def assert_refused_cheaply(path, message, error=InputError):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=message):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("content", [b"", b"1 1:0.5\n", pickle.dumps([1])])
def test_other_files(content, path):
    path.write_bytes(content)
    assert_refused_cheaply(path, "not an svmqp model file")


def test_a_newer_format(path):
    small().save(path)
    rewrite(path, "model.json", lambda _: json.dumps({"svmqp_format": 4}))
    assert_refused_cheaply(path, "format 4.*Upgrade")


def test_no_changed_byte_or_cut_gives_another_model(path):
    small().save(path)
    whole = path.read_bytes()
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at])
        with pytest.raises(InputError, match="damaged"):
            load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            loaded = load(path)
        except InputError:
            continue
        assert_identical(small(), loaded)


@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [("<f8", (10**6, 10**6), "claims 8,000,000,000,000"), ("|O", (12,), "dtype object")],
)
def test_an_array_that_claims_to_be_huge_or_pickled(dtype, shape, message, path):
    header = io.BytesIO()
    claim = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, claim)
    small().save(path)
    rewrite(path, "0.npy", lambda _: header.getvalue() + bytes(96))
    assert_refused_cheaply(path, message)


@pytest.mark.parametrize("name", ["model.json", "0.npy"])
def test_a_decompression_bomb(name, path):
    small().save(path)
    rewrite(path, name, lambda content: content + b" " * 10**7, zipfile.ZIP_DEFLATED)
    assert_refused_cheaply(path, "compressed")


def test_a_directory_that_claims_a_huge_member(path):
    small().save(path)
    whole = bytearray(path.read_bytes())
    sizes = whole.index(b"PK\x01\x02") + 20
    whole[sizes : sizes + 8] = (2**31).to_bytes(4, "little") * 2
    path.write_bytes(whole)
    assert_refused_cheaply(path, "claims to hold")


@pytest.mark.parametrize(
    "changes", [{"n_features": 10**12}, {"anchors": sparse.csr_array((3, 10**12))}]
)
def test_a_huge_width(changes, path):
    small(**changes).save(path)
    assert_refused_cheaply(path, "1,000,000,000,000 columns", TooLargeError)


@pytest.mark.parametrize(
    "changes",
    [
        {"anchors": X[:3, :2]},
        {"anchors": np.empty((10**12, 0))},
        {"anchors": sparse.csr_array(([1.0], [99], [0, 1, 1, 1]), (3, 4))},
        {"anchors": np.array([0, 1, 4]), "kernel": k.Precomputed()},
        {"kernel": RBF + k.Landmarks(RBF, X[:, :2])},
        {"kernel": k.Clipped(RBF, X, np.ones((2, 2)))},
        {"coefs": np.ones((1, 4))},
        {"offsets": np.array([np.nan])},
        {"classes": np.arange(3)},
        {"scheme": "ovr"},
        {"scale": np.ones(3)},
        {"task": "clustering"},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_parts_that_do_not_fit_together(changes, path):
    small(**changes).save(path)
    assert_refused_cheaply(path, "damaged")
