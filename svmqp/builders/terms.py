"""Checking a user's terms as they are added, so that an error can name the one at fault."""

import textwrap
from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.errors import InputError, NotConvexError

REMEDY = (
    "is not convex by CVXPY's rules (DCP). Rewrite it from convex atoms, or replace its concave "
    "part by a tangent and solve repeatedly."
)


def as_convex(term: Any, what: str) -> Any:
    if not isinstance(term, cp.Expression):
        if np.asarray(term).dtype.kind not in "iuf":
            raise InputError(f"{what} must be a CVXPY expression, not {type(term).__name__}.")
        term = cp.Constant(term)
    if not term.is_convex():
        raise NotConvexError(f"{what}, {_brief(term)}, {REMEDY}")
    return term


def as_cost(term: Any, what: str) -> Any:
    term = as_convex(term, what)
    if term.size != 1:
        raise InputError(f"{what} has shape {term.shape}, but must be one number. Use cvxpy.sum.")
    return cp.sum(term) if term.ndim else term


def as_constraint(constraint: Any, name: str) -> Any:
    if not isinstance(constraint, cp.Constraint):
        raise InputError(
            f"The constraint {name!r} must be one CVXPY constraint, such as p.w >= 0, not "
            f"{type(constraint).__name__}."
        )
    if not constraint.is_dcp():
        raise NotConvexError(f"The constraint {name!r}, {_brief(constraint)}, {REMEDY}")
    return constraint


def _brief(term: Any) -> str:
    return textwrap.shorten(str(term), 160, placeholder=" …")
