"""The working memory: what a thread's messages leave behind that its next actions need.

`WorkingMemory` follows a thread. Each of its parts has a module, which notes what concerns it and writes its section.
`handoff.py` shares out the room among them.
"""

from doxa.context.working.handoff import essentials
from doxa.context.working.memory import Reader, WorkingMemory
from doxa.context.working.records import Frame

__all__ = ["Frame", "Reader", "WorkingMemory", "essentials"]
