"""Data files as people save them: LIBSVM text, CSV, TSV, ARFF, Excel and Parquet.

bytes (sources) → cells (delimited, arff, workbooks, parquet) → a table (headers, table_rows) →
chosen columns (columns) → values (table_values, labels, categories) → a `Dataset` (table_dataset).
LIBSVM text has no cells: bytes → rows (libsvm) → a `Dataset` (libsvm_dataset). A file is read a
block of rows at a time, so that only its values are ever in memory whole.
"""

from svmqp.datafiles.dataset import Dataset, FileOptions, Layout, Task
from svmqp.datafiles.reading import read_like, read_training

__all__ = ["Dataset", "FileOptions", "Layout", "Task", "read_like", "read_training"]
