"""Expected accuracy, its interval and the verdict."""
