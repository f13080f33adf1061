"""The public functions. Each checks its input, calls the engine and returns a typed answer."""
