"""Glue entry points."""
