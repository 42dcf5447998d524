"""An incremental Datalog engine. `Program` is public; the modules of this package are private."""

from doxa.datalog.engine import Program

__all__ = ["Program"]
