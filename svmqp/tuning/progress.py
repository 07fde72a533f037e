"""A progress bar, for a terminal or a notebook."""

import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], total: int, show: bool | None) -> Iterable[Item]:
    """`items`, counted as they arrive. By default the bar appears only where someone can see it."""
    if show is not False and _in_notebook():
        return _notebook_bar(items, total)
    if not (show or (show is None and sys.stderr is not None and sys.stderr.isatty())):
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, "Tuning", total, console=Console(stderr=True), transient=show is None)


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _notebook_bar(items: Iterable[Item], total: int) -> Iterator[Item]:
    """rich's own needs ipywidgets; a plain HTML element does not. It stays when it is full."""

    def bar(done: int) -> dict[str, str]:
        count = f"{done} of {total}"
        element = f'<progress value="{done}" max="{total}"></progress>'
        return {"text/plain": count, "text/html": f"{element} {count}"}

    handle = import_module("IPython.display").display(bar(0), raw=True, display_id=True)
    for done, item in enumerate(items, 1):
        handle.update(bar(done), raw=True)
        yield item
