"""The paper's risks, and the rival scores, of a task's sources."""
