"""A fitted model: one or more machines f(x) = w·φ(x) − b that share a kernel."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Labels, Matrix, Points, Vector
from svmqp.datafiles.destinations import FilePath
from svmqp.errors import InputError
from svmqp.kernels import Clipped, Kernel, Landmarks, Linear, Polynomial, Spectrum
from svmqp.kernels.tiles import Tiles
from svmqp.model.archive import Arrays, write_archive
from svmqp.model.encoding import encode
from svmqp.model.exchange.exporting import export_model
from svmqp.model.probabilities import class_probabilities
from svmqp.model.training import Training
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.preparation import Preparation
from svmqp.preparation.widths import padded
from svmqp.svms.measures import Measure, measure_of
from svmqp.svms.problem import Scheme, Task

# Features and scores that are held at once while predicting: 32 MB.
BLOCK_VALUES = 2**22


class Imported(TypedDict):
    """What else decides the predictions from a LIBSVM or LIBLINEAR file."""

    #: Each class's place among the file's labels. The earlier wins a tie, and the later at f = 0.
    places: Indices
    #: As `Model.sigmoids`.
    sigmoids: Matrix | None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """With explicit features, row m of `coefs` is machine m's w. Otherwise it weights `anchors`.

    Under "ovo" there is a machine for each pair of classes i < j, in the order of
    `itertools.combinations`, and j is its positive class. Under "ovr" there is one for each class.
    """

    task: Task
    #: The kernel, fitted to the training rows.
    kernel: Kernel
    #: The support vectors of all the machines, each once; None with explicit features.
    anchors: Points | None
    #: Machines × features, or machines × anchors; the latter may be sparse.
    coefs: Any
    #: Each machine's b.
    offsets: Vector
    #: The columns that X must have; None where the rows are objects.
    n_features: int | None
    classes: Labels | None = None
    scheme: Scheme = "single"
    #: Scores this close to zero are zero, so that rounding cannot make an outlier.
    dead_zone: float = 0.0
    #: X becomes (X − centre) / scale before the kernel sees it.
    centre: Vector | None = None
    scale: Vector | None = None
    #: The user's own numbers, strings, arrays, lists, tuples and dicts.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    #: From users' rows to points. It takes its width, centre and scale from the fields above.
    preparation: Preparation = field(default=Preparation())
    #: The problem that was solved, where names and numbers can state it.
    training: Training | None = None
    #: Whether the loss was the logistic, so that each f is a log-odds.
    is_logistic: bool = False
    #: For ranked classes, the rising values of f at which each after the first begins.
    thresholds: Vector | None = None
    #: Whether f is R² − ‖φ(x) − w‖², which is 2(w·φ(x) − b) − k(x, x).
    is_sphere: bool = False
    #: A variant's `rule(scores, variables)` for its predictions. A file holds no code, only
    #: `has_rule` and the variables.
    rule: Callable[..., Any] | None = None
    has_rule: bool = False
    variables: Mapping[str, Any] = field(default_factory=dict)
    imported: Imported | None = None
    #: Whether tied votes go to the first class, as in LIBSVM, or else to the largest summed score.
    first_wins_ties: bool = False

    def __post_init__(self) -> None:
        own: dict[str, Any] = {"width": self.n_features, "centre": self.centre, "scale": self.scale}
        vars(self)["preparation"] = replace(self.preparation, **own, is_fitted=True)

    def __repr__(self) -> str:
        what = self.task if self.classes is None else f"{len(self.classes)} classes"
        size = "" if self.anchors is None else f", {self.anchors.shape[0]} support vectors"
        return f"Model({what}, {self.kernel!r}{size})"

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def measure(self) -> Measure:
        """The default score of its predictions."""
        record = self.training
        tau = record["settings"]["tau"] if record and record["noun"] == "quantile" else None
        return measure_of(self.task, tau, None if self.thresholds is None else self.classes)

    @property
    def needs_diagonal(self) -> bool:
        """Whether each row of kernel values must end with the point's own k(x, x)."""
        return self.is_sphere and self.kernel.is_pairwise and self.anchors is not None

    @property
    def sigmoids(self) -> Matrix | None:
        """A row of slopes and one of constants, which turn each machine's f into a log-odds."""
        if self.is_logistic:
            return np.outer([1.0, 0.0], np.ones(len(self.offsets)))
        return None if self.imported is None else self.imported["sigmoids"]

    def machine_scores(self, X: Any) -> Matrix:
        """f(x) for each row of X and each machine."""
        return np.concatenate(list(self._score_blocks(X)))

    def decision_function(self, X: Any) -> Matrix:
        """f(x) for one machine. For many classes, a score for each class; the largest wins.

        One-vs-one counts votes, and adds less than ⅓ for the summed scores.
        """
        if self.scheme == "ovo":
            votes = np.concatenate([self.votes(scores) for scores in self._score_blocks(X)])
            if self.first_wins_ties:  # It trades places with the best of the classes that it ties.
                pairs = np.column_stack([votes.round().argmax(1), votes.argmax(1)])
                np.put_along_axis(votes, pairs, np.take_along_axis(votes, pairs[:, ::-1], 1), 1)
            return votes
        scores = self.machine_scores(X)
        return scores[:, 0] if self.scheme == "single" else scores

    def predict(self, X: Any) -> Labels:
        """The user's labels; for regression and ranking f; for one class, 1 for inliers and −1."""
        if self.has_rule and self.rule is None:
            raise InputError(
                "This model predicts by a variant's own rule, and a file holds no code.",
                Phrase("Give the rule again, as in {load}(path, predict=rule)."),
            )
        if self.scheme == "ovo" and self.first_wins_ties and not (self.rule or self.imported):
            assert self.classes is not None
            firsts = [self._wins(scores).argmax(1) for scores in self._score_blocks(X)]
            return np.asarray(self.classes[np.concatenate(firsts)])
        scores = self.decision_function(X)
        if self.rule is not None:
            return np.asarray(self.rule(scores, self.variables))
        if self.classes is None:
            return np.where(scores >= 0, 1, -1) if self.task == "novelty" else scores
        cuts = [0.0] if self.thresholds is None else self.thresholds
        winners = np.searchsorted(cuts, scores, "right") if scores.ndim == 1 else scores.argmax(1)
        if self.imported is not None:
            order = np.argsort(self.imported["places"])
            if scores.ndim == 1:
                winners[scores == 0] = order[1]
            else:
                winners = order[scores[:, order].argmax(1)]
        labels: Labels = self.classes[winners]
        return labels

    def predict_proba(self, X: Any) -> Matrix:
        """For the logistic loss or LIBSVM's -b 1, each row's probability of each of `classes`."""
        if (sigmoids := self.sigmoids) is None or self.classes is None:
            raise InputError(
                "Only the logistic loss gives probabilities.",
                Phrase("Train with {loss=Logistic()}."),
                "In LIBSVM, train with -b 1, and in LIBLINEAR with -s 0." * bool(self.imported),
            )
        log_odds = sigmoids[0] * self.machine_scores(X) + sigmoids[1]
        return class_probabilities(log_odds, self.scheme, len(self.classes))

    def save(self, path: FilePath) -> None:
        """Write one file, at exactly `path`, which `svmqp.load` reads. It holds no pickle.

        It replaces only another model file, and only once the new one is whole.
        """
        arrays: Arrays = {}
        state = self.__getstate__() | {"rule": None}
        stored = {name: encode(value, arrays) for name, value in state.items()}
        write_archive(path, stored, arrays)

    def export(self, path: FilePath, format: str, *, numbered: bool = False) -> None:
        """Write a model file for "libsvm" or "liblinear", which that tool predicts from.

        Their labels are integers. With `numbered`, each is its class's place in `classes`.
        """
        export_model(self, path, format, numbered)

    def _score_blocks(self, X: Any) -> Iterator[Matrix]:
        """The machines' scores, for as many rows at a time as `BLOCK_VALUES` has room for."""
        if self.needs_diagonal:
            yield self._scores(self._with_diagonal(X))
            return
        if self.imported and (rows := self.kernel.points(X)).shape[1:] > (self.n_features,):
            # Those files stop at the last column that was of use.
            X = rows[:, : self.n_features] if self.kernel.is_pairwise else sparse.csr_array(rows)
        X = self.preparation.points(X, self.kernel)
        if self.n_features and X.shape[1] > (self.preparation.n_features or 0):
            yield from self._widened(X.shape[1])._score_blocks(X)
            return
        if self.anchors is None:
            formed = 0 if isinstance(self.kernel, Linear | Spectrum) else self.coefs.shape[1]
        else:
            formed = X.shape[1] if sparse.issparse(X) and not sparse.issparse(self.anchors) else 0
        length = max(BLOCK_VALUES // (formed + len(self.offsets)), 1)
        for at in range(0, X.shape[0], length):
            yield self._scores(X if length >= X.shape[0] else X[at : at + length])

    def _with_diagonal(self, X: Any) -> Matrix:
        rows: Matrix = self.kernel.points(np.atleast_2d(dense(X)))
        if rows.shape[1] - 1 != self.n_features:
            raise InputError(
                f"X has {rows.shape[1]} columns. A distance from the centre needs a kernel value "
                f"for each of the {self.n_features} training rows, and then k(x, x).",
                Phrase("Give k(x, x) as one more column of {X}, at the end."),
                "A model that is trained on the points themselves works that out.",
            )
        return rows

    def _scores(self, X: Points) -> Matrix:
        if self.anchors is None:
            features: Points = self.kernel.features(X)
            values = features @ self._weights.T
        else:
            if sparse.issparse(self.anchors) != sparse.issparse(X):
                X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X)
            values = self._tiles.facing(X).expand(self._coefs_by_anchor)
        scores: Matrix = values - self.offsets
        if self.is_sphere:
            own = X[:, -1] if self.needs_diagonal else self.kernel.diagonal(X)
            scores = 2 * scores - own[:, None]
        if self.dead_zone:
            # The anchors alone may be centred, and so rounded, otherwise than in training.
            roundings = 0.0 if self.anchors is None else self._tiles.roundings
            rounding = EPSILON * roundings * (1 + self.is_sphere) * np.abs(values)
            scores[np.abs(scores) <= self.dead_zone + rounding] = 0.0
        return scores

    def votes(self, scores: Matrix) -> Matrix:
        """Each class's votes in one-vs-one, plus less than ⅓ for its summed `machine_scores`."""
        if self.imported is not None:
            scores = np.where(scores, scores, self._sides.T @ self.imported["places"])
        votes = self._wins(scores)
        if self.imported is not None:
            return np.asarray(votes - self.imported["places"] / (3 * votes.shape[1]))
        totals = (self._sides @ scores.T).T
        ranked: Matrix = votes + totals / (3 * (np.abs(totals) + 1))
        return ranked

    def _wins(self, scores: Matrix) -> Matrix:
        """A class wins each pair in which it is negative, unless that machine says otherwise."""
        changes = (self._sides @ (scores.T >= 0)).T
        return np.asarray(changes + np.arange(changes.shape[1])[::-1])

    @cached_property
    def _weights(self) -> Matrix:
        # BLAS rounds differently for each layout, and a saved model must predict bit for bit.
        return np.ascontiguousarray(dense(self.coefs), dtype=np.float64)

    @cached_property
    def _tiles(self) -> Tiles:
        return self.kernel.tiles(self.anchors)

    @cached_property
    def _coefs_by_anchor(self) -> Any:
        return sparse.csr_array(self.coefs.T) if len(self.offsets) > 1 else self._weights.T

    @cached_property
    def _sides(self) -> Any:
        """Classes × pairs: 1 for each machine's positive class, and −1 for its negative one."""
        assert self.classes is not None
        first, second = np.triu_indices(len(self.classes), 1)
        identity = sparse.eye_array(len(self.classes), format="csr")
        return sparse.csr_array((identity[second] - identity[first]).T)

    def _widened(self, width: int) -> "Model":
        """For prepared points with further features, which were zero in every training row."""
        model = replace(self, n_features=width, centre=None, scale=None, preparation=Preparation())
        if self.anchors is not None:
            return replace(model, anchors=padded(self.anchors, width))
        if isinstance(self.kernel, Polynomial):  # Its monomials leave the new columns out.
            return model
        if isinstance(self.kernel, Landmarks | Clipped):
            kernel = copy(self.kernel)
            vars(kernel)["landmarks"] = padded(kernel.landmarks, width)
            return replace(model, kernel=kernel)
        return replace(model, coefs=padded(self.coefs, width))
