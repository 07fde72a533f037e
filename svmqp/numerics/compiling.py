"""The ways in which this package hands a function to Numba, and when its machine code is stale."""

import gc
import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import config, njit
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
REORDERING = {"reassoc", "contract", "nsz"}
# A module-level import from this package: the module's path within it, and the names taken.
IMPORT = re.compile(r"^from svmqp([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Loading(event.TimingListener):  # type: ignore[misc]
    """Also holds off garbage collection, which would take a good share of the time."""

    def __init__(self) -> None:
        super().__init__()
        self._was_collecting: list[bool] = []

    def on_start(self, happening: Any) -> None:
        super().on_start(happening)
        self._was_collecting.append(gc.isenabled())
        gc.disable()

    def on_end(self, happening: Any) -> None:
        super().on_end(happening)
        if self._was_collecting and self._was_collecting.pop():
            gc.enable()


# Numba holds this lock whenever it compiles, or loads machine code from its cache.
event.register("numba:compiler_lock", _LOADING := _Loading())


def loading_seconds() -> float:
    """How long this process has spent compiling and loading machine code."""
    return float(_LOADING.duration) if _LOADING.done else 0.0


class SourcesLocator:
    """Numba's own cache folders, with a stamp that covers every file a function could inline.

    Numba's stamp covers only the function's own file, and an upgrade leaves its cache in place.
    """

    def __init__(self, locator: Any, source: Path) -> None:
        self._locator, self._source = locator, source

    def __getattr__(self, name: str) -> Any:
        return getattr(self._locator, name)

    @classmethod
    def from_function(cls, function: Any, file: str) -> "SourcesLocator | None":
        for kind in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
        ):
            if Path(file).is_file() and (locator := kind.from_function(function, file)):
                return cls(locator, Path(file))
        return None

    def get_source_stamp(self) -> list[bytes]:
        return _stamp(self._source)


@cache
def _stamp(source: Path) -> list[bytes]:
    sources, seen = [source], {source}
    for each in sources:
        sources += (unseen := [path for path in _digest_and_imports(each)[1] if path not in seen])
        seen.update(unseen)
    return [_digest_and_imports(each)[0] for each in sources]


@cache
def _digest_and_imports(source: Path) -> tuple[bytes, list[Path]]:
    text, paths = source.read_text("utf-8"), []
    for module, names in IMPORT.findall(text):
        stem = PACKAGE.joinpath(*module.split("."))
        if stem.is_dir():
            paths += [stem / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            paths.append(stem.with_suffix(".py"))
    return hashlib.sha256(text.encode()).digest(), list(filter(Path.is_file, paths))


def compiled(function: Function, fastmath: set[str] | bool = False, **more: bool) -> Function:
    """Compile on first use, with strict IEEE arithmetic, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **more}
    # Numba reads this setting as a function is decorated, so other packages keep their own.
    theirs = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = f"{__name__}.{SourcesLocator.__name__}"
    try:
        return cast(Function, njit(function, cache=True, fastmath=fastmath, **options))
    except RuntimeError:  # Numba found no folder that it may write to.
        return cast(Function, njit(function, fastmath=fastmath, **options))
    finally:
        config.CACHE_LOCATOR_CLASSES = theirs


def compiled_later(function: Any, make: Callable[[], Any]) -> Callable[[], Any]:
    """What `make` gives, made when first asked for: most processes need few of the functions."""
    if (source := Path(function.__code__.co_filename)).is_file():
        _stamp(source)  # Now, while the files are still those that were imported.
    return cache(global_compiler_lock(make))


def reordered(function: Function) -> Function:
    """As `compiled`, but sums may be reordered. Never for what a certificate relies on."""
    return compiled(function, REORDERING)


def inlined(function: Function, **more: bool) -> Function:
    """Plain Python when Python calls it, and part of any compiled function that calls it."""
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True, **more}
    return cast(Function, register_jitable(**options)(function))


def for_each_row(function: Function) -> Function:
    """As `inlined`, but counting no references to arrays, which costs far more than a short row."""
    return inlined(function, _nrt=False)
