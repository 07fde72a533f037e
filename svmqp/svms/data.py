"""A problem's own copy of its data, with the preparation and the kernel fitted to it."""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svmqp.arrays import Indices, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_weights, freeze
from svmqp.kernels.base import check_kernel
from svmqp.kernels.gram import Gram
from svmqp.preparation import Preparation
from svmqp.svms.problem import DATA, Problem


class Prepared(NamedTuple):
    """In place of X: rows that another problem has checked and prepared already."""

    given: Points
    X: Points


class HoldsData(Problem):
    """The base of the frozen dataclasses that take X, a kernel, weights and a preparation."""

    #: Whether its classes are ranks, which the solution's `level` divides.
    is_ordinal = False
    #: Whether f measures the distance from a centre.
    is_sphere = False

    def __post_init__(self) -> None:
        kernel, preparation = self.kernel, self.preparation
        check_kernel(kernel)
        if not isinstance(preparation, Preparation):
            raise InputError(
                f"preparation is {preparation!r}.",
                "Give one such as Preparation(standardize=True).",
            )
        if isinstance(self.X, Prepared):
            self._set(**self.X._asdict())
            self._set(sample_weight=as_weights(self.sample_weight, self.n_samples))
            return
        preparation = preparation.for_columns(self.X, kernel)
        given = preparation.checked(self.X, kernel)
        weights = as_weights(self.sample_weight, given.shape[0])
        preparation = preparation.fitted(given, weights, kernel)
        X = given if (X := preparation.applied(given)) is given else kernel.points(X)
        self._set(X=X, given=given, sample_weight=weights, preparation=preparation)

    def __getstate__(self) -> dict[str, Any]:
        """The arguments; and the Gram matrix where it holds the result of a PSD test."""
        names = ["given", *(item.name for item in dataclasses.fields(self))]  # type: ignore[arg-type]
        if "gram" in vars(self) and not self.kernel.is_psd:
            names.append("gram")
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)
        for name in state.keys() & {"X", "given", "y", "pairs", "sample_weight"}:
            freeze(state[name])

    @property
    def n_samples(self) -> int:
        return int(self.X.shape[0])

    @property
    def row_weights(self) -> Vector:
        """How many copies each row stands for."""
        weights: Vector = self.sample_weight
        return weights

    @property
    def weights(self) -> Vector:
        """Each row's weight in the loss: the sample weight, times any class weight."""
        return self.row_weights

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.kernel, self.X, np.flatnonzero(self.weights), weights=self.row_weights)

    def replace(self, **changes: Any) -> Self:
        if changes.keys() & DATA - {"y"}:
            unfitted = dataclasses.replace(self.preparation, is_fitted=False)
            changes = {"X": self.given, "preparation": unfitted} | changes
        other: Self = dataclasses.replace(self, **{"X": Prepared(self.given, self.X)} | changes)  # type: ignore[type-var]
        if not changes.keys() & (DATA | {"class_weight"}):
            other._set(gram=self.gram)
        return other

    def subset(self, rows: Indices, **changes: Any) -> Self:
        rows = np.arange(self.n_samples)[rows]  # They may be given as a mask.
        changes |= {} if self.y is None else {"y": self.y[rows]}
        X = self.kernel.subset(self.given, rows, rows)
        part = self.replace(X=X, **{"sample_weight": self.row_weights[rows]} | changes)
        if not self.preparation.learns:
            part.inherit(self, rows)
        return part

    def inherit(self, whole: Problem, rows: Indices) -> None:
        """Share the PSD test of a problem that has these very points among its rows."""
        if not self.kernel.is_psd:
            gram = whole.gram.subset(rows)
            X, given = self.X, self.given
            self._set(gram=gram, X=gram.X, given=gram.X if given is X else given)

    def _set(self, **fields: Any) -> None:
        self.__dict__.update(fields)
