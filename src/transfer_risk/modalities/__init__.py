"""How each kind of example is read, encoded, shown and exported."""
