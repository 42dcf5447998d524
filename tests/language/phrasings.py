"""Phrasings that the reader was developed against. A model wrote and labelled them. `|` separates them."""


def _each(text):
    return [phrase.strip() for line in text.strip().split("\n") for phrase in line.split("|")]


STATEMENTS = _each("""
The {s} {r} is {v}.|{s} {r} is {v}|our {s} {r} is {v} btw|fyi, the {r} of the {s} is {v}|the {s}'s {r} is {v}
the {r} for {s} is {v}|{s} {r}: {v}|{s} {r} = {v}|Remember that the {s} {r} is {v}.|set the {s} {r} to {v}
we use {v} as the {s} {r}|{v} is the {s} {r}|for the {s}, the {r} is {v}|just so you know the {s} {r} is {v}
ok so the {s} {r} is currently {v}|the {s} has a {r} of {v}|Hey! Quick note: the {s} {r} is set to {v}.
the {s} uses {v} as its {r}|I checked and the {s} {r} is {v}|note to self: {s} {r} is {v}|the {s} {r} will be {v}
we're going with {v} for the {s} {r}|my {s} {r} is {v}|{s}: {r} is {v}|we've set the {s} {r} to {v}|the {s} {r}'s {v}
please note the {r} on the {s} is {v}|we decided that the {s} {r} is {v}|{s} has {r} {v}|let's make the {s} {r} {v}
important: the {s} {r} is {v}, don't forget|put down {v} as the {r} for the {s}|before I forget, {s} {r} is {v}
""")
CORRECTIONS = _each("""
Actually the {s} {r} is {new}.|oh, make that {new}|no wait, {new}|sorry, I meant {new}|correction: {s} {r} is {new}
it's {new}, not {old}|not {old}, {new}|the {s} {r} is now {new}|the {s} {r} changed to {new}|scratch that, it's {new}
we moved the {s} {r} from {old} to {new}|change it to {new}|use {new} instead|{new}, sorry|*{new}|my bad, {new}
oops typo, should be {new}|the {s} {r} isn't {old} anymore, it's {new}|I said {old} but it's really {new}
update: {s} {r} is {new} now|hmm no it's {new}|the new {r} is {new}|that should be {new}|{new} not {old}
replace {old} with {new}|the {r} is {new}|the {s} {r} is {new}|actually {new}|wait, that's wrong. it's {new}
let's go with {new} instead|I was wrong about the {r}, it's {new}|turns out the {s} {r} is {new}|make it {new} please
can you change the {r} to {new}?|{old} was a mistake, it should be {new}|{old} -> {new}|it's {new} now|{new} it is
{s} {r} has been updated to {new}|forget {old}, the {s} {r} is {new}|ah no sorry, {new}|nope, {new}|er, {new} I mean
the {s} {r} is no longer {old}; it is {new}|switch to {new}|make the {s} {r} {new}|the {s} {r} was {old}, now it's {new}
sorry, wrong {r}: {new}|should have said {new}|I misspoke, the {r} is {new}|change of plans: {new}|{s} {r} {new} now
instead of {old} use {new}|from now on the {s} {r} is {new}|the correct {r} is {new}|{new} is the right one
they changed the {s} {r}, it's {new} now|it's not {old} but {new}|small fix, {s} {r} should read {new}|I mean {new}
did I say {old}? I meant {new}|the {s} {r} is {new} rather than {old}|ignore that, {new}|wait no its {new} lol
that's outdated, we're on {new} now|{s} {r} got bumped to {new} yesterday|actually let's do {new}|new {r}: {new}
just checked and it's actually {new}|I gave you the wrong {r}. The right one is {new}.|we switched to {new}
""")
REVERTS = _each("""
scrap that change|the first one was right|undo that|go back|revert|put it back|change it back please|roll it back
never mind, go back to what we had|let's go back to the previous value|ugh, that was a bad idea, undo it|ctrl+z
I take that back|forget that correction|restore the old {r}|revert the {s} {r}|keep the original|as it was before please
the old one was correct after all|I was right the first time|can you undo that?|ignore my last message|cancel that
switch the {s} {r} back|I shouldn't have changed it|pretend I never said that|that change was a mistake|scratch that
let's stick with the earlier one|put the {r} back the way it was|back to the old one|bring back the previous {r}
actually no, leave it how it was|on second thought, keep what we had|that correction was wrong|I want the old one back
use what I said before|please reverse the last edit|the new one doesn't work, go back to the old one|nvm the change
that needs to be reverted|disregard the update|back out that change|make it what it was|I preferred the previous one
had it right the first time|set it back to what it used to be|rollback|old value please|no no go back|undo undo undo
the earlier {r} was fine, let's use that|drop the change to the {s} {r}|take back that last correction|un-change it
I liked it better before|my first answer was the right one|don't apply that change|revert that, it's broken
vráť to späť|vrať to zpátky|zruš tú zmenu|mach das rückgängig|zurück zum alten Wert|das erste war richtig|deshaz eso
vuelve al valor anterior|déjalo como estaba|no, deshazlo|annule ça|remets comme avant|reviens à l'ancienne valeur
annulla l'ultima modifica|torna a com'era prima|desfaz isso|volta para o valor anterior|maak dat ongedaan|zet het terug
cofnij to|przywróć poprzednią wartość|верни как было|отмени последнее изменение|поверни як було|ångra det|geri al
eski haline getir|撤销刚才的修改|改回去|还是用原来的吧|元に戻して|さっきの変更を取り消して
원래대로 되돌려 줘|تراجع عن ذلك|पहले जैसा कर दो
""")
ECHOES = _each("""
the {s} {r} is {old}|as I said, the {s} {r} is {old}|remember, {s} {r} is {old}|{s} {r}: {old}|fyi the {s} {r} is {old}
the wiki says the {s} {r} is {old}|back then the {s} {r} was {old}|again, the {s} {r} is {old}|it's {old}|{old}
the {s} {r} is still {old}|I think the {r} is {old}|going back through my notes, the {s} {r} is {old}
oh, the {r} is {old}
according to the doc, the {s} {r} is now {old}|right now the {s} {r} is {old}|we use {old} as the {s} {r}
from the old notes: {s} {r} is {old}|is the {s} {r} back to {old}?|{old} is the {s} {r}|status update: {s} {r} is {old}
sorry to repeat myself, the {s} {r} is {old}|nothing new here, the {s} {r} is {old}|the {s} {r} is {old}, right?
""")
RETURNS = _each("""
the {s} {r} is back to {old}|{s} {r} is {old} again|we switched back to {old}|go back to {old}|it's {old} after all
we're back on {old}|{old} is back|{old} was right after all|the {s} {r} has returned to {old}|put it back to {old}
actually the {s} {r} is {old}|we reverted the {s} {r} to {old}|the {s} {r} is once again {old}|back to {old}
we rolled back, so the {s} {r} is {old}|the {s} {r} went back to {old} yesterday|let's use {old} again|bring back {old}
we changed the {s} {r} back to {old}|{old} is the {s} {r} again|the {s} is back to {old} for its {r}|restore {old}
""")
FALSE_REVERTS = _each("""
don't go back|should we go back?|go back to the office|he said "undo that"|"scrap that change"|do not revert it
I'll be right back|if it breaks, roll it back|we might revert later|the undo button is broken|no need to undo that
what was it before?|I almost reverted it|put the milk back|going back to what you said earlier, lunch is on me
keep the change|the old one was wrong|the new one is better than the old one|back to work|I'll get back to you
how do I undo a commit|never go back to the old {r}|Tom said, undo that|go back to the previous slide|welcome back
I forgot my keys, let's go back|git revert is a handy command|cancel my subscription|can we go back?|I'm back
we rolled back the frontend last year|the first one to arrive was right|please revert to me by Friday|no going back now
maybe we should undo that|undo the last commit|there is no way back|the {s} {r} is fine as it is|thanks|sorry, lunch
actually, never mind|the {s} {r} is not going back|let's not go back|I need to go back|first things first|wait a second
the {s} is back online|why did you undo that|I don't want the old one back|take the laptop back to the shop|oh nice
nicht rückgängig machen|no lo deshagas|n'annule pas ça|nevracaj to späť
не отменяй|不要撤销|元に戻さないで|¿volvemos atrás?
ich gehe zurück ins Büro|vuelve a la oficina|je retourne au bureau|вернись домой|回到办公室|되돌리지 마|geri alma
""")
