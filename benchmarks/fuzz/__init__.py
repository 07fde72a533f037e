"""Damage each kind of file that svmqp parses, and check that it is read rightly or refused."""
