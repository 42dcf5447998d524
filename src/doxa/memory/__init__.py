"""The `Memory` facade, and the jobs that span packages."""

from doxa.memory.facade import Memory
from doxa.space import Space

__all__ = ["Memory", "Space"]
