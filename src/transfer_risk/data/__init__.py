"""From users' files to named columns, labels and classes."""
