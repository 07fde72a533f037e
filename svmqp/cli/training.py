"""A training file as the options ask for it, and the problems that settings state on its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from svmqp.arrays import Points
from svmqp.cli.options import DataOptions, FormatOptions
from svmqp.cli.settings import (
    Settings,
    assignments,
    built,
    kernel_of,
    noun_arguments,
    number,
    refuse,
    split,
)
from svmqp.cli.terminal import tell
from svmqp.datafiles import Dataset, FileOptions, Task, read_training
from svmqp.datafiles.labels import class_named, refuse_amounts
from svmqp.datafiles.subsets import with_classes, with_weights
from svmqp.datafiles.words import listed
from svmqp.errors import InputError
from svmqp.inputs import as_weights
from svmqp.kernels import Kernel, scale_gamma
from svmqp.model.datafile import FILE_TASKS
from svmqp.preparation import Preparation
from svmqp.preparation.advice import form_of, scaling_advice
from svmqp.registry import NOUNS
from svmqp.svms import Problem, describe, pairs_from


@dataclass(frozen=True, eq=False)
class TrainingFile:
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
        file = with_classes(file, self.file.y) if known or data.classes else file
        if not file.X.shape[0]:
            raise InputError("--test has no row of the classes that are trained on.")
        return file.X, file.y

    def arguments(self, settings: Settings) -> dict[str, Any]:
        """The noun's arguments, but for its data and its kernel."""
        found = noun_arguments(settings)
        classes = self.file.layout["classes"]
        if "order" in found:  # It may list ranks that this file lacks.
            named = (class_named(text, classes or []) for text in found["order"])
            found["order"] = tuple(label for label in named if label is not None)
        return with_class_weights(found, classes)

    def kernel(self, settings: Settings) -> Kernel:
        return kernel_of(settings, lambda: self.scale_gamma(settings))

    def points(self, settings: Settings) -> Points:
        kernel = sample_kernel(settings)
        return self.preparation.training_points(self.file.X, self.file.weights, kernel)

    def scale_gamma(self, settings: Settings) -> float:
        if settings["kernel"] not in self._gammas:
            weights = as_weights(self.file.weights, self.file.X.shape[0])
            self._gammas[settings["kernel"]] = scale_gamma(self.points(settings), weights)
        return self._gammas[settings["kernel"]]


def sample_kernel(settings: Settings) -> Kernel:
    """The chosen kernel before the data has set γ, to ask what rows it takes."""
    kernel: Kernel = built("kernel", settings | ({} if "sigma" in settings else {"gamma": 1.0}))
    return kernel


def takes_features(grid: Sequence[Settings]) -> bool:
    return all(form_of(sample_kernel(settings)) == "features" for settings in grid)


def load(
    path: str, data: DataOptions, grid: Sequence[Settings], task: Task | None = None
) -> TrainingFile:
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
    file = weighted(file, path, data.weights)
    if texts := split(data.classes):
        file = with_classes(file, [_class(t, file.layout["classes"], "--classes") for t in texts])
    return TrainingFile(file, data.standardize)


def file_options(formats: FormatOptions) -> FileOptions:
    return FileOptions(**{name: getattr(formats, name) for name in vars(FileOptions())})


def weighted(file: Dataset, path: str, weights_path: str | None) -> Dataset:
    if path == weights_path == "-":
        raise InputError("Only one file can be standard input.", "Save the weights to a file.")
    return file if weights_path is None else with_weights(file, weights_path)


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
    steps = problem.preparation
    tell("note" if steps.standardize else "hint", *scaling_advice(steps, problem.X, problem.kernel))


def _class(text: str, classes: Any, option: str) -> Any:
    if (label := class_named(text, classes or [])) is None:
        raise InputError(f"{option} names {text!r}, but the classes are {listed(classes or [])}.")
    return label
