"""The only package with SQL. Its statements use `?` and run unchanged on SQLite and PostgreSQL."""

from doxa.store.database import Database, Transaction
from doxa.store.formats import open_database

__all__ = ["Database", "Transaction", "open_database"]
