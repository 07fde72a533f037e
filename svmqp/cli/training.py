"""A training file as the options ask for it, and the problems that settings state on its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Points, Vector
from svmqp.cli.options import DataOptions, FormatOptions
from svmqp.cli.settings import Settings, arguments, assignments, built, number, refuse, split, takes
from svmqp.cli.terminal import tell
from svmqp.datafiles import Dataset, FileOptions, Task, read_training
from svmqp.datafiles.labels import class_named, refuse_amounts
from svmqp.datafiles.words import listed
from svmqp.errors import InputError
from svmqp.inputs import as_weights
from svmqp.kernels import Kernel, scale_gamma
from svmqp.model.datafile import FILE_TASKS
from svmqp.preparation import Preparation
from svmqp.preparation.scaling import lopsided_ranges
from svmqp.preparation.steps import accepts
from svmqp.registry import NOUNS
from svmqp.svms import Problem, describe, pairs_from


@dataclass(frozen=True, eq=False)
class Training:
    """`file` has only the rows that are kept, with their weights."""

    file: Dataset
    standardize: bool
    _gammas: dict[str, float] = field(default_factory=dict)

    @property
    def preparation(self) -> Preparation:
        return Preparation.for_file(self.file, standardize=self.standardize)

    def problem(self, settings: Settings) -> Problem:
        data: Settings = {"sample_weight": self.file.weights, "preparation": self.preparation}
        if NOUNS[settings["svm"]].task == "ranking":
            data["groups"] = self.file.groups
        stated = {"kernel": self.kernel(settings), **data, **self.arguments(settings)}
        return describe(NOUNS[settings["svm"]], self.file.X, self.file.y, **stated)

    def test_rows(self, path: str, data: DataOptions, problem: Problem, known: bool) -> Any:
        """X and the truth. With `known` or --classes, only the rows of classes in training."""
        file = problem.preparation.read(path, options=file_options(data))
        tell("note", *file.notes, *problem.preparation.notes_on(file.X))
        if file.y is None or self.file.y is None:
            raise InputError("--test needs labelled rows, and an SVM that was trained on labels.")
        if problem.task == "ranking":
            return file.X, pairs_from(file.y, file.groups)
        kept = np.isin(file.y, self.file.y) if known or data.classes else slice(None)
        return file.X[kept], file.y[kept]

    def arguments(self, settings: Settings) -> dict[str, Any]:
        """The noun's arguments, but for its data and its kernel."""
        found = arguments("svm", settings)
        if "multi_class" in settings:
            found["multi_class"] = settings["multi_class"]
        if "convention" in settings:
            found["C"] = built("convention", settings)
        if "loss" in settings:
            found["loss"] = built("loss", settings)
        classes = self.file.layout["classes"]
        if "order" in found:  # It may list ranks that this file lacks.
            named = (class_named(text, classes or []) for text in found["order"])
            found["order"] = tuple(label for label in named if label is not None)
        return with_class_weights(found, classes)

    def kernel(self, settings: Settings) -> Kernel:
        if needs_gamma(settings) or settings.get("gamma") == "scale":
            settings = settings | {"gamma": self.scale_gamma(settings)}
        kernel: Kernel = built("kernel", settings)
        return built("map", settings, kernel) if "map" in settings else kernel

    def points(self, settings: Settings) -> Points:
        kernel = sample_kernel(settings)
        return self.preparation.training_points(self.file.X, self.file.weights, kernel)

    def scale_gamma(self, settings: Settings) -> float:
        if settings["kernel"] not in self._gammas:
            weights = as_weights(self.file.weights, self.file.X.shape[0])
            self._gammas[settings["kernel"]] = scale_gamma(self.points(settings), weights)
        return self._gammas[settings["kernel"]]


def needs_gamma(settings: Settings) -> bool:
    return takes("kernel", settings["kernel"], "gamma") and not settings.keys() & {"gamma", "sigma"}


def sample_kernel(settings: Settings) -> Kernel:
    """The chosen kernel before the data has set γ, to ask what rows it takes."""
    kernel: Kernel = built("kernel", settings | ({} if "sigma" in settings else {"gamma": 1.0}))
    return kernel


