"""Exact optimal transport, as plain functions on arrays."""
