"""The suite as files that a solver in any language can read, and grades for its answers."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from svmqp import registry
from svmqp.errors import InputError
from svmqp.svms import Problem, SoftMargin
from svmqp.svms.describing import describe
from svmqp.testing.report import Baseline, Grade, Report, known_failures
from svmqp.testing.suite import KERNELS, Instance, instances
from svmqp.verification.tolerances import VERIFY_TOL, Criteria

# The first holds only plain soft margins, so that a program written for it meets nothing else.
FORMATS = ("svmqp suite 1", "svmqp suite 2")
# What an entry may say of its problem, beside the kernel.
SETTINGS = ("C", "nu", "epsilon", "intercept_mode", "class_weight", "sample_weight")
INDEX, PROBLEMS, OPTIMA, ANSWERS = "suite.json", "problems", "optima", "answers"


def write_suite(
    folder: str | PathLike[str],
    *,
    seed: int = 0,
    kernels: str | Iterable[str] = KERNELS,
    problems: str | Iterable[str] = "two_classes",
) -> list[Instance]:
    """Write the suite's `instances` to a new or empty folder, or over an earlier suite.

    It gets suite.json, problems/NAME.csv and NAME.libsvm, the planted optima/NAME.json, and
    answers/, where a solver is to put each NAME.json. Answers that are there already are kept.
    """
    root, suite = Path(folder), instances(seed, kernels=kernels, problems=problems)
    entries = [_entry(item) for item in suite]
    index = {
        "format": FORMATS[any("svm" in entry for entry in entries)],
        "seed": int(seed),
        "instances": entries,
    }
    try:
        if (root / INDEX).exists():
            _entries(root)
        elif root.exists() and any(root.iterdir()):
            raise InputError(f"{str(root)!r} holds other files.", "Name a new or empty folder.")
        for name in (PROBLEMS, OPTIMA, ANSWERS):
            (root / name).mkdir(parents=True, exist_ok=True)
        (root / INDEX).write_text(json.dumps(index, indent=2) + "\n", newline="\n")
        for item in suite:
            for name, text in _files(item).items():
                (root / name).write_text(text + "\n", newline="\n")
    except OSError as error:
        raise InputError(f"The suite cannot be written: {error}.", "Name another folder.") from None
    return suite


def grade_folder(
    folder: str | PathLike[str],
    answers: str | PathLike[str] | None = None,
    *,
    tol: float = VERIFY_TOL,
    kkt_tol: float | None = None,
    precision: str | None = None,
    baseline: Baseline = (),
) -> Report:
    """Verify NAME.json in `answers`, by default folder/answers, for each instance of a suite.

    The problems are read from the folder. An answer that is missing or unreadable fails its
    instance. Only `precision` widens the limits, and not what an answer says of itself. The
    other arguments are as in `check_solver`.
    """
    Criteria(tol, precision or "float64", kkt_tol=kkt_tol)
    root, known = Path(folder), known_failures(baseline)
    problems = dict(_problem(root, entry) for entry in _entries(root))
    answers = root / ANSWERS if answers is None else Path(answers)
    paths = {name: answers / f"{name}.json" for name in problems}
    if not any(path.exists() for path in paths.values()):
        raise InputError(
            f"{str(answers)!r} holds no answers.",
            f"Write one for each instance, such as {next(iter(problems))}.json.",
        )
    limits: dict[str, Any] = {"tol": tol, "kkt_tol": kkt_tol, "precision": precision}
    return Report(
        tuple(Grade.of(name, problems[name], paths[name], **limits) for name in problems), known
    )


def _entry(instance: Instance) -> dict[str, Any]:
    svm = instance.svm
    kernel, settings = svm.kernel, svm.settings
    settings = {name: settings[name] for name in SETTINGS if settings.get(name) is not None}
    if (svm.sample_weight != 1).any():
        settings["sample_weight"] = svm.sample_weight.tolist()
    if settings.get("intercept_mode") == "free":
        del settings["intercept_mode"]
    if type(svm) is not SoftMargin or len(settings) > 1:
        settings["svm"] = svm.kind.registered_name
    return {
        "name": instance.name,
        "description": instance.description,
        "n_samples": svm.n_samples,
        "n_features": svm.X.shape[1],
        **settings,
        "kernel": {"name": kernel.registered_name, **asdict(kernel)},
        "objective": instance.objective,
    }


def _files(instance: Instance) -> dict[str, str]:
    """Python writes a float so that it reads back the same, in float32 too if that holds it."""
    svm, name = instance.svm, instance.name
    labels = [1] * svm.n_samples if svm.y is None else svm.y.tolist()
    rows = list(zip(labels, svm.X.tolist(), strict=True))
    header = ",".join([*(f"x{column + 1}" for column in range(svm.X.shape[1])), "label"])
    return {
        f"{PROBLEMS}/{name}.csv": "\n".join(
            [header, *(",".join(map(repr, [*x, label])) for label, x in rows)]
        ),
        f"{PROBLEMS}/{name}.libsvm": "\n".join(
            " ".join([f"{label:+}", *(f"{at}:{value!r}" for at, value in enumerate(x, 1))])
            for label, x in rows
        ),
        f"{OPTIMA}/{name}.json": json.dumps(instance.answer),
    }


def _entries(root: Path) -> list[Any]:
    try:
        index = json.loads((root / INDEX).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise _damaged(root, f"{INDEX} cannot be read: {error}") from None
    entries = index.get("instances") if isinstance(index, dict) else None
    if not isinstance(entries, list) or not entries or index.get("format") not in FORMATS:
        raise _damaged(root, f"{INDEX} is not a list of instances in a known format")
    return entries


def _problem(root: Path, entry: Any) -> tuple[str, Problem]:
    try:
        name, settings = entry["name"], dict(entry["kernel"])
        if not re.fullmatch(r"\w+", name):
            raise ValueError(f"the name {name!r} is more than letters, digits and _")
        kernel = registry.KERNELS[settings.pop("name")](**settings)
        table = np.loadtxt(root / PROBLEMS / f"{name}.csv", delimiter=",", skiprows=1, ndmin=2)
        if table.shape != (entry["n_samples"], entry["n_features"] + 1):
            raise ValueError(f"{name}.csv is not the size that {INDEX} gives")
        stated = {key: entry[key] for key in SETTINGS if key in entry}
        if "class_weight" in stated:
            stated["class_weight"] = {float(k): v for k, v in dict(entry["class_weight"]).items()}
        if not stated.keys() & {"C", "nu"}:
            raise KeyError("C")
        kind = registry.NOUNS[entry.get("svm", "soft")]
        return name, describe(kind, table[:, :-1], table[:, -1], kernel=kernel, **stated)
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise _damaged(root, f"{type(error).__name__}: {error}") from None


def _damaged(root: Path, cause: str) -> InputError:
    return InputError(
        f"{str(root)!r} is not a whole suite ({cause}).", "Write one to a new folder."
    )
