"""Errors, settings, storage and progress, which every other part uses."""
