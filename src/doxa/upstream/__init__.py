"""Talks to the engine or provider that the user named, and to nobody else."""
