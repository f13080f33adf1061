"""Networks that turn images or text into features."""
