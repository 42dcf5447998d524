"""Talks to the engine or provider that the user named, and to nobody else."""

from doxa.upstream.answers import Answer, passable
from doxa.upstream.client import Upstream
from doxa.upstream.counting import count_prompt
from doxa.upstream.model import complete
from doxa.upstream.refusals import Complaint, diagnose
from doxa.upstream.windows import Windows

__all__ = ["Answer", "Complaint", "Upstream", "Windows", "complete", "count_prompt", "diagnose", "passable"]
