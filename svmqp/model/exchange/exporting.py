"""A `Model` as a file from which LIBSVM or LIBLINEAR predicts the same."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.datafiles.destinations import FilePath, check_kind, replacing
from svmqp.datafiles.words import listed
from svmqp.errors import InputError
from svmqp.inputs import check_choice
from svmqp.kernels import RBF, Clipped, Kernel, Landmarks, Linear, Polynomial, Sigmoid
from svmqp.kernels.base import Scaled
from svmqp.kernels.monomials import Monomials
from svmqp.model.exchange.liblinear import CRAMMER_SINGER, SOLVERS, LiblinearModel
from svmqp.model.exchange.libsvm import KERNEL_TYPES, LibsvmModel
from svmqp.model.exchange.text import is_model_text
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.registry import KERNELS

if TYPE_CHECKING:
    from svmqp.model.predictor import Model

# Both tools hold a label in a C int.
LARGEST_LABEL = 2**31 - 1
# The ν types predict as the others do, and LIBSVM's Python interface crashes on a many-class one.
_SVM_TYPES = {"classification": "c_svc", "novelty": "one_class"}
_AS_LIBSVM = Phrase('Use {format="libsvm"}.')


@dataclass(frozen=True, eq=False)
class _Expansion:
    """Each machine's f(x) = Σ coef k(vector, x) − b. With `Linear`, the vectors are the w."""

    kernel: Kernel
    #: Sparse rows; for a precomputed kernel, the numbers of training rows.
    vectors: Any
    coefs: Any
    offsets: Vector

    def combined(self, matrix: Any) -> Self:
        """With a machine for each row of `matrix`, which weights the present ones."""
        coefs = sparse.csr_array(sparse.csr_array(matrix) @ self.coefs)
        return replace(self, coefs=coefs, offsets=matrix @ self.offsets)

    def passing_zero(self, slack: Any = 0.0) -> Self:
        """Positive wherever it was −`slack` or more."""
        return replace(self, offsets=np.nextafter(self.offsets - slack, -np.inf))


def export_model(model: "Model", path: FilePath, format: str, numbered: bool) -> None:
    check_choice(format, "format", ("libsvm", "liblinear"))
    if model.has_rule or (model.classes is None and len(model.offsets) > 1):
        what = "a rule of its own" if model.has_rule else "several outputs"
        raise InputError(f"This model has {what}, which neither tool can hold.", "Save it instead.")
    if model.preparation.categories:
        raise InputError(
            "This model encodes columns of categories, and the tools take only numbers.",
            "Encode them yourself, and train on the result.",
        )
    if model.preparation.missing:
        raise InputError(
            "This model fills missing cells, and the tools would take them as 0.",
            "Fill them yourself, or drop their rows, and train on the result.",
        )
    f = _expansion(model)
    if format == "liblinear" and not isinstance(f.kernel, Linear):
        raise InputError(
            f"LIBLINEAR's models are linear, and this has {model.kernel!r}.", _AS_LIBSVM
        )
    f, scheme = _on_raw_rows(f, model), model.scheme
    if model.thresholds is not None:
        f, scheme = _by_rank(f, model.thresholds), "ovr"
    f, labels = _oriented(f, model, scheme == "ovr", _labels(model, numbered))
    is_by_class = scheme == "ovr" and len(labels) > 2
    file = (_libsvm if format == "libsvm" else _liblinear)(model, f, labels, is_by_class)
    check_kind(path, "LIBSVM or LIBLINEAR model", is_model_text)
    with replacing(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in file.lines())


def _labels(model: "Model", numbered: bool) -> list[int]:
    classes = [] if model.classes is None else model.classes.tolist()
    if numbered:
        return list(range(len(classes)))
    if all(isinstance(x, int | float) and not x % 1 and abs(x) <= LARGEST_LABEL for x in classes):
        return [int(label) for label in classes]
    raise InputError(
        f"LIBSVM's and LIBLINEAR's labels are 32-bit integers, and these are {listed(classes)}.",
        Phrase("Give {numbered=True} to write them as 0, 1, … in that order."),
    )


