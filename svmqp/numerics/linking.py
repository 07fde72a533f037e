"""Large compiled functions that other compiled code calls by address, and does not take in.

Numba copies a callee into every caller, and optimises and compiles it again in each. Down a chain
of calls that would be most of the first run's time.
"""

import hashlib
from functools import partial, wraps
from importlib import import_module
from typing import Any, cast

from llvmlite import binding
from numba import types, version_info
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from svmqp.numerics.compiling import REORDERING, Function, compiled, compiled_later

# Intel Macs have no later Numba than 0.62, which cannot keep links.
CAN_LINK = version_info.short >= (0, 63)


def linked(function: Function, fastmath: set[str] | bool = False) -> Function:
    """As `compiled`, for a module-level function that is too large to gain from inlining.

    A way in from Python is slow to compile for large tuples, so it is made only when it is used.
    """
    if not CAN_LINK:
        return compiled(function, fastmath)
    from_python = compiled_later(function, lambda: compiled(_caller(function, entry)))

    @wraps(function)
    def entry(*arguments: Any) -> Any:
        return from_python()(*arguments)

    return _link_to(entry, function, fastmath)


def internal(function: Function) -> Function:
    """As `linked`, but plain Python when Python calls it."""
    if not CAN_LINK:
        return compiled(function)
    return _link_to(wraps(function)(lambda *arguments: function(*arguments)), function, False)


def _caller(function: Any, entry: Any) -> Any:
    """A function that only calls the entry. Numba's cache goes by its name and its file."""

    def call(*arguments: Any) -> Any:
        return entry(*arguments)

    call.__code__ = call.__code__.replace(co_filename=function.__code__.co_filename)
    call.__qualname__ = f"{function.__qualname__}_from_python"
    return call


def _link_to(entry: Any, function: Function, fastmath: set[str] | bool) -> Function:
    """Have compiled calls of the entry go to the function's machine code."""
    dispatcher = compiled_later(
        function, lambda: compiled(function, fastmath, no_cpython_wrapper=True)
    )

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = entry

        def generic(self, kinds: Any, _: Any) -> Any:
            return _machine_code(dispatcher, tuple(map(types.unliteral, kinds))).signature

    infer_global(entry, types.Function(Typing))

    @lower_builtin(entry, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        link = partial(_link, function.__module__, function.__name__, signature.args)
        # Numba runs this again before it loads the caller from its cache.
        context.active_code_library._reload_init.add(link)
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        callee = cgutils.get_or_insert_function(
            builder.module, convention.get_function_type(*kinds), link()
        )
        is_plain = isinstance(signature.return_type, types.Number | types.Boolean | types.NoneType)
        if is_plain and not any(isinstance(kind, types.StructRef) for kind in signature.args):
            # The callee can keep nothing, so the caller's references are enough.
            pairs = zip(signature.args, values, strict=True)
            values = [_uncounted(context, builder, *pair) for pair in pairs]
        status, result = convention.call_function(builder, callee, *kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    vars(entry)["dispatcher"] = dispatcher
    return cast(Function, entry)


@intrinsic  # type: ignore[untyped-decorator]
def borrowed(typing: Any, value: Any) -> Any:
    """The same arrays, or tuples of them, for use only while something else keeps them alive.

    Numba counts references to each array of a tuple in every call, which costs more than a small
    problem's arithmetic does. It counts none to these.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _uncounted(context, builder, value, values[0])

    return value(value), lower


def _uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    for at, item in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        part = _uncounted(context, builder, item, builder.extract_value(value, at))
        value = builder.insert_value(value, part, at)
    return value


def linked_reordered(function: Function) -> Function:
    return linked(function, REORDERING)


def _machine_code(dispatcher: Any, kinds: tuple[Any, ...]) -> Any:
    dispatcher().compile(kinds)
    return dispatcher().overloads[kinds]


def _link(module: str, name: str, kinds: tuple[Any, ...]) -> str:
    """Publish the function's address for these types, under a name that every process agrees on."""
    code = _machine_code(getattr(import_module(module), name).dispatcher, kinds)
    symbol = f"{module}.{name}.{hashlib.sha256(repr(kinds).encode()).hexdigest()}"
    binding.add_symbol(symbol, code.library.get_pointer_to_function(code.fndesc.llvm_func_name))
    return symbol
