"""One request, with no HTTP: its plan, its notes and its hidden rounds. Start reading at `Proxy.serve`."""
