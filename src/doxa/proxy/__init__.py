"""One request, with no HTTP: its plan, its notes and its hidden rounds. Start reading at `Proxy.serve`."""

from doxa.proxy.proxy import Proxy
from doxa.proxy.records import Caches, Inquiry, Plan
from doxa.proxy.streams import Client, Refusal

__all__ = ["Caches", "Client", "Inquiry", "Plan", "Proxy", "Refusal"]
