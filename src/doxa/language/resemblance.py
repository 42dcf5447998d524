"""Tells a wish to go back by its meaning, in languages and wording that the rules lack."""

from collections.abc import Callable, Sequence

Vector = Sequence[float]

_WISHES = """\
undo that|undo the last change|revert the change|cancel the last change|put it back the way it was|change it back
go back to the previous value|restore the old value|return to the original setting|let's use the earlier one again
the first one was right|the previous value was correct|the old one was better|I was right the first time
forget that correction|ignore my last correction|that change was a mistake|leave it as it was before|take that back
I want the old version back|go back to what we had before|discard the new value|roll back the update
bring back what it used to be|stick with what I said at first|reverse my last edit"""
_OTHERS = """\
go back to the office|I'm going back home|let's get back to work|I'll be right back|come back soon|welcome back
call me back|I'll get back to you|go back to the previous page|back to the first topic|put the book back on the shelf
give me my money back|return the package|go back to sleep|my back hurts|make a backup|restore the old house
cancel my order|cancel the meeting|keep the change|keep the new value|the new one is right|the new one is better
the old one was wrong|the old one was worse|leave it as it is|that is correct|change it|update the value|do it again
we reverted it last year|the undo button is broken|I miss the old days|the first time was fun|the first film was better
delete the file|forget about it|thanks, that works|show me the previous value|the change is good|undo the knot
I remember what it was before|sorry about that|that was a mistake|let's start|go on|revert the commit in git
turn the car around|the previous owner was nice|reset my password|the value has changed|set the clock back an hour
don't undo that|don't go back to the old value|do not revert the change|should we undo that|don't cancel the change"""
# A message must be this like a wish, and nearer to it by this much than to anything else.
_LIKENESS, _LEAD = 0.68, 0.08


class Resemblance:
    """`encode` gives unit vectors, in a space that languages share."""

    def __init__(self, encode: Callable[[Sequence[str]], Sequence[Vector]]) -> None:
        self._encode = encode
        self._wishes, self._others = (encode(examples.replace("\n", "|").split("|")) for examples in (_WISHES, _OTHERS))

    def __call__(self, text: str) -> bool:
        (vector,) = self._encode([text])
        wish, other = (
            max(sum(a * b for a, b in zip(vector, example, strict=True)) for example in examples)
            for examples in (self._wishes, self._others)
        )
        return wish >= _LIKENESS and wish - other >= _LEAD
