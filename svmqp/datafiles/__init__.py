"""Data files as people save them: LIBSVM text, CSV, TSV, Excel and Parquet.

bytes (sources) → a matrix (libsvm), or cells (delimited, spreadsheets) → a table (headers) →
chosen columns (columns) → values (numerals, labels) → a `Dataset`.
"""

from svmqp.datafiles.dataset import Dataset, FileOptions, Layout, Task
from svmqp.datafiles.reading import read_like, read_training

__all__ = ["Dataset", "FileOptions", "Layout", "Task", "read_like", "read_training"]
