"""Talks to the engine or provider that the user named, and to nobody else."""

from doxa.upstream.client import Answer, Upstream, complete, passable
from doxa.upstream.engines import count_prompt
from doxa.upstream.refusals import Complaint, diagnose
from doxa.upstream.windows import Terms, Windows

__all__ = ["Answer", "Complaint", "Terms", "Upstream", "Windows", "complete", "count_prompt", "diagnose", "passable"]
