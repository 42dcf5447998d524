"""Reads plain language as acts on beliefs. It does no I/O. Start reading at `reader.py`."""
