"""From the options' text to settings, each checked against the registered classes' parameters."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from inspect import formatannotation
from typing import Any

from svmqp.cli.options import SolveOptions, SvmOptions, given
from svmqp.cli.spelling import CHOOSERS, choices, flag
from svmqp.errors import InputError, TooLargeError
from svmqp.kernels import Kernel
from svmqp.svms import Classifier
from svmqp.svms.problem import DATA

#: One value for each option that applies: a class's name, or a parameter's value.
Settings = dict[str, Any]
Lists = dict[str, list[Any]]

# Each is at least one solve, and all are stated before the first starts.
MOST_COMBINATIONS = 10_000
#: For parameters that have no default in Python.
USUAL = {"degree": 3, "k": 3, "C": 1.0}
_WORDS = ("penalty", "intercept_mode", "multi_class")
#: Settings that name the file's labels.
_LABELLED = ("class_weight", "order")
_ALIASES = {"poly": "polynomial", "gaussian": "rbf", "penalised": "penalized"}
_TITLES = {"soft": "soft margin", "hard": "hard margin", "nu": "ν margin"}


def listed_values(options: SvmOptions) -> Lists:
    """The values of each setting that was given. Class weights, or an order, are one value."""
    texts = given(options)
    for name, text in assignments(texts.pop("set", ()), "--set", "width=2").items():
        if name in vars(options):
            raise InputError(f"{name} has an option of its own.", f"Give {flag(name)}.")
        texts[name] = [text]
    return {
        name: [tuple(split(each) if name == "order" else each)]
        if name in _LABELLED
        else list(dict.fromkeys(x for text in split(each) for x in _values(name, text)))
        for name, each in texts.items()
    }


def combinations(lists: Lists, single: Iterable[str] = ()) -> list[Settings]:
    """Every combination of the values, of which the settings in `single` may have only one."""
    one_each({name: lists[name] for name in single if name in lists})
    if "gamma" in lists and "sigma" in lists:
        raise InputError("--gamma and --sigma both set the kernel's width.", "Give one.")
    values = {"svm": ["soft"], "kernel": ["rbf" if lists.keys() & {"gamma", "sigma"} else "linear"]}
    if "lam" in lists and not any(takes("svm", svm, "lam") for svm in lists.get("svm", ())):
        values["convention"] = ["lambda"]
    values |= lists
    grid: list[Settings] = [{}]
    for name in sorted(values, key=lambda name: name not in CHOOSERS):
        if not (count := sum(applies(name, settings) for settings in grid)):
            raise _out_of_scope(name, name if name in lists else "lam", values)
        if count * len(values[name]) > MOST_COMBINATIONS:
            raise TooLargeError(f"That is over {MOST_COMBINATIONS:,} settings. List fewer values.")
        grid = [
            settings | added
            for settings in grid
            for added in ([{name: v} for v in values[name]] if applies(name, settings) else [{}])
        ]
    return grid


def one_each(lists: Lists) -> Settings:
    for name, values in lists.items():
        if len(values) > 1:
            cause = f"{_typed(name)} has {len(values)} values, but takes one here."
            raise InputError(cause, "Use svmqp compare to try several.")
    return {name: values[0] for name, values in lists.items()}


def one_setting(options: SvmOptions) -> Settings:
    lists = listed_values(options)
    return combinations(lists, single=lists)[0]


def takes(chooser: str, choice: str, name: str) -> bool:
    """Whether the class that an option chose has this setting."""
    kind = CHOOSERS[chooser][choice]
    parameters = kind.parameters()
    if name == "multi_class":
        return chooser == "svm" and issubclass(kind, Classifier)
    if name == "convention":
        return "C" in parameters and "Convention" in str(parameters["C"].annotation)
    if name not in parameters.keys() - DATA:
        return False
    # What a kernel learns, such as its landmarks, starts as None and cannot be typed.
    annotation = formatannotation(parameters[name].annotation).strip("'")
    is_typable = annotation.startswith(("float", "int", "str", "bool")) or name in _LABELLED
    return is_typable or parameters[name].default is not None


def applies(name: str, settings: Settings) -> bool:
    if name == "C" and "convention" in settings:
        return takes("convention", settings["convention"], name)
    if name == "intercept_scaling":
        return settings.get("intercept_mode") == "penalized"
    chosen = settings.keys() & CHOOSERS
    return name in ("svm", "kernel", "map") or any(takes(c, settings[c], name) for c in chosen)


def arguments(chooser: str, settings: Settings) -> dict[str, Any]:
    """The keywords for the class that an option chose, but for its data."""
    found, choice = {}, settings[chooser]
    for name, parameter in CHOOSERS[chooser][choice].parameters().items():
        if name in DATA or (name not in settings and parameter.default is not parameter.empty):
            continue
        if (value := settings.get(name, USUAL.get(name))) is None:
            raise InputError(f"{flag(chooser)} {choice} needs {name}.", f"Give {_typed(name)}.")
        is_count = parameter.annotation in (int, "int") and isinstance(value, float)
        found[name] = int(value) if is_count and value.is_integer() else value
    return found


def built(chooser: str, settings: Settings, *parts: Any) -> Any:
    return CHOOSERS[chooser][settings[chooser]](*parts, **arguments(chooser, settings))


def noun_arguments(settings: Settings) -> dict[str, Any]:
    """But for its data and its kernel, and with any labels still as they were typed."""
    found = arguments("svm", settings)
    for name, chooser in (("C", "convention"), ("loss", "loss")):
        found |= {name: built(chooser, settings)} if chooser in settings else {}
    return found | {name: settings[name] for name in settings.keys() & {"multi_class"}}


def kernel_of(settings: Settings, scale: Callable[[], float]) -> Kernel:
    """`scale` gives γ, if that is left to the data."""
    if needs_gamma(settings) or settings.get("gamma") == "scale":
        settings = settings | {"gamma": scale()}
    kernel: Kernel = built("kernel", settings)
    return built("map", settings, kernel) if "map" in settings else kernel


def needs_gamma(settings: Settings) -> bool:
    return takes("kernel", settings["kernel"], "gamma") and not settings.keys() & {"gamma", "sigma"}


def title(settings: Settings, lists: Lists) -> str:
    """The SVM's name, with those of its settings that tell it from the others."""
    parts = [_TITLES.get(settings["svm"]) or settings["svm"]]
    for name in (n for n in settings if n != "svm" and len(lists.get(n, [])) > 1):
        shown = f"{value:.12g}" if isinstance(value := settings[name], float) else value
        is_plain = name in (*CHOOSERS, "penalty", "multi_class")
        parts.append(shown if is_plain else f"{flag(name).lstrip('-')}={shown}")
    return ", ".join(parts)


