"""LIBSVM's and LIBLINEAR's model files: their text, and the way to and from a `Model`."""
