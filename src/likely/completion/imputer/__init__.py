"""Distributions for the blank cells of a table."""
