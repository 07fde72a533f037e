"""An SVM with a user's change to its primal."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from svmqp.arrays import Indices
from svmqp.errors import InputError
from svmqp.inputs import freeze
from svmqp.svms.base import SVM


@dataclass(frozen=True, eq=False, repr=False)
class Variant:
    """`change(problem, **params, **row_data)` returns an extension of `svm`'s primal.

    Each array in `row_data` has one entry for each row, and is sliced with the rows.
    """

    svm: SVM
    change: Callable[..., Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    row_data: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.svm, SVM) or not callable(self.change):
            raise InputError(
                "Variant takes an SVM, such as SoftMargin(X, y), and a function of its primal."
            )
        arrays = {key: freeze(np.array(value)) for key, value in (self.row_data or {}).items()}
        for key, array in arrays.items():
            if array.shape[:1] != (self.svm.n_samples,):
                raise InputError(
                    f"row_data[{key!r}] has shape {array.shape} but X has {self.svm.n_samples} "
                    "rows. Give one entry for each row, or pass it in params."
                )
        name = self.name or getattr(self.change, "__name__", "variant")
        self.__dict__.update(params=dict(self.params or {}), row_data=arrays, name=name)

    def __repr__(self) -> str:
        settings = "".join(f", {key}={value!r}" for key, value in self.params.items())
        return f"Variant({self.svm!r}, {self.name}{settings})"

    @property
    def qp(self) -> None:
        return None

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed; those that are not a variant's go to `svm`."""
        names = {item.name for item in dataclasses.fields(self)}
        own = {key: changes.pop(key) for key in names & changes.keys()}
        if changes:
            own["svm"] = own.get("svm", self.svm).replace(**changes)
        return dataclasses.replace(self, **own)

    def subset(self, rows: Indices) -> Self:
        """The same variant on some of its rows."""
        row_data = {key: array[rows] for key, array in self.row_data.items()}
        return self.replace(svm=self.svm.subset(rows), row_data=row_data)


Noun = SVM | Variant


def plain(noun: Noun) -> SVM:
    """The SVM that holds a noun's data and kernel."""
    if not isinstance(noun, Noun):
        raise InputError(f"Expected an SVM, such as SoftMargin(X, y), not {type(noun).__name__}.")
    return noun.svm if isinstance(noun, Variant) else noun
