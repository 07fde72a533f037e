"""LIBSVM's model, as its file and its Python interface hold it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.errors import InputError
from svmqp.inputs import MOST_FEATURES
from svmqp.kernels import Kernel
from svmqp.model.exchange.text import ModelText, line_of
from svmqp.preparation.widths import in_columns
from svmqp.registry import KERNELS

# Each in the order of LIBSVM's numbers for them, -s and -t.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
_PAIR = re.compile(r"([0-9]{1,9}):(.+)")


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    """A machine's score is Σ coef k(vector, x) − ρ.

    For the classes in places i < j, a positive score is a vote for i. The coefficients of i's
    vectors are in row j − 1 of `coefs`, and those of j's in row i. `rho` lists the pairs in order.
    """

    svm_type: str
    kernel: Kernel
    rho: Vector
    #: (classes − 1) × support vectors, and those vectors, with a column for each index from 0.
    coefs: Matrix
    vectors: Any
    #: For a classifier: its labels, and the place among them of each support vector's class.
    labels: list[int]
    owners: Indices
    #: probA and probB, as rows: a pair's first class has the log-odds −(A × score + B).
    sigmoids: Matrix | None = None

    @classmethod
    def parsed(cls, text: ModelText) -> Self:
        svm_type, name = (
            text.choice("svm_type", SVM_TYPES),
            text.choice("kernel_type", KERNEL_TYPES),
        )
        kernel = libsvm_kernel(name, lambda key: text.values(key, 1)[0])
        classes, total = text.count("nr_class", 2), text.count("total_sv", 0)
        coefs, vectors = [], []
        for number, words in text.body.items():
            place = f"line {number}"
            coefs.append(text.numbers(words[: classes - 1], classes - 1, place))
            vectors.append(dict(_entry(text, word, place) for word in words[classes - 1 :]))
            if len(vectors[-1]) < len(words) - (classes - 1):
                raise text.damaged(f"{place}: an index is repeated.")
        if len(coefs) != total:
            raise text.damaged(f"it lists {len(coefs)} support vectors, but total_sv is {total}.")
        serials = (vector.get(0, 0.0) for vector in vectors if kernel.is_pairwise)
        if any(serial % 1 or not 1 <= serial <= MOST_FEATURES for serial in serials):
            raise text.damaged("a support vector lacks its row's number, as 0:serial.")
        labels, counts, sigmoids = [], [float(total)], None
        if svm_type.endswith("svc"):
            labels, counts = text.labels(classes), text.values("nr_sv", classes)
            if sum(counts) != total or any(count < 0 or count % 1 for count in counts):
                raise text.damaged(f"nr_sv does not add up to total_sv, {total}.")
        elif classes != 2:
            raise text.damaged(f"nr_class is {classes}, and {svm_type} has 2.")
        pairs = math.comb(classes, 2)
        if labels and "probA" in text.header:
            sigmoids = np.array([text.values(key, pairs) for key in ("probA", "probB")])
        return cls(
            svm_type=svm_type,
            kernel=kernel,
            rho=np.array(text.values("rho", pairs)),
            coefs=np.reshape(coefs, (total, classes - 1)).T,
            vectors=_by_index(vectors),
            labels=labels,
            owners=np.repeat(np.arange(len(counts)), np.array(counts, np.intp)),
            sigmoids=sigmoids,
        )

    @classmethod
    def in_memory(cls, model: Any) -> Self:
        """From a `libsvm.svm.svm_model`, but for its sigmoids."""
        svm_type, classes = SVM_TYPES[model.param.svm_type], model.nr_class
        kernel_type, has_labels = KERNEL_TYPES[model.param.kernel_type], svm_type.endswith("svc")
        counts = model.nSV[:classes] if has_labels else [model.l]
        vectors = model.get_SV()
        if kernel_type == "precomputed":  # A vector is still its whole row of kernel values.
            vectors = [{0: vector[0]} for vector in vectors]
        return cls(
            svm_type=svm_type,
            kernel=libsvm_kernel(kernel_type, lambda key: getattr(model.param, key)),
            rho=np.array(model.rho[: math.comb(classes, 2)]),
            coefs=np.reshape(model.get_sv_coef(), (model.l, classes - 1)).T,
            vectors=_by_index(vectors),
            labels=model.get_labels() if has_labels else [],
            owners=np.repeat(np.arange(len(counts)), counts),
        )

    @property
    def task(self) -> str:
        return {"svc": "classification", "svr": "regression"}.get(self.svm_type[-3:], "novelty")

    @property
    def serials(self) -> Vector:
        """With a precomputed kernel, each support vector's row, from 1."""
        return np.ravel(in_columns(self.vectors, np.zeros(1, np.intp)).toarray())

    def lines(self) -> Iterator[str]:
        yield f"svm_type {self.svm_type}"
        yield f"kernel_type {self.kernel.registered_name}"
        for key in _settings(type(self.kernel)):
            yield line_of(key, getattr(self.kernel, key))
        yield line_of("nr_class", len(self.coefs) + 1)
        yield line_of("total_sv", len(self.owners))
        yield line_of("rho", *self.rho)
        if self.labels:
            yield line_of("label", *self.labels)
            if self.sigmoids is not None:
                yield line_of("probA", *self.sigmoids[0])
                yield line_of("probB", *self.sigmoids[1])
            yield line_of("nr_sv", *np.bincount(self.owners, minlength=len(self.labels)))
        yield "SV"
        indices, values = self.vectors.indices, self.vectors.data
        for coefs, (start, end) in zip(self.coefs.T, pairwise(self.vectors.indptr), strict=True):
            entries = zip(indices[start:end].tolist(), values[start:end].tolist(), strict=True)
            # LIBSVM's parser looks for a space after the last coefficient, even if nothing follows.
            yield line_of(*coefs, " ".join(f"{index}:{line_of(x)}" for index, x in entries))


def libsvm_kernel(name: str, setting: Callable[[str], Any]) -> Kernel:
    """By LIBSVM's name for it or scikit-learn's. `setting` gives its degree, gamma or coef0."""
    if (name := "polynomial" if name == "poly" else name) not in KERNEL_TYPES:
        raise InputError(f"The kernel {name!r} is not one of LIBSVM's.", "Give its α to verify.")
    kind: type[Kernel] = KERNELS[name]
    return kind(**{key: setting(key) for key in _settings(kind)})


def pair_number(i: Any, j: Any, classes: int) -> Any:
    """The place of i < j among all the pairs, in order."""
    return i * classes - i * (i + 1) // 2 + j - i - 1


def _settings(kind: type[Kernel]) -> list[str]:
    return [key for key in ("degree", "gamma", "coef0") if key in kind.parameters()]


def _entry(text: ModelText, word: str, place: str) -> tuple[int, float]:
    if (pair := _PAIR.fullmatch(word)) is None:
        raise text.damaged(f"{place}: {word!r:.40} is not of the form index:value.")
    return int(pair[1]), text.number(pair[2], place)


def _by_index(vectors: list[dict[int, float]]) -> Any:
    indices = [index for vector in vectors for index in vector]
    values = np.array([value for vector in vectors for value in vector.values()], np.float64)
    ends = np.cumsum([0, *map(len, vectors)])
    matrix = sparse.csr_array((values, indices, ends), (len(vectors), max(indices, default=0) + 1))
    matrix.eliminate_zeros()
    return matrix.sorted_indices()
