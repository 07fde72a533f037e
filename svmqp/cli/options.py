"""The options that commands share, as the fields of dataclasses, and their help."""

from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import typer

# An SVM's or a kernel's option may list values, for `compare` and `tune` to run through.
Values = list[str] | None
#: The options of the command that is running.
OPTIONS: ContextVar[Collection[str]] = ContextVar("options", default=())


def option(names: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    """`metavar` is None for a flag, beside which Typer would otherwise print its type."""
    return typer.Option(
        *names.split(), metavar=metavar or " ", help=text, rich_help_panel=panel, show_default=False
    )


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


def given(group: Any) -> dict[str, Any]:
    """The options of a group that the user set. Every default is None or an unset flag."""
    defaults = vars(type(group)())
    return {name: value for name, value in vars(group).items() if value not in (defaults[name], [])}


_svm, _kernel = partial(option, panel="The SVM"), partial(option, panel="The kernel")
_data, _solve = partial(option, panel="The data"), partial(option, panel="The solve")
_file = partial(option, panel="The file, where it is ambiguous")

DATA_HELP = "LIBSVM text, CSV, TSV, ARFF, Excel or Parquet, packed or not; - for standard input."
Data = Annotated[str, argument("DATA", DATA_HELP)]
Json = Annotated[bool, option("--json", None, "Print JSON, and nothing else.")]
ModelOutput = Annotated[str | None, option("--output -o", "MODEL", "Save the model here.")]
Picture = Annotated[str | None, option("--plot", "PICTURE", "Draw it too: .png, .svg or .pdf.")]
Test = Annotated[str | None, option("--test", "FILE", "Score on these labelled rows too.")]
Plugins = Annotated[
    Values, option("--plugin", "MODULE", "Import your own classes: a module or a .py file.")
]

_NOUNS = (
    "soft (default), hard, nu, crammer-singer, weston-watkins, ordinal, ranking, regression, "
    "nu-regression, quantile, one-class or svdd."
)
_SCHEMES = "ovo (default), ovr, crammer_singer or weston_watkins."
_CONVENTIONS = "unhalved or mean-loss, with -C; lambda, pegasos or inverse-c, with --lambda."
_LOSSES = "hinge (default), squared-hinge, huber, pinball, least-squares or logistic."
_KERNELS = (
    "linear (default), rbf, polynomial, sigmoid, laplacian, chi-square, intersection, spectrum or "
    "precomputed."
)
_GAMMA = "γ, such as 0.5 or 1/13, or scale (default): 1/(p Var X). Alone, it implies rbf."
_MAPS = "clipped drops the kernel's negative eigenvalues; landmarks makes its values features."
_MISSING = "For missing cells: drop their rows, or fill in the mean or commonest category."
_SOLVERS = "auto (default), engine, or a CVXPY backend such as osqp."


@dataclass(frozen=True)
class SvmOptions:
    """Each field chooses a registered class, or is named as the parameter that it sets."""

    svm: Annotated[Values, _svm("--svm", "NAME", _NOUNS)] = None
    C: Annotated[Values, _svm("-C -c --C", "NUMBER", "The cost of slack; 1 by default.")] = None
    nu: Annotated[Values, _svm("--nu", "NUMBER", "ν, for the SVMs that have one; 0.5.")] = None
    epsilon: Annotated[Values, _svm("--epsilon", "NUMBER", "ε, for regression; 0.1.")] = None
    convention: Annotated[Values, _svm("--convention", "NAME", _CONVENTIONS)] = None
    lam: Annotated[Values, _svm("--lambda", "NUMBER", "λ, for a convention.")] = None
    loss: Annotated[Values, _svm("--loss", "NAME", _LOSSES)] = None
    delta: Annotated[Values, _svm("--delta", "NUMBER", "δ, for the huber loss; 1.")] = None
    tau: Annotated[Values, _svm("--tau", "NUMBER", "τ, for quantile or pinball; 0.5.")] = None
    penalty: Annotated[Values, _svm("--penalty", "NAME", "l2 (default) or l1.")] = None
    intercept_mode: Annotated[
        Values, _svm("--intercept", "NAME", "free (default), none or penalized.")
    ] = None
    intercept_scaling: Annotated[
        Values, _svm("--intercept-scaling", "NUMBER", "The s in a penalized ½(b/s)²; 1.")
    ] = None
    class_weight: Annotated[
        Values, _svm("--class-weight", "LABEL=W", "Repeat for each class, or give balanced.")
    ] = None
    multi_class: Annotated[Values, _svm("--multi-class", "NAME", _SCHEMES)] = None
    order: Annotated[Values, _svm("--order", "A,B,C", "ordinal's labels, from the lowest.")] = None
    set: Annotated[Values, _svm("--set", "NAME=VALUE", "A parameter with no option.")] = None

    kernel: Annotated[Values, _kernel("--kernel", "NAME", _KERNELS)] = None
    gamma: Annotated[Values, _kernel("--gamma", "NUMBER", _GAMMA)] = None
    sigma: Annotated[Values, _kernel("--sigma", "NUMBER", "rbf's width: γ = 1/(2σ²).")] = None
    degree: Annotated[Values, _kernel("--degree", "COUNT", "For polynomial; 3.")] = None
    coef0: Annotated[Values, _kernel("--coef0", "NUMBER", "For polynomial and sigmoid; 0.")] = None
    k: Annotated[Values, _kernel("--kmer", "COUNT", "spectrum's substring length; 3.")] = None
    map: Annotated[Values, _kernel("--map", "NAME", _MAPS)] = None


@dataclass(frozen=True)
class FormatOptions:
    header: Annotated[bool | None, _file("--header/--no-header", None, "If it has one.")] = None
    delimiter: Annotated[str | None, _file("--delimiter", "CHAR", "Between cells.")] = None
    decimal: Annotated[str | None, _file("--decimal", "CHAR", "A point or a comma.")] = None
    encoding: Annotated[str | None, _file("--encoding", "NAME", "Such as cp1250.")] = None
    sheet: Annotated[str | None, _file("--sheet", "NAME", "A workbook's sheet.")] = None
    index_base: Annotated[int | None, _file("--index-base", "0|1", "LIBSVM's first index.")] = None
    missing: Annotated[str | None, _data("--missing", "drop|fill", _MISSING)] = None


@dataclass(frozen=True)
class DataOptions(FormatOptions):
    label: Annotated[
        str | None, _data("--label", "COLUMN", "A name, a number from 1, first or last.")
    ] = None
    standardize: Annotated[
        bool, _data("--standardize", None, "Give each feature mean 0 and variance 1.")
    ] = False
    ignore: Annotated[Values, _data("--ignore", "COLUMN", "Leave it out; may be repeated.")] = None
    group: Annotated[
        str | None, _data("--group", "COLUMN", "For ranking: the rows' queries; qid by default.")
    ] = None
    classes: Annotated[Values, _data("--classes", "A,B", "Keep only these classes' rows.")] = None
    weights: Annotated[str | None, _data("--weights", "FILE", "Each row's, one a line.")] = None
    exact_labels: Annotated[
        bool, _data("--exact-labels", None, "Take labels as classes, exactly as written.")
    ] = False
    features: Annotated[int | None, _data("--features", "COUNT", "Widen LIBSVM text.")] = None


@dataclass(frozen=True)
class SolveOptions:
    """Each field is named as the argument of `solve` that it sets."""

    solver: Annotated[str | None, _solve("--solver", "NAME", _SOLVERS)] = None
    form: Annotated[str | None, _solve("--form", "NAME", "primal or dual.")] = None
    polish: Annotated[
        bool | None,
        _solve("--polish/--no-polish", None, "Finish a backend's answer exactly; on by default."),
    ] = None
    solver_options: Annotated[
        Values, _solve("--solver-option", "KEY=VALUE", "A backend's own; may be repeated.")
    ] = None
    tol: Annotated[float | None, _solve("--tol", "NUMBER", "The gap that is optimal; 1e-9.")] = None
    time_limit: Annotated[float | None, _solve("--time-limit", "SECONDS", "For each solve.")] = None
    n_jobs: Annotated[int | None, _solve("--jobs", "COUNT", "Processes; -1 for every core.")] = None

    @property
    def names_backend(self) -> bool:
        return (self.solver or "auto").lower() not in ("auto", "engine") or self.form == "primal"
