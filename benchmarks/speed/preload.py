"""Imported once by the fork server, so that each contender's process is ready in an instant."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

from benchmarks.speed import by_hand, jobs, process  # noqa: F401
from benchmarks.speed.cases import Machine
from benchmarks.speed.data import Synthetic

with suppress(ImportError):
    import_module("sklearnex.svm")

for kernel in ("linear", "rbf"):
    jobs.solve(Machine(kernel=kernel), Synthetic(200, 5).load(Path()))()
