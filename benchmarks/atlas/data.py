"""Seeded rows that look like users' data, and samples of real images and text."""

import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.speed.data import Data, File, MissingFileError

# Where Debian's dataset-fashion-mnist puts its files, if they are not in the data folder.
DEBIAN_IMAGES = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Drawn:
    """`classes` is 0 for regression. `noise` is the share of labels that are drawn again."""

    kind: str
    rows: int
    features: int
    classes: int = 2
    noise: float = 0.0
    #: "standardised", "unit rows", "TF-IDF", "RBF matrix", or as drawn.
    scaling: str = ""
    seed: int = 0

    def __str__(self) -> str:
        parts = [f"{self.kind} {self.rows:,} × {self.features:,}", self.scaling]
        parts += [f"{self.classes} classes" * (self.classes > 2)]
        return ", ".join(filter(None, [*parts, f"{self.noise:.0%} noise" * bool(self.noise)]))

    def load(self, folder: Path, most_rows: int | None = None) -> Data:
        rng, rows = np.random.default_rng(self.seed), min(self.rows, most_rows or self.rows)
        classes = max(min(self.classes, rows // 4), 2)
        X, y = KINDS[self.kind](rng, rows, self.features, classes, folder)
        if not self.classes:
            y = _amounts(rng, X, self.noise)
        else:
            y = np.where(rng.random(len(y)) < self.noise, rng.permutation(y), y)
        X = SCALINGS[self.scaling](X)
        if sparse.issparse(X):  # scikit-learn's SVMs take only 32-bit indices.
            X = sparse.csr_matrix(X).sorted_indices()
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return Data(X, y)


def _labels(rng: Any, rows: int, classes: int) -> Any:
    """Every class has two rows; the others fall unevenly."""
    drawn = rng.choice(classes, rows - 2 * classes, p=rng.dirichlet(np.full(classes, 6.0)))
    return rng.permutation(np.concatenate([np.tile(np.arange(classes), 2), drawn]))


def _clusters(rng: Any, y: Any, width: int, distance: float) -> Any:
    """Each class is three clouds, whose centres are about `distance` deviations apart."""
    centres = rng.standard_normal((y.max() + 1, 3, width)) * distance / np.sqrt(2 * width)
    centres += rng.standard_normal((y.max() + 1, 1, width)) * distance / np.sqrt(2 * width)
    return centres[y, rng.integers(3, size=len(y))] + rng.standard_normal((len(y), width))


def table(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """Correlated columns in their own units; some are skewed, and some are counts."""
    y, hidden = _labels(rng, rows, classes), min(features, 12)
    mixing = rng.standard_normal((hidden, features)) / np.sqrt(hidden)
    X = _clusters(rng, y, hidden, rng.uniform(2.5, 6)) @ mixing
    X += 0.3 * rng.standard_normal(X.shape)
    shape = rng.integers(4, size=features)
    X[:, shape == 0] = np.exp(0.4 * X[:, shape == 0])
    X[:, shape == 1] = np.round(2 * X[:, shape == 1])
    return Data((X + rng.uniform(0, 3, features)) * 10 ** rng.uniform(-1, 1.5, features), y)


def embeddings(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """Dense, with a spectrum that falls as a power."""
    y, hidden = _labels(rng, rows, classes), min(features, 48)
    mixing = rng.standard_normal((hidden, features)) / np.arange(1, hidden + 1)[:, None] ** 0.5
    X = _clusters(rng, y, hidden, rng.uniform(3, 7)) @ mixing
    return Data(X / 2 + rng.standard_normal(X.shape) + rng.standard_normal(features), y)


def gaussian(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """Independent columns, labelled by a linear rule."""
    X = rng.standard_normal((rows, features))
    return Data(X, (X @ rng.standard_normal((features, classes))).argmax(axis=1))


def one_hot(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """Categories of unequal frequency, beside an age and an income."""
    fields = int(np.clip(features // 6, 1, 10))
    edges = np.linspace(0, features - 2, fields + 1).astype(int)
    columns = edges[:-1] + (np.diff(edges) * rng.random((rows, fields)) ** 2).astype(int)
    starts = np.arange(rows + 1) * fields
    X = sparse.csr_matrix((np.ones(columns.size), columns.ravel(), starts), (rows, features - 2))
    age, income = rng.integers(18, 80, rows), np.round(np.exp(rng.normal(10.5, 0.6, rows)))
    merit = X @ rng.standard_normal(features - 2) + (age - 45) / 12 + 2 * np.log(income)
    merit += 0.5 * rng.standard_normal(rows)
    y = np.argsort(np.argsort(merit)) * classes // rows
    return Data(sparse.hstack([X, np.column_stack([age, income])], "csr"), y)


def words(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """Counts by Zipf's law; a fifth of a row's words follow its class's own ranking."""
    y, lengths = _labels(rng, rows, classes), 5 + rng.poisson(rng.uniform(15, 120), rows)
    owners = np.repeat(np.arange(rows), lengths)
    ranks = (features ** rng.random(len(owners))).astype(int) - 1
    topical = (ranks + rng.integers(features, size=classes)[y[owners]]) % features
    columns = np.where(rng.random(len(owners)) < 0.2, topical, ranks)
    return Data(sparse.csr_matrix((np.ones(len(owners)), (owners, columns)), (rows, features)), y)


def images(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """Fashion-MNIST, with pixels ÷ 255."""
    X, y = _merged(rng, fashion(folder, "train"), classes).sample(rows)
    return Data(X / 255.0, y)


def news(rng: Any, rows: int, features: int, classes: int, folder: Path) -> Data:
    """The word counts of news20."""
    return _merged(rng, File("news20").load(folder), classes).sample(rows)


def bundled(name: str) -> Any:
    """A data set that comes with scikit-learn."""
    return lambda *_: Data(*getattr(datasets, f"load_{name}")(return_X_y=True))


@cache
def fashion(folder: Path, part: str) -> Data:
    def read(name: str, header: int) -> Any:
        for place in (folder, DEBIAN_IMAGES):
            if (path := place / f"{part}-{name}-ubyte.gz").is_file():
                return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)
        raise MissingFileError(f"the data folder has no {part}-{name}-ubyte.gz")

    return Data(read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8).astype(int))


def _merged(rng: Any, data: Data, classes: int) -> Data:
    """Its classes, dealt at random into this many."""
    known, y = np.unique(data.y, return_inverse=True)
    return Data(data.X, (rng.permutation(len(known)) % classes)[y])


def _amounts(rng: Any, X: Any, noise: float) -> Any:
    first, second = StandardScaler().fit_transform(X @ rng.standard_normal((X.shape[1], 2))).T
    return first + np.sin(2 * second) + (0.1 + 2 * noise) * rng.standard_normal(len(first))


KINDS = {
    "table": table,
    "embeddings": embeddings,
    "gaussian": gaussian,
    "one-hot": one_hot,
    "words": words,
    "images": images,
    "news": news,
    "iris": bundled("iris"),
    "digits": bundled("digits"),
}
SCALINGS: dict[str, Any] = {
    "": lambda X: X,
    "standardised": lambda X: StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X),
    "unit rows": normalize,
    "TF-IDF": lambda X: TfidfTransformer().fit_transform(X),
    "RBF matrix": lambda X: rbf_kernel(StandardScaler().fit_transform(X)),
}
