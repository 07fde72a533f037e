"""Control flow that is written once, and runs both as Python and inside compiled code.

A large problem runs it as Python, with threads, a clock and subclasses, and never compiles it. A
stack of small ones calls its machine code. So it loops over no array: `linked` functions do that.
"""

import inspect
import sys
from functools import wraps
from typing import Any, TypeVar, cast

from numba import types
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global as declare,
)
from numba.experimental import structref
from numba.extending import overload, overload_method, register_jitable

from svmqp.arrays import Indices, Vector
from svmqp.numerics.compiling import Function
from svmqp.numerics.linking import linked
from svmqp.numerics.rows import Rows

Class = TypeVar("Class", bound=type)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_REAL, _WHOLE = types.float64[::1], types.intp[::1]
_PLACES, _VALUES = types.uint32[::1].copy(readonly=True), _REAL.copy(readonly=True)
#: What compiled code keeps in a field, by the text of its annotation.
_KINDS: dict[str, Any] = {
    "bool": types.boolean,
    "int": types.intp,
    "float": types.float64,
    "Vector": _REAL,
    "Matrix": types.float64[:, ::1],
    "Indices": _WHOLE,
    "Rows": types.NamedTuple((_PLACES, _PLACES, _VALUES, types.intp, types.boolean), Rows),
    "Clock | None": types.none,
}


def portable(function: Function) -> Function:
    """Plain Python when Python calls it, and `linked` when compiled code does."""
    if (template := _template(function)) is None:
        return cast(Function, register_jitable(**_OPTIONS)(function))
    declare(function, types.Function(template))
    return function


def portable_class(cls: Class) -> Class:
    """The same for a class and its methods. Its module must postpone its annotations."""
    module, name = sys.modules[cls.__module__], f"{cls.__name__}Fields"
    family = structref.register(type(name, (types.StructRef,), {"__module__": cls.__module__}))
    setattr(module, name, family)  # Numba's cache finds types and linked functions by name.
    fields = [(key, _kind(text, module)) for key, text in inspect.get_annotations(cls).items()]
    _KINDS[cls.__name__] = kind = family(fields)
    methods = {key: each for key, each in vars(cls).items() if inspect.isfunction(each)}
    templates = {}
    for key, method in methods.items():
        method.__name__ = method.__qualname__
        setattr(module, method.__name__, method)
        if key != "__init__" and (template := _template(method)):
            templates[key] = template
        elif key != "__init__":
            overload_method(family, key, strict=False, jit_options=_OPTIONS)(_giving(method))

    @infer_getattr
    class Methods(AttributeTemplate):  # type: ignore[misc]
        key = family

        def generic_resolve(self, this: Any, name: str) -> Any:
            return types.BoundFunction(templates[name], this) if name in templates else None

    initialise = portable(methods["__init__"])

    def construct(*arguments: Any) -> Any:
        this = structref.new(kind)
        initialise(this, *arguments)
        return this

    overload(cls, strict=False, jit_options=_OPTIONS)(_giving(construct))
    return cls


def _kind(annotation: str, module: Any) -> Any:
    """Any that is not listed names a `NamedTuple` of floats and vectors."""
    if annotation in _KINDS:
        return _KINDS[annotation]
    cls, kinds = getattr(module, annotation), {float: types.float64, Vector: _REAL, Indices: _WHOLE}
    return types.NamedTuple([kinds[each] for each in inspect.get_annotations(cls).values()], cls)


def _giving(function: Any) -> Any:
    """An overload that always gives this function. Numba binds the arguments by its signature."""
    return wraps(function)(lambda *_: function)


def _template(function: Any) -> Any:
    """What tells Numba the type of a call; None where it cannot link."""
    entry = linked(function)
    if not hasattr(entry, "dispatcher"):
        return None
    vars(function)["dispatcher"] = entry.dispatcher

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = entry

        def generic(self, kinds: Any, _: Any) -> Any:
            this = (self.this,) if hasattr(self, "this") else ()
            signature = self.context.resolve_function_type(entry, (*this, *kinds), {})
            if not this:
                return signature
            return signature.replace(args=signature.args[1:], recvr=self.this)

    return Typing
