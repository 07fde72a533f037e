"""svmqp against its peers, side by side: `python -m benchmarks.speed DATA_FOLDER`. Linux only.

groups says what is run, timing how, and targets what counts as fast enough.
"""