def _expansion(model: "Model") -> _Expansion:
    """In one of LIBSVM's kernels, on the prepared points."""
    kernel: Any = model.kernel
    vectors, coefs, offsets = model.anchors, model.coefs, model.offsets
    if isinstance(kernel, Monomials):
        kernel, vectors, coefs = _interpolated(kernel, coefs)
    elif isinstance(kernel, Landmarks):
        coefs = coefs if kernel.scales is None else coefs * kernel.scales
        kernel, vectors = kernel.kernel, kernel.landmarks
    elif isinstance(kernel, Clipped) and kernel.basis is not None:
        kernel, vectors, coefs = kernel.kernel, kernel.landmarks, coefs @ kernel.basis.T
    factor = 1.0
    while isinstance(kernel, Scaled):
        kernel, factor = kernel.kernel, factor * kernel.factor
    if type(kernel) not in [KERNELS[name] for name in KERNEL_TYPES]:
        raise InputError(
            f"Neither tool has the kernel {model.kernel!r}.",
            Phrase("Train on its values with {Precomputed()}, and export that for LIBSVM."),
        )
    if model.is_sphere:
        if not isinstance(kernel, RBF) or model.anchors is None:
            raise InputError(
                "A distance from the centre needs k(x, x), which the tools leave out.",
                Phrase("Use {RBF}, where that is constant, or {OneClass}."),
            )
        factor, offsets = 2 * factor, 2 * offsets + factor
    coefs = factor * sparse.csr_array(coefs)
    if not isinstance(kernel, Linear):
        vectors = vectors if kernel.is_pairwise else sparse.csr_array(vectors)
        return _Expansion(kernel, vectors, coefs, offsets)
    w = coefs if vectors is None else coefs @ sparse.csr_array(vectors)
    return _Expansion(kernel, w, sparse.eye_array(len(offsets), format="csr"), offsets)


def _interpolated(kernel: Monomials, w: Any) -> tuple[Kernel, Any, Any]:
    """The model holds no training rows, but the φ(z) of enough random points span every w."""
    points = np.random.default_rng(0).normal(size=(2 * w.shape[1], kernel.width))
    # At this length no degree outweighs the others.
    points *= np.sqrt((kernel.coef0 or 1.0) / kernel.gamma / kernel.width)
    features = kernel.features(points)
    lengths = np.linalg.norm(features, axis=1)
    coefs = np.linalg.lstsq(features.T / lengths, w.T)[0].T / lengths
    return Polynomial(kernel.degree, kernel.gamma, kernel.coef0), points, coefs


def _on_raw_rows(f: _Expansion, model: "Model") -> _Expansion:
    """The same f of x, where it was one of (x − centre) / scale on the columns that were kept."""
    kernel, steps = f.kernel, model.preparation
    if steps.centre is not None or steps.scale is not None:
        scale = np.ones(steps.n_features or 0) if steps.scale is None else steps.scale
        centre = 0 * scale if steps.centre is None else steps.centre
        if (unscaled := None if kernel.is_pairwise else _unscaled(f, centre, scale)) is None:
            raise InputError(
                f"This model scales its features, which a file with {kernel!r} cannot hold.",
                "Scale the data yourself, as svm-scale does, and train on that without "
                "standardising. Then give LIBSVM rows that are scaled alike.",
            )
        f = unscaled
    if steps.kept is None:
        return f
    parts = f.vectors.data, steps.kept[f.vectors.indices], f.vectors.indptr
    return replace(f, vectors=sparse.csr_array(parts, (f.vectors.shape[0], steps.width)))


def _unscaled(f: _Expansion, centre: Vector, scale: Vector) -> _Expansion | None:
    kernel = f.kernel
    if isinstance(kernel, RBF):
        if np.ptp(scale):
            return None
        vectors = f.vectors * scale[0]
        vectors = sparse.csr_array(dense(vectors) + centre) if centre.any() else vectors
        return replace(f, kernel=RBF(kernel.gamma / scale[0] ** 2), vectors=vectors)
    # The rest are functions of z·(x − centre)/scale, which is (z/scale)·x − shift.
    f = replace(f, vectors=f.vectors @ sparse.diags_array(1 / scale, format="csr"))
    if not (shifts := f.vectors @ centre).any():
        return f
    if isinstance(kernel, Linear):
        return replace(f, offsets=f.offsets + f.coefs @ shifts)
    assert isinstance(kernel, Polynomial | Sigmoid)
    if isinstance(kernel, Sigmoid) or not (r := kernel.coef0 - kernel.gamma * shifts).all():
        return None
    # (γ z·x + r)^d = r^d (γ (z/r)·x + 1)^d
    vectors = sparse.diags_array(1 / r, format="csr") @ f.vectors
    coefs = f.coefs @ sparse.diags_array(r**kernel.degree, format="csr")
    return _Expansion(replace(kernel, coef0=1.0), vectors, coefs, f.offsets)


def _by_rank(f: _Expansion, thresholds: Vector) -> _Expansion:
    """A score for each rank, which exceeds the one below it by f − their threshold."""
    scores = f.combined(np.arange(len(thresholds) + 1.0)[:, None])
    return replace(scores, offsets=scores.offsets + np.cumsum([0.0, *thresholds]))


