"""Operators written from their specifications in NumPy and float64: the witness that outranks all others.

An operator either gives the specified result or abstains. tests/sweep holds each against other implementations.
"""
