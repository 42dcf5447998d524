"""Measurements that users run on their own model and data."""