def _oriented(
    f: _Expansion, model: "Model", is_by_class: bool, labels: list[int]
) -> tuple[_Expansion, list[int]]:
    """For the tools, a score above 0 means the first label, or an inlier. Ours includes 0."""
    if model.task == "novelty":
        # Free support vectors lie on the boundary, and another order of summing must keep them in.
        rounding = EPSILON * f.coefs.nnz * np.abs(f.offsets)
        return f.passing_zero(model.dead_zone + rounding), []
    if len(labels) != 2:
        return f, labels
    f = f.combined(np.array([[-1.0, 1.0]])) if is_by_class else f
    if not f.offsets.any():
        return f.combined(-np.eye(1)), labels
    return f.passing_zero(), labels[::-1]


def _liblinear(
    model: "Model", f: _Expansion, labels: list[int], is_by_class: bool
) -> LiblinearModel:
    if len(labels) > 2 and not is_by_class:
        raise InputError(
            "LIBLINEAR has a w for each class, and this model has one for each pair.",
            _AS_LIBSVM,
            Phrase('Or train it with {multi_class="ovr"}.'),
        )
    table, name = dense(f.coefs @ f.vectors).T, _solver_type(model, labels)
    if model.task == "novelty":
        return LiblinearModel(name, labels, table, -1.0, float(f.offsets[0]))
    if not f.offsets.any():
        return LiblinearModel(name, labels, table, -1.0)
    return LiblinearModel(name, labels, np.vstack([table, 0.0 - f.offsets]), 1.0)


def _solver_type(model: "Model", labels: list[int]) -> str:
    """The nearest to its problem. In predicting, it only decides if there are probabilities."""
    record: Any = model.training or {"noun": None, "settings": {}}
    if record["noun"] == "crammer-singer" and len(labels) > 2:
        return CRAMMER_SINGER
    task = "regression" if model.task == "ranking" else model.task
    loss = record["settings"].get("loss", ("loss", "hinge"))[1]
    penalty = record["settings"].get("penalty", "l2")
    fitting = {
        name: (solver.penalty != penalty, solver.loss != loss)
        for name, solver in SOLVERS.items()
        if solver.task == task and (solver.loss == "logistic") == model.is_logistic
    }
    return min(fitting, key=fitting.__getitem__)


def _libsvm(model: "Model", f: _Expansion, labels: list[int], is_by_class: bool) -> LibsvmModel:
    layout, count = model.preparation.layout or {}, len(labels) or 2
    first, second = np.triu_indices(count, 1)
    if is_by_class:  # The class with the top score wins each of its pairs.
        classes = sparse.eye_array(count, format="csr")
        f = f.combined(classes[first] - classes[second]).passing_zero()
    elif count > 2:
        f = f.combined(-sparse.eye_array(len(first)))
    pairs, used, values = sparse.find(f.coefs)
    owners = _owners(first[pairs], second[pairs], used, values) if labels else 0 * pairs
    rivals = first[pairs] + second[pairs] - owners
    entries, columns = np.unique([owners, used], axis=1, return_inverse=True)
    coefs = np.zeros((count - 1, entries.shape[1]))
    coefs[rivals - (rivals > owners), columns] = values

    if f.kernel.is_pairwise:
        serials = layout.get("feature_columns") if layout.get("index_base") == 0 else None
        numbers = f.vectors + 1.0 if serials is None else np.take(serials, f.vectors)
        vectors = sparse.csr_array(numbers[:, None])
    else:
        before = sparse.csr_array((f.vectors.shape[0], int(layout.get("index_base") != 0)))
        vectors = sparse.hstack([before, f.vectors], format="csr")
    sigmoids = None
    if not is_by_class and (slopes := model.sigmoids) is not None:
        is_turned = count > 2 or not f.offsets.any()
        sigmoids = slopes * [[-1.0], [1.0 if is_turned else -1.0]] + 0.0
    return LibsvmModel(
        svm_type=_SVM_TYPES.get(model.task, "epsilon_svr"),
        kernel=f.kernel,
        rho=f.offsets,
        coefs=coefs,
        vectors=vectors[entries[1]].sorted_indices(),
        labels=labels,
        owners=entries[0],
        sigmoids=sigmoids,
    )


def _owners(first: Indices, second: Indices, vectors: Indices, values: Vector) -> Indices:
    """For each coefficient, the class of its pair under which its vector is listed.

    That is the one that more of the vector's pairs share, or else the one that it speaks for.
    """
    width = vectors.max(initial=0) + 1
    keys = np.concatenate([first, second]) * width + np.tile(vectors, 2)
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    lead = np.subtract(*counts[inverse].reshape(2, -1))
    return np.where(np.where(lead == 0, values, lead) > 0, first, second)
