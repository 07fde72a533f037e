"""The program: its commands, and how each way of ending becomes a line and an exit status."""

import atexit
import dataclasses
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

import svmqp
from svmqp.cli import compare, explain, export, fit, plot, predict, tune, verify
from svmqp.cli.options import OPTIONS, Plugins
from svmqp.cli.status import Status

# At Python's 700, a command's imports would be examined again and again.
OBJECTS_A_COLLECTION = 100_000


def _flattened(command: Callable[..., int]) -> Callable[..., int]:
    """`command` as Typer must see it: with each dataclass's fields in its place, and --plugin."""
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(plugins: list[str] | None, **values: Any) -> int:
        for plugin in plugins or ():
            _import_plugin(plugin)
        for name, group in groups.items():
            values[name] = group(**{key: values.pop(key) for key in vars(group())})
        return command(**values)

    flat = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    flat.append(Parameter("plugins", Parameter.KEYWORD_ONLY, default=None, annotation=Plugins))
    vars(run)["__signature__"] = signature(command).replace(parameters=flat)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _import_plugin(name: str) -> None:
    """A file is imported from its folder, where worker processes can find it too."""
    path = Path(name).resolve() if name.endswith(".py") else None
    if path:
        sys.path.append(str(path.parent))
    try:
        module = import_module(path.stem if path else name)
    except Exception as error:  # A user's module may raise anything.
        raise svmqp.InputError(f"--plugin {name!r} cannot be imported: {error!r}.") from error
    if path and Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise svmqp.InputError(f"--plugin {name!r} has another module's name.", "Rename it.")


app = typer.Typer(
    add_completion=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    compare.compare,
    fit.fit,
    predict.predict,
    export.export,
    verify.verify,
    tune.tune,
    plot.plot,
    explain.explain,
):
    app.command()(_flattened(command))


@app.callback(invoke_without_command=True)
def program(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Support vector machines as convex programs: exact, certified and fast.

    \b
    Examples:
      svmqp compare
      svmqp fit train.csv --kernel rbf --standardize -o model.svmqp
      svmqp predict model.svmqp new.csv
      svmqp fit --help
    """
    if version or context.invoked_subcommand is None:
        print(f"svmqp {svmqp.__version__}" if version else context.get_help())
        raise typer.Exit
    commands = vars(context.command)["commands"]
    options = commands[context.invoked_subcommand].params
    OPTIONS.set({name for option in options for name in (*option.opts, *option.secondary_opts)})


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    if arguments is None:
        _collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe would get the system's code page, which lacks most letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        _abandon_output()
        return Status.BROKEN_PIPE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return Status.INTERRUPTED
    except Exception as error:
        if os.environ.get("SVMQP_TRACEBACK"):
            raise
        return _reported(error)
    return status


def _collect_seldom() -> None:
    """For a whole process, whose objects come mostly from imports and from Numba's compiler."""

    def keep_backlog(phase: str, _: object) -> None:
        # Only the compiler, which holds off collection, leaves so many. They are slow to free.
        if phase == "start" and gc.get_count()[0] > 3 * OBJECTS_A_COLLECTION:
            gc.freeze()

    gc.set_threshold(OBJECTS_A_COLLECTION)
    gc.callbacks.append(keep_backlog)
    atexit.register(gc.freeze)


def _run(arguments: list[str]) -> int:
    # Typer's own main would draw errors in boxes, and end a broken pipe with "not optimal"'s 1.
    program = typer.main.get_command(app)
    try:
        with warnings.catch_warnings(), program.make_context("svmqp", arguments) as context:
            warnings.showwarning = _show_warning
            warnings.filterwarnings("default", module="svmqp")
            return int(program.invoke(context) or Status.SUCCESS)
    except typer.Exit as stop:
        return stop.exit_code


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    from svmqp.cli.terminal import tell

    tell("warning", getattr(message, "message", str(message)))


def _reported(error: Exception) -> Status:
    from svmqp.cli.terminal import tell
    from svmqp.errors import SvmqpError

    if isinstance(error, SvmqpError):
        message: str = error.message
    elif hasattr(error, "format_message"):  # A usage error, whose class moves with Typer's version.
        message = f"{error.format_message().rstrip('.')}. See --help."
    elif isinstance(error, MemoryError):
        message = "Out of memory. Use fewer rows or features, or a machine with more."
    elif isinstance(error, OSError):
        message = f"{error.filename or 'Input or output failed'}: {error.strerror or error}."
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_output()
    else:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        tell("error", f"A fault in svmqp ({cause}). Set SVMQP_TRACEBACK=1 to see where.")
        return Status.FAULT
    tell("error", message)
    return Status.ERROR


def _abandon_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
