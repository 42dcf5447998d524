"""Turns and excerpts."""
