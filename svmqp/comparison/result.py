"""What `compare` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from svmqp.comparison.layout import as_html, as_text
from svmqp.comparison.row import Row
from svmqp.display import for_json


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A `Row` for each SVM, form and solver. It prints as a table, in 80 columns."""

    rows: tuple[Row, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return as_text(self.rows)

    def _repr_html_(self) -> str:
        return as_html(self.rows)

    def to_frame(self) -> Any:
        """A pandas DataFrame with every field of the rows but `solution`."""
        import pandas as pd

        return pd.DataFrame([row.values() for row in self.rows])

    def to_records(self) -> list[dict[str, Any]]:
        """The same as dicts for JSON, which has no infinity: such a number becomes None."""
        return [{key: for_json(value) for key, value in row.values().items()} for row in self.rows]
