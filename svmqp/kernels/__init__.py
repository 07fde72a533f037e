"""Kernels. Combine them with `+`, `*` and non-negative multiples."""

from svmqp.kernels.base import Kernel, Product, Scaled, Sum
from svmqp.kernels.convexity import MercerReport
from svmqp.kernels.given import Custom, Precomputed
from svmqp.kernels.gram import mercer
from svmqp.kernels.maps import Clipped, Landmarks, Spectrum
from svmqp.kernels.standard import (
    RBF,
    ChiSquare,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
    scale_gamma,
)

__all__ = [
    "RBF",
    "ChiSquare",
    "Clipped",
    "Custom",
    "Intersection",
    "Kernel",
    "Landmarks",
    "Laplacian",
    "Linear",
    "MercerReport",
    "Polynomial",
    "Precomputed",
    "Product",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "mercer",
    "scale_gamma",
]
