"""Turns and excerpts, drawn once as messages arrive. Start reading at `drawer.py`."""
