"""Claims that stand while their supports do, and rules over them."""

from doxa.beliefs.beliefs import Beliefs
from doxa.beliefs.results import Belief, Change, Claim, Proof, Rules, Step, describe

__all__ = ["Belief", "Beliefs", "Change", "Claim", "Proof", "Rules", "Step", "describe"]
