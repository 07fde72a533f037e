"""Why an answer is not optimal.

A hypothesis is another problem, or another reading of the answer, under which the answer's KKT
violation collapses. `search` weighs the fixed `hypotheses`, the fitted `hyperparameters` and other
`kernels` by the `evidence`. If none holds, it looks for `symptoms`, and then at `convergence`.
`primal` takes its place where no dual QP is stated, and `liblinear` knows that tool's way to stop.
"""
