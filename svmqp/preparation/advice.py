"""What kind of rows a kernel takes, and what a user should know of their scaling."""

from svmqp.arrays import Points
from svmqp.kernels import Kernel
from svmqp.phrases import Phrase
from svmqp.preparation.scaling import uneven_ranges
from svmqp.preparation.steps import Preparation, accepts


def form_of(kernel: Kernel) -> str:
    """What a file must hold for this kernel."""
    return "matrix" if kernel.is_pairwise else "text" if accepts(kernel, ["text"]) else "features"


def scaling_advice(steps: Preparation, X: Points, kernel: Kernel) -> list[str]:
    """Where the prepared points were not centred, or would gain from being scaled."""
    if steps.standardize:
        note = "Features are scaled but not centred, to keep them sparse or non-negative."
        return [note] if steps.centre is None else []
    has_units = form_of(kernel) == "features" and accepts(kernel, [[-1.0]])
    if has_units and steps.kept is None and (ends := uneven_ranges(X)):
        hint = "Features' ranges run from {least:.3g} to {most:.3g}. Try {standardize=True}."
        return [Phrase(hint, least=ends[0], most=ends[1])]
    return []
