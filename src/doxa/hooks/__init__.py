"""Memory with no proxy: a client's hooks archive its conversation, and tell the model what it needs."""