def refuse(names: Iterable[str], reason: str) -> None:
    """Refuse the first of these options, if there is one."""
    for name in names:
        raise InputError(f"{flag(name)} does not apply {reason}.", "Leave it out.")


def solve_keywords(options: SolveOptions) -> dict[str, Any]:
    keywords = given(options)
    if texts := options.solver_options:
        pairs = assignments(texts, "--solver-option", "max_iter=500")
        keywords["solver_options"] = {key: _literal(text) for key, text in pairs.items()}
    if options.polish is False and not options.names_backend:
        raise InputError("--no-polish is for a backend's answer.", "Name one with --solver.")
    return keywords


def split(texts: Iterable[str] | None) -> list[str]:
    """The items of an option that was repeated, or given a list with commas, or both."""
    return [item.strip() for text in texts or () for item in text.split(",")]


def assignments(texts: Iterable[str], name: str, example: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, _, value = text.rpartition("=")
        if not key or key in pairs:
            raise InputError(f"{name} takes pairs such as {example}, each once, not {text!r}.")
        pairs[key] = value
    return pairs


def number(text: str, name: str) -> float:
    """A finite number, which may be written as a fraction or a power."""
    from svmqp.tuning.grid import number_in

    if not math.isfinite(value := number_in(text)):
        hard = "For the hard margin, give --svm hard." * (name == "-C" and value > 0)
        raise InputError(f"{name} takes a finite number such as 0.5 or 1/13, not {text!r}.", hard)
    return value


def either(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} or {last}" if most else last


def _values(name: str, text: str) -> list[Any]:
    from svmqp.tuning.grid import grid_range

    is_range = ".." in text and not text[0].isalpha() and name not in (*CHOOSERS, *_WORDS)
    return grid_range(text) if is_range else [_value(name, text)]


def _value(name: str, text: str) -> Any:
    word = _ALIASES.get(text.lower(), text.lower())
    if name in CHOOSERS:
        kind = CHOOSERS[name].get(text) or CHOOSERS[name].get(word)
        if kind is None or kind.registered_name not in choices(name):
            raise InputError(f"{flag(name)} takes {either(choices(name))}, not {text!r}.")
        return kind.registered_name
    if name in _WORDS or (name, word) == ("gamma", "scale"):
        return word.replace("-", "_")
    if name not in vars(SvmOptions()) and text[:1].isalpha():
        return {"true": True, "false": False}.get(word, text)
    return number(text, _typed(name))


def _out_of_scope(name: str, typed: str, values: Mapping[str, list[Any]]) -> InputError:
    remedy = f"Choose that, or leave {_typed(typed)} out."
    if name == "C" and "convention" in values:
        return InputError("-C does not apply to a convention stated by λ.", "Give --lambda alone.")
    if name == "intercept_scaling":
        return InputError("--intercept-scaling is for --intercept penalized.", remedy)
    places = []
    for chooser in CHOOSERS:
        if takers := [choice for choice in choices(chooser) if takes(chooser, choice, name)]:
            chosen = f", not {either(values[chooser])}" if chooser in values else ""
            places.append(f"{flag(chooser)} {either(takers)}{chosen}")
    if places:
        return InputError(f"{_typed(typed)} is for {'; or for '.join(places)}.", remedy)
    return InputError(f"No SVM, kernel, loss or convention has {name!r}.", "Check --set.")


def _typed(name: str) -> str:
    return flag(name) if name in vars(SvmOptions()) else f"--set {name}"


def _literal(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
