"""Compare experiments and revisions, through Git and DVC."""
