"""The `careplus` command."""
