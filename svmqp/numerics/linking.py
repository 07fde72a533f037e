"""Large compiled functions that other compiled code calls by address, and does not take in.

Numba copies a callee into every caller, and optimises and compiles it again in each. Down a chain
of calls that would be most of the first run's time.
"""

import hashlib
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from typing import Any, cast

from llvmlite import binding
from numba import types, version_info
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from svmqp.numerics.compiling import Function, compiled, reordered


def linked(function: Function, compiler: Callable[[Function], Function] = compiled) -> Function:
    """As `compiled`, for a module-level function that is too large to gain from inlining."""
    dispatcher = compiler(function)
    if version_info.short < (0, 63):  # Intel Macs have no later one, and it cannot keep links.
        return dispatcher

    from_python = function if compiler is _without_wrapper else dispatcher

    @wraps(function)
    def entry(*arguments: Any) -> Any:
        return from_python(*arguments)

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


def internal(function: Function) -> Function:
    """As `linked`, with no way in from Python, which takes long to compile for large tuples."""
    return linked(function, _without_wrapper)


def _without_wrapper(function: Function) -> Function:
    return compiled(function, no_cpython_wrapper=True)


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
    return linked(function, reordered)


def _machine_code(dispatcher: Any, kinds: tuple[Any, ...]) -> Any:
    dispatcher.compile(kinds)
    return dispatcher.overloads[kinds]


def _link(module: str, name: str, kinds: tuple[Any, ...]) -> str:
    """Publish the function's address for these types, under a name that every process agrees on."""
    code = _machine_code(getattr(import_module(module), name).dispatcher, kinds)
    symbol = f"{module}.{name}.{hashlib.sha256(repr(kinds).encode()).hexdigest()}"
    binding.add_symbol(symbol, code.library.get_pointer_to_function(code.fndesc.llvm_func_name))
    return symbol
