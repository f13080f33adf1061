"""Run work on threads, cores or a Ray cluster, and show its progress."""
