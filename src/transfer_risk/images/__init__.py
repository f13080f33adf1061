"""From folders and manifests to resized pixels."""
