"""Arithmetic that knows nothing of SVMs: SIMD lanes, double-double sums, rows and threads."""
