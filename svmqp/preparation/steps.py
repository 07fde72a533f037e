"""`Preparation`: its steps in order, and what each one learns."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Points, Vector
from svmqp.column_names import column_names, in_order
from svmqp.datafiles import Dataset, FileOptions, Layout, read_like
from svmqp.datafiles.words import LABEL_NAMES, listed
from svmqp.errors import InputError, warn
from svmqp.inputs import as_weights, folded
from svmqp.kernels import Kernel, Linear
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.preparation.categories import (
    Categories,
    as_cells,
    categories_in,
    category_columns,
    is_missing,
    one_hot,
)
from svmqp.preparation.missing import fill_values, with_nans
from svmqp.preparation.scaling import may_be_dense, means_and_deviations, scaled
from svmqp.preparation.widths import in_columns, padded

# A solver holds several dense copies of w, which past this width outweigh a small file.
WIDE = 1_000_000
_DEFAULTS = FileOptions()


@dataclass(frozen=True, eq=False, repr=False)
class Preparation:
    """What is done to rows before the kernel sees them. Give one to a noun as `preparation=`.

    The noun fits it to its training rows, each fold fits it afresh, and the model keeps it, so new
    rows are given raw. In order: columns are matched by name, missing cells are filled, categories
    are encoded, and features are scaled.
    """

    #: Give each feature variance 1; and mean 0, unless it must stay sparse or non-negative.
    standardize: bool = False
    #: Give each column of words that repeat a feature for each. By default a DataFrame's are
    #: encoded, with a warning that names them.
    one_hot: bool | None = None
    _: KW_ONLY
    #: "fill" gives a missing cell its column's mean, or its commonest category.
    missing: str | None = None
    #: Whether the columns that sparse rows lack, or add, at the end are zeros, as in LIBSVM text.
    open_width: bool = False
    #: The training file's layout and number format, by which later files are read.
    layout: Mapping[str, Any] | None = None
    #: How that file wrote each class that is a number, such as "+1" for 1.
    spellings: Mapping[Any, str] = field(default_factory=dict)
    #: The training data's column names, and how many columns it had; None for rows of objects.
    columns: tuple[str, ...] | None = None
    width: int | None = None
    fills: tuple[float | str, ...] | None = None
    categories: Categories = field(default_factory=dict)
    #: Of very wide rows under the linear kernel, the columns in use. Elsewhere w would be zero.
    kept: Indices | None = None
    #: The features become (X − centre) / scale.
    centre: Vector | None = None
    scale: Vector | None = None
    #: A fitted preparation is applied as it is.
    is_fitted: bool = False

    @classmethod
    def for_file(cls, file: Dataset, *, standardize: bool = False) -> Self:
        """For a training file's `X`. The model then knows its columns, and can `read` others."""
        places = file.layout.get("category_features", ())
        return cls(
            standardize,
            one_hot=bool(places),
            missing="fill" if file.layout.get("fills") else None,
            open_width=file.layout["index_base"] is not None,
            layout=file.layout,
            spellings=file.spellings,
            categories=dict.fromkeys(places, ()),
        )

    def __post_init__(self) -> None:
        if self.missing not in (None, "fill"):
            raise InputError(
                f"A preparation's missing is None or 'fill', not {self.missing!r}.",
                "To drop rows, use a DataFrame's dropna, or FileOptions(missing='drop').",
            )
        if self.layout and self.columns:  # The names are kept once.
            vars(self)["layout"] = {**self.layout, "feature_names": None}

    def __repr__(self) -> str:
        asked = ("standardize", "one_hot", "missing", "open_width")
        shown = (f"{name}={value!r}" for name in asked if (value := getattr(self, name)))
        return f"Preparation({', '.join(shown)})"

    @property
    def learns(self) -> bool:
        """Whether other training rows would give other points."""
        return self.standardize or bool(self.categories or self.missing) or self.kept is not None

    @property
    def n_features(self) -> int | None:
        """How many features the kernel sees."""
        if self.kept is not None:
            return len(self.kept)
        return self.width and self.width + sum(len(each) - 1 for each in self.categories.values())

    @property
    def feature_names(self) -> list[str] | None:
        if self.columns is None or self.kept is not None:
            return None
        names, encoded = self.columns, self.categories
        numeric = [name for place, name in enumerate(names) if place not in encoded]
        return numeric + [f"{names[at]}={value}" for at in encoded for value in encoded[at]]

    def for_columns(self, X: Any, kernel: Kernel) -> Self:
        """With what the form of the training data settles: its names, and its columns of text."""
        if self.is_fitted:
            return self
        if self.missing and (kernel.is_pairwise or sparse.issparse(X) or accepts(kernel, ["a"])):
            raise InputError(
                "Only a dense table of features can have its missing cells filled.",
                Phrase('Leave out {missing="fill"}.'),
            )
        if kernel.is_pairwise:
            return replace(self, columns=None)
        shape = getattr(X, "shape", ())
        names = self.columns or tuple((self.layout or {}).get("feature_names") or ())
        known = names if names and shape[1:] == (len(names),) else None
        places = list(self.categories) or (category_columns(X) if self.one_hot else [])
        if self.one_hot is None and not places and hasattr(X, "columns"):
            places = _noted_categories(X, kernel)
        return replace(self, columns=column_names(X) or known, categories=dict.fromkeys(places, ()))

    def read(
        self,
        path: str | PathLike[str],
        label: str | None = None,
        *,
        options: FileOptions = _DEFAULTS,
    ) -> Dataset:
        """A later file, read as the training file was. `label` is for another label column."""
        if self.layout is None:
            raise InputError(
                "This preparation was not made for a file.",
                "Make it with Preparation.for_file, or use svmqp.model.datafile.read_for.",
            )
        names = {"feature_names": list(self.columns)} if self.columns else {}
        file = read_like(path, cast(Layout, {**self.layout, **names}), label, options=options)
        return replace(file, spellings=dict(self.spellings))

    def notes_on(self, X: Any) -> list[str]:
        """What a user should know of a later file's rows."""
        X = as_cells(X, self.categories) if self.categories else X
        unseen = (set(X[:, at]) - set(seen) for at, seen in self.categories.items() if seen)
        words = (sorted(cell for cell in cells if isinstance(cell, str)) for cells in unseen)
        note = "Categories that training did not have count as none: {}."
        return [note.format(listed(new)) for new in words if new]

    def training_points(self, X: Any, sample_weight: Any, kernel: Kernel) -> Points:
        """What a noun's kernel would see of these training rows, with no column left out."""
        steps = replace(self, open_width=False).for_columns(X, kernel)
        rows = steps.checked(X, kernel)
        return steps.fitted(rows, as_weights(sample_weight, rows.shape[0]), kernel).applied(rows)

    def checked(self, X: Any, kernel: Kernel) -> Points:
        """A read-only copy of the user's rows, with its columns in the training data's order."""
        X = in_order(X, self.columns)
        if self.missing and not sparse.issparse(X):
            return with_nans(X, self.categories)
        return as_cells(X, self.categories) if self.categories else kernel.points(X)

    def fitted(self, rows: Points, weights: Vector, kernel: Kernel) -> Self:
        """With what these `checked` rows teach. Fitting twice changes nothing."""
        if self.is_fitted:
            return self
        width, kept = rows.shape[1] if rows.ndim == 2 else None, None
        if self.open_width and sparse.issparse(rows) and rows.shape[1] > WIDE:
            kept = np.union1d(rows.indices, [0]) if type(kernel) is Linear else None
        fills = fill_values(rows, weights, self.categories) if self.missing else None
        learnt = replace(self, width=width, fills=fills, kept=kept, centre=None, scale=None)
        seen = categories_in(learnt.filled(rows), self.categories, weights)
        learnt = replace(learnt, categories=seen, is_fitted=True)
        if not self.standardize:
            return learnt
        X = learnt.applied(rows)
        if kernel.is_pairwise or X.dtype == object:
            raise InputError(
                f"With {kernel!r} the rows have no features to scale.",
                Phrase("Leave out {standardize=True}."),
            )
        centre, scale = means_and_deviations(X, weights)
        may_centre = may_be_dense(X) and accepts(kernel, np.full((1, X.shape[1]), -1.0))
        return replace(learnt, centre=centre if may_centre else None, scale=scale)

    def filled(self, rows: Points) -> Points:
        if self.fills is None or sparse.issparse(rows):
            return rows
        return np.where(is_missing(rows), np.array(self.fills, rows.dtype), rows)

    def applied(self, rows: Points) -> Points:
        """The points for `checked` rows of the training data's width."""
        rows = self.filled(rows)
        if self.categories:
            rows = one_hot(rows, self.categories)
            rows = dense(rows) if may_be_dense(rows) else rows
        if self.kept is not None:
            rows = in_columns(rows, self.kept)
        return scaled(rows, self.centre, self.scale)

    def points(self, X: Any, kernel: Kernel) -> Points:
        """The points for a user's new rows. With an open width, further features may follow."""
        rows, width = self.checked(X, kernel), self.width
        is_narrowed = self.kept is not None and sparse.issparse(rows)
        if width is None or (rows.shape[1:] == (width,) and not is_narrowed):
            return self.applied(rows)
        if rows.shape == (width, 1) and np.ndim(X) == 1:
            return self.applied(rows.reshape(1, -1))
        if not (self.open_width and sparse.issparse(rows)) or kernel.is_pairwise:
            meaning = "training rows" if kernel.is_pairwise else "features"
            raise InputError(
                f"X has shape {np.shape(X)}, and its columns must match the model's.",
                f"Give one for each of its {width} {meaning}.",
            )
        if rows.shape[1] < width and not is_narrowed:
            return self.applied(padded(rows, width))
        rows, used = padded(rows, max(width, rows.shape[1])), np.unique(rows.indices)
        known = sparse.csr_array(self.applied(rows[:, :width]))
        new = used[used >= width] if self.kept is None else np.setdiff1d(used, self.kept)
        further = in_columns(rows, new)
        return sparse.hstack([known, further], format="csr")


def _noted_categories(frame: Any, kernel: Kernel) -> list[int]:
    """A column that is named as a label is not encoded: it would give the answer away."""
    names = list(map(str, frame.columns))
    places = [at for at in category_columns(frame) if folded(names[at]) not in LABEL_NAMES]
    if not places or accepts(kernel, frame):
        return []
    warn(
        f"Read the columns {listed([names[at] for at in places])} as categories, with a feature "
        "for each value. If one is the label, leave it out of X. Preparation(one_hot=True) "
        "encodes them without this note."
    )
    return places


def accepts(kernel: Kernel, rows: Any) -> bool:
    """A kernel for histograms takes no negative number, and most kernels no text."""
    try:
        kernel.points(rows)
    except InputError:
        return False
    return True
