"""What a reader is told, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, cast

from svmqp.arrays import Labels, Mask, Points, Vector
from svmqp.errors import InputError
from svmqp.phrases import Phrase

Task: TypeAlias = Literal["classification", "regression", "unlabelled"]
Label: TypeAlias = str | int | float
# A name, a number from 1 (from the end if negative), "first" or "last".
ColumnChoice: TypeAlias = str | int


@dataclass(frozen=True)
class FileOptions:
    """Answers to what one file may leave open."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    index_base: int | None = None
    #: For a table's missing cells: "drop" leaves their rows out, and "fill" leaves NaN for a
    #: preparation to fill. Either way, a row whose label is missing is left out.
    missing: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(Phrase("{decimal} must be '.' or ','."))
        if self.index_base not in (None, 0, 1):
            raise InputError(Phrase("{index_base} must be 0 or 1."))
        if self.missing not in (None, "drop", "fill"):
            raise InputError(Phrase("{missing} must be 'drop' or 'fill'."))


class Layout(TypedDict):
    """A training file's shape as plain JSON, by which later files are read."""

    task: Task
    sequences: bool
    n_features: int
    feature_names: list[str] | None
    label_name: str | None
    # A table's count of columns, and the places among them, from 0. None for LIBSVM text, but
    # for a precomputed kernel, whose features are at its rows' serial numbers.
    n_columns: int | None
    feature_columns: list[int] | None
    label_column: int | None
    # The first feature's index in LIBSVM text. None for a table.
    index_base: int | None
    classes: list[Label] | None
    # The first release's layouts lack the rest. The decimal mark is None if no cell showed one.
    decimal: NotRequired[str | None]
    delimiter: NotRequired[str | None]
    # The numbers, from 1, of a table's empty columns, which `n_columns` does not count.
    blank_columns: NotRequired[list[int]]
    # The places, among the features, of the columns that hold categories.
    category_features: NotRequired[list[int]]
    # The name and the place of a table's column of groups.
    group: NotRequired[tuple[str | None, int]]
    # Whether the features may have missing cells, since the model fills them.
    fills: NotRequired[bool]
    # The chance that a row of LIBSVM text has index 0.
    index_0_rate: NotRequired[float]


def layout_of(task: Task, n_features: int, **known: Any) -> Layout:
    """With None for whatever is not known, and in one order, so that a model's bytes repeat."""
    unknown = {key: None for key in Layout.__annotations__ if key in Layout.__required_keys__}
    given = {"task": task, "sequences": False, "n_features": n_features, **known}
    return cast(Layout, unknown | given)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A file's rows, in its order.

    `X` is a float64 array for a table, a `csr_array` for LIBSVM text, and an array of strings for
    sequences. With categories it is an array of objects, for `Preparation.for_file` to encode.
    `label_choice` says where `y` came from, and `notes` what was skipped, merged or
    assumed: show both to the user.
    """

    X: Points
    y: Labels | None
    layout: Layout
    label_choice: str
    notes: tuple[str, ...]
    #: How a training file wrote each class that is a number, such as "+1" for 1.
    spellings: dict[Label, str] = field(default_factory=dict)
    #: The rows' weights, where the file gives them, as SVMlight's `cost:` does.
    weights: Vector | None = None
    #: Each row's group, such as SVMlight's `qid:`, within which rows are ranked.
    groups: Labels | None = None
    #: Which of the file's rows these are, if any were left out for their missing cells.
    kept: Mask | None = None

    @property
    def feature_names(self) -> list[str] | None:
        return self.layout["feature_names"]
