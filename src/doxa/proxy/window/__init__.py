"""Plans and writes a prompt that fits the window. No I/O: it takes a path and a view, and gives a view or a prompt."""
