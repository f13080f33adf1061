"""What the DVC stages share: the params, and where the inputs and outputs lie."""
