"""Results for a console and as JSON."""

import codecs
import math
import sys
from typing import Any

_IN_ASCII = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "ζ": "zeta",
    "λ": "lambda", "ν": "nu", "ρ": "rho", "σ": "sigma", "τ": "tau", "φ": "phi", "Δ": "d",
    "Σ": "sum ", "‖": "|", "−": "-", "–": "-", "─": "-", "≤": "<=", "≥": ">=", "∞": "inf",
    "×": "x", "·": ".", "²": "^2", "½": "0.5", "ᵢ": "_i", "…": "...", "μ": "mu", "¼": "0.25",
    "ⱼ": "_j", "ₖ": "_k", "ₗ": "_l", "⁺": "+", "⁻": "-", "ᵀ": "'", "≠": "!=", "±": "+-", "∘": "*",
    "│": "|", "³": "^3", "†": "+", "⪰": ">=",
    **{chr(ord("₀") + digit): f"_{digit}" for digit in range(10)},
}  # fmt: skip


def _in_ascii(error: Any) -> tuple[str, int]:
    letters = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(letter) or ascii(letter)[1:-1] for letter in letters), error.end


codecs.register_error("svmqp", _in_ascii)


class Printed:
    """A result that `print` can write under any code page: what that lacks is spelt in ASCII."""

    def __str__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return repr(self).encode(encoding, "svmqp").decode(encoding)


def for_json(value: Any) -> Any:
    """JSON has neither infinity nor NaN, so those become None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
