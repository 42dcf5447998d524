"""Claims that stand while their supports do, and rules over them."""

from doxa.beliefs.beliefs import Beliefs
from doxa.beliefs.results import Change, Loss, Proof, Rules, describe
from doxa.records import Belief

__all__ = ["Belief", "Beliefs", "Change", "Loss", "Proof", "Rules", "describe"]
