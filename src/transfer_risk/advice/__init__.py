"""What the command line and the Python API offer for users' own images."""
