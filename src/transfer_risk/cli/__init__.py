"""The `transfer-risk` command."""
