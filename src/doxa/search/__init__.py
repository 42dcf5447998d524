"""Gets archived text back: search by words and by meaning, `recall`, `context` and auto-recall."""
