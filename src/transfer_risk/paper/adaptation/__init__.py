"""Dataset adaptation: whether it is viable, and maps that carry it out."""
