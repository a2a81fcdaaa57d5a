"""Counting errors against references."""
