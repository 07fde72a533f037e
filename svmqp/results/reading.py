"""What every result offers, however many machines it has."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Matrix, Points, Vector
from svmqp.display import Printed
from svmqp.errors import InputError
from svmqp.kernels import Linear
from svmqp.losses import Logistic
from svmqp.model import Model
from svmqp.model.training import training_of
from svmqp.numerics.rows import stacked
from svmqp.results.frames import result_frame
from svmqp.svms import Problem

if TYPE_CHECKING:
    from svmqp.results.solution import Solution

# A ball is far from the origin where ‖w‖² is this many times R².
FAR_BALL = 1e3


class AbsentError(InputError, AttributeError):
    """This result does not have what was asked. As an `AttributeError`, `hasattr` can answer."""


class Absent:
    """Stands for training data that was left behind, and refuses every use but printing."""

    def __init__(self, text: str = "not kept") -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise AbsentError(
            "This needs the training rows, which a pickled estimator does not hold.",
            "Use the estimator's own methods and attributes; or pickle its fit_, which holds them.",
        )

    __getattr__ = __array__ = __len__ = __getitem__ = _refuse


class Result(Printed):
    """A solved problem: a `Solution` for each of its machines, and one `Model` for them all."""

    if TYPE_CHECKING:

        @property
        def problem(self) -> Problem: ...
        @property
        def solutions(self) -> Sequence["Solution"]: ...
        @property
        def detached_solutions(self) -> Sequence["Solution"]:
            """`solutions` as far as they can be read without the cost of making their nouns."""

        @property
        def status(self) -> str: ...
        @property
        def gap(self) -> float: ...
        @property
        def objective(self) -> float: ...
        @property
        def seconds(self) -> float: ...
        @property
        def support(self) -> Indices: ...

    @cached_property
    def rows(self) -> list[Indices]:
        """For each machine, its rows of X."""
        return [machine.rows for machine in self.problem.machines()]

    @cached_property
    def coefficients(self) -> Any:
        """A sparse matrix of machines × rows of X: αᵢyᵢ for classes, and otherwise αᵢ."""
        pairs = zip(self.problem.machines(), self.detached_solutions, strict=True)
        return self._by_row(
            [machine.coefficients(each.alpha) for machine, each in pairs], self.rows
        )

    @cached_property
    def anchor_rows(self) -> Indices | None:
        """The rows of X in the model's expansion; None with explicit features."""
        coefs = self._functions[0]
        return np.flatnonzero(np.bincount(coefs.indices)) if sparse.issparse(coefs) else None

    @cached_property
    def model(self) -> Model:
        """The predictor alone. It stores and evaluates a shared support vector once."""
        problem, (coefs, offsets) = self.problem, self._functions
        kernel, anchors, anchor_rows = problem.gram.kernel, None, self.anchor_rows
        # Of several machines, only variants have anything more to give.
        is_plain = problem.multi_class != "single" and not problem.change
        solutions = [] if is_plain else self.detached_solutions
        if anchor_rows is not None:
            anchors, coefs = kernel.anchors(problem.X, anchor_rows), coefs[:, anchor_rows]
            if any(each.answer.further for each in solutions):
                anchors, coefs = _with_further_points(anchors, coefs, solutions)
            coefs = coefs.toarray() if problem.multi_class == "single" else coefs
        variables = solutions[0].variables if problem.predict else {}
        preparation = problem.preparation
        model = Model(
            task=problem.task,
            kernel=kernel,
            anchors=anchors,
            coefs=coefs,
            offsets=offsets,
            n_features=problem.given.shape[1] if problem.given.ndim == 2 else None,
            classes=problem.classes,
            scheme="ovr" if problem.outputs else problem.multi_class,
            dead_zone=solutions[0].score_error if problem.task == "novelty" else 0.0,
            thresholds=np.sort(solutions[0].level) if problem.is_ordinal else None,
            is_sphere=problem.is_sphere,
            first_wins_ties=problem.multi_class == "ovo" and not problem.outputs,
            centre=preparation.centre,
            scale=preparation.scale,
            preparation=preparation,
            training=training_of(problem, anchor_rows),
            # w is in `coefs`, and ζ is about the training rows.
            variables={name: variables[name] for name in variables if name not in ("w", "zeta")},
            rule=problem.predict,
            has_rule=problem.predict is not None,
            is_logistic=type(problem.setting("loss")) is Logistic,
        )
        is_ball = problem.is_sphere and type(kernel) is Linear
        if is_ball and solutions[0].norm ** 2 > FAR_BALL * abs(solutions[0].level):
            return _about_its_centre(model, problem.X, solutions[0].level)
        return model

    def decision_function(self, X: Any) -> Matrix:
        return self.model.decision_function(X)

    def predict(self, X: Any) -> Labels:
        return self.model.predict(X)

    def predict_proba(self, X: Any) -> Matrix:
        return self.model.predict_proba(X)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `svmqp.load` reads."""
        self.model.save(path)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each training row, in each machine that has it.

        Its columns are `y`, `alpha`, `f`, `zeta`, `slack_multiplier` (that of ζ ≥ 0) and `place`,
        which is "outside", "on" or "inside" the margin, the tube or the region of inliers, or else
        "misclassified". A row's several slacks are summed; `Ranking` has only `alpha` and `f`.
        """
        return result_frame(self)

    @cached_property
    def _functions(self) -> tuple[Any, Vector]:
        """Each machine's w, or else its expansion over the rows of X; and its b."""
        solutions = self.detached_solutions
        offsets = np.ravel([each.b for each in solutions])
        if solutions[0].answer.w is not None:
            return np.vstack([each.w.T for each in solutions]), offsets
        return self._by_row([each.answer.expansion for each in solutions], self.rows), offsets

    def _by_row(self, vectors: Sequence[Any], rows: Sequence[Indices]) -> Any:
        """A vector on each machine's own rows, as one sparse matrix of machines × all rows.

        A machine with several outputs has a row for each.
        """
        if vectors[0].ndim == 2:
            return sparse.csr_array(vectors[0].T)
        columns = [own[vector != 0] for own, vector in zip(rows, vectors, strict=True)]
        values = np.concatenate([vector[vector != 0] for vector in vectors])
        return sparse.csr_array(
            (values, np.concatenate(columns), np.cumsum([0, *map(len, columns)])),
            shape=(len(vectors), self.problem.n_samples),
        )


def _about_its_centre(ball: Model, X: Points, squared_radius: float) -> Model:
    """Far from the origin 2w·x − ‖x‖² cancels, so rows are measured from w itself.

    Sparse rows are moved only in the columns that are mostly filled, and so stay sparse.
    """
    w = shift = ball.coefs[0]
    if sparse.issparse(X):
        shift = np.where(2 * X.count_nonzero(axis=0) > X.shape[0], w, 0.0)
    centre = shift * (1.0 if ball.scale is None else ball.scale)
    centre += 0.0 if ball.centre is None else ball.centre
    offset = (np.square(w - shift).sum() - squared_radius) / 2
    return replace(ball, centre=centre, coefs=(w - shift)[None], offsets=np.array([offset]))


def _with_further_points(
    anchors: Points, coefs: Any, solutions: Sequence["Solution"]
) -> tuple[Points, Any]:
    """Each machine's own further points follow the rows."""
    none = anchors[:0], np.empty(0)
    points, own = zip(*(each.answer.further or none for each in solutions), strict=True)
    blocks = sparse.block_diag([sparse.csr_array(np.atleast_2d(each.T)) for each in own])
    return stacked([anchors, *points]), sparse.hstack([coefs, blocks], format="csr")