def load(
    path: str, data: DataOptions, grid: Sequence[Settings], task: Task | None = None
) -> Training:
    """Read `path` for the SVMs and kernels of `grid`."""
    forms = {form_of(sample_kernel(settings)) for settings in grid}
    nouns = [NOUNS[settings["svm"]] for settings in grid]
    tasks = {noun.task for noun in nouns}
    if len(forms) > 1 or len(tasks) > 1:
        option = "--kernel" if len(forms) > 1 else "--svm"
        raise InputError(f"Those values of {option} read the file differently.", "List one kind.")
    if data.standardize and forms != {"features"}:
        refuse(["standardize"], f"to --kernel {grid[0]['kernel']}, which has no features to scale")
    may_be_amounts = task is None and not data.exact_labels and not data.classes
    may_be_amounts &= not all(noun.is_ordinal for noun in nouns)
    task, is_ranking = task or FILE_TASKS[nouns[0].task], tasks == {"ranking"}
    refuse(["group"] * bool(data.group and not is_ranking), "without --svm ranking")
    if task != "classification":
        refuse((n for n in ("classes", "exact_labels") if getattr(data, n)), "without classes")
    if "matrix" in forms and data.classes:
        refuse(["classes"], f"to --kernel {grid[0]['kernel']}")
    file = read_training(
        path,
        data.label,
        task=task,
        sequences="text" in forms,
        precomputed="matrix" in forms,
        ignore=data.ignore or (),
        exact_labels=data.exact_labels,
        n_features=data.features,
        group=data.group or is_ranking,
        options=file_options(data),
    )
    tell("note", *[file.label_choice] * (file.layout["index_base"] is None), *file.notes)
    if may_be_amounts and task == "classification" and file.y is not None:
        refuse_amounts(file.y)
    file = replace(file, weights=row_weights(file, path, data.weights))
    if data.classes and file.y is not None:
        named = [_class(text, file.layout["classes"], "--classes") for text in split(data.classes)]
        kept = np.isin(file.y, named)
        weights = None if file.weights is None else file.weights[kept]
        file = replace(file, X=file.X[kept], y=file.y[kept], weights=weights)
    return Training(file, data.standardize)


def file_options(formats: FormatOptions) -> FileOptions:
    return FileOptions(**{name: getattr(formats, name) for name in vars(FileOptions())})


def row_weights(file: Dataset, path: str, weights_path: str | None) -> Vector | None:
    """The data file's own weights, times those of --weights."""
    if weights_path is None:
        return file.weights
    if path == weights_path == "-":
        raise InputError("Only one file can be standard input.", "Save the weights to a file.")
    kept = np.ones(file.X.shape[0], bool) if file.kept is None else file.kept
    column, count = read_training(weights_path, task="unlabelled").X, len(kept)
    if column.shape != (count, 1) or sparse.issparse(column):
        raise InputError(
            f"--weights has {column.shape[0]:,} rows of {column.shape[1]}, but needs one number "
            f"for each of the data's {count:,} rows."
        )
    return as_weights(column[:, 0], count)[kept] * as_weights(file.weights, file.X.shape[0])


def with_class_weights(settings: Settings, classes: Any) -> Settings:
    """With the texts of --class-weight as the library takes them."""
    if (texts := settings.get("class_weight")) in (None, ("balanced",)):
        return settings | ({"class_weight": "balanced"} if texts else {})
    pairs = assignments(texts or (), option := "--class-weight", "spam=5")
    weights = {_class(key, classes, option): number(text, option) for key, text in pairs.items()}
    if len(weights) < len(pairs):
        raise InputError("--class-weight names one class twice.", "Give it one weight.")
    return settings | {"class_weight": weights}


def hint(problem: Problem) -> None:
    """Say where features were not centred, or would gain from being scaled."""
    steps, X = problem.preparation, problem.X
    if steps.standardize and steps.centre is None:
        tell("note", "Features are scaled but not centred, to keep them sparse or non-negative.")
    has_units = form_of(problem.kernel) == "features" and accepts(problem.kernel, [[-1.0]])
    if has_units and not steps.standardize and steps.kept is None and (ends := lopsided_ranges(X)):
        least, most = ends
        tell("hint", f"Features' ranges run from {least:.3g} to {most:.3g}. Try --standardize.")


def form_of(kernel: Kernel) -> str:
    """What a file must hold for this kernel."""
    return "matrix" if kernel.is_pairwise else "text" if accepts(kernel, ["text"]) else "features"


def _class(text: str, classes: Any, option: str) -> Any:
    if (label := class_named(text, classes or [])) is None:
        raise InputError(f"{option} names {text!r}, but the classes are {listed(classes or [])}.")
    return label
