"""A strict scripted provider and a plain agent, for tests and benchmarks. Neither uses doxa's own protocol code."""
