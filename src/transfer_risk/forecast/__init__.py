"""Expected accuracy, its interval, the verdict, and what to label next."""
