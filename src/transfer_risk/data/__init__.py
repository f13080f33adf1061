"""Users' folders, label files and arrays, and the files that this library stores."""
