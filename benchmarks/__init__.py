"""Measurements of svmqp beside its peers. They are not installed with the package."""
