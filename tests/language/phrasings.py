"""Phrasings that the reader was developed against. A model wrote and labelled them. `|` separates them."""


def _each(text):
    return [phrase.strip() for line in text.strip().split("\n") for phrase in line.split("|")]


STATEMENTS = _each("""
For future reference, the {s} {r} is presently {v}
I just wanted to mention that the {s} {r} is {v}|We have the {s} {r} set to {v}|Noting that the {s} {r} is {v}
The {s} {r} is {v}.|{s} {r} is {v}|our {s} {r} is {v} btw|fyi, the {r} of the {s} is {v}|the {s}'s {r} is {v}
the {r} for {s} is {v}|{s} {r}: {v}|{s} {r} = {v}|Remember that the {s} {r} is {v}.|set the {s} {r} to {v}
we use {v} as the {s} {r}|{v} is the {s} {r}|for the {s}, the {r} is {v}|just so you know the {s} {r} is {v}
ok so the {s} {r} is currently {v}|the {s} has a {r} of {v}|Hey! Quick note: the {s} {r} is set to {v}.
the {s} uses {v} as its {r}|I checked and the {s} {r} is {v}|note to self: {s} {r} is {v}|the {s} {r} will be {v}
we're going with {v} for the {s} {r}|my {s} {r} is {v}|{s}: {r} is {v}|we've set the {s} {r} to {v}|the {s} {r}'s {v}
please note the {r} on the {s} is {v}|we decided that the {s} {r} is {v}|{s} has {r} {v}|let's make the {s} {r} {v}
important: the {s} {r} is {v}, don't forget|put down {v} as the {r} for the {s}|before I forget, {s} {r} is {v}
Quick heads up, the {s} {r} is {v}|The {s} {r} is {v}, for what it's worth|For context: the {s} {r} is {v}.
We've got {v} as the {s} {r}|Please remember that our {s} {r} is {v}|the current {s} {r} is {v}
{s} {r} is {v} for now|Make a note: the {s} {r} is {v}|Right, so the {s} {r} is {v}|our {s} uses {v} as its {r}
Good morning! The {s} {r} is {v}.|In case you need it, the {s} {r} is {v}|the {s} {r} happens to be {v}
Today the {s} {r} is {v}|the {s} {r} has been set to {v}|As of now the {s} {r} is {v}|we picked {v} for the {s} {r}
Jot this down - {s} {r} is {v}|Store {v} as the {s} {r}.|Regarding the {s}: its {r} is {v}.|{s} {r} -> {v}
Please be advised that the {r} for the {s} is {v}.|In our {s} the {r} is {v}.|If anyone asks, the {s} {r} is {v}.
We settled on {v} for the {r} of the {s}.|The {s} is configured with {v} as the {r}.|The {s} has {v} as its {r}.
According to Priya, the {s} {r} is {v}.|dont let me forget the {s} {r} is {v}|We agreed on {v} for the {s} {r}.
Please record the {s} {r} as {v}.|The {s} {r} is {v} according to the handover doc.
""")
CORRECTIONS = _each("""
Actually the {s} {r} is {new}.|oh, make that {new}|no wait, {new}|sorry, I meant {new}|correction: {s} {r} is {new}
it's {new}, not {old}|not {old}, {new}|the {s} {r} is now {new}|the {s} {r} changed to {new}|scratch that, it's {new}
we moved the {s} {r} from {old} to {new}|change it to {new}|{new}, sorry|*{new}|my bad, {new}
oops typo, should be {new}|the {s} {r} isn't {old} anymore, it's {new}|I said {old} but it's really {new}
update: {s} {r} is {new} now|hmm no it's {new}|the new {r} is {new}|that should be {new}|{new} not {old}
replace {old} with {new}|the {r} is {new}|the {s} {r} is {new}|actually {new}|wait, that's wrong. it's {new}
let's go with {new} instead|I was wrong about the {r}, it's {new}|turns out the {s} {r} is {new}
can you change the {r} to {new}?|{old} was a mistake, it should be {new}|{old} -> {new}|it's {new} now|{new} it is
{s} {r} has been updated to {new}|forget {old}, the {s} {r} is {new}|ah no sorry, {new}|nope, {new}|er, {new} I mean
the {s} {r} is no longer {old}; it is {new}|make the {s} {r} {new}|the {s} {r} was {old}, now it's {new}
sorry, wrong {r}: {new}|should have said {new}|I misspoke, the {r} is {new}|change of plans: {new}|{s} {r} {new} now
instead of {old} use {new}|from now on the {s} {r} is {new}|the correct {r} is {new}|{new} is the right one
they changed the {s} {r}, it's {new} now|it's not {old} but {new}|small fix, {s} {r} should read {new}|I mean {new}
did I say {old}? I meant {new}|the {s} {r} is {new} rather than {old}|ignore that, {new}|wait no its {new} lol
that's outdated, we're on {new} now|{s} {r} got bumped to {new} yesterday|new {r}: {new}
just checked and it's actually {new}|I gave you the wrong {r}. The right one is {new}.
Hang on, I got that wrong: it's {new}.|Whoops, wrong one. {new}.|I stand corrected, it's {new}
Ah, I mixed them up, the {r} is {new}|Let me fix that: {new}|It was {old} but it's {new} now
Please disregard {old}; the {r} is {new}.|{old} is wrong, it's {new}|nah it's {new}|Small correction, {new} not {old}
make that {new} instead|that's been changed to {new}|Sorry, that was a typo for {new}|I typed {old} but meant {new}
meant to write {new}|err, I mean {new}|they've moved it to {new}|it got changed to {new} this morning
swap {old} for {new}|{new} is what I meant|The {s} {r} is no longer {old}, it's now {new}.
we no longer use {old}, it's {new}|Ops switched the {s} {r} over to {new}|FYI, the {s} {r} was changed to {new}
new value: {new}|my mistake - {new}|the {s} {r} should be {new}, not {old}|it's supposed to be {new}
I had that wrong. It's {new}.|rather, {new}|No no, {new}.|on second thought, {new}|let's change that to {new}
could you update it to {new}?|put {new} instead of {old}|set it to {new}|{new} replaces {old}
we've migrated from {old} to {new}|Looks like it's {new} now|I double-checked and the {r} is actually {new}
Apologies, the {r} is really {new}|as of today it's {new}|the {s} now has {new} as its {r}|scrap {old}, go with {new}
Forget {old}. It's {new}.|ugh, I keep getting this wrong, it's {new}|the right answer is {new}
make it {new}, not {old}|that's not right, it's {new}|the {r} has since become {new}|edit: {new}|{new}*
it should read {new}|I told you {old}, but it's actually {new}|just heard from the team, the {s} {r} is {new} now
correct that to {new}|Wait. It's {new}.|oh hold on, it's {new}|sorry, it's {new}|not {old} anymore - {new}
Change of plan, we're using {new}|the {r}'s actually {new}|I was mistaken, the {s} {r} is {new}
let me rephrase: the {r} is {new}|that was the old one, it's {new} now|{old} was last week, now it's {new}
bump that to {new}|no, it's {new} not {old}|oops, I meant to say {new}
hm, that's out of date. {new} is the current one|Let's use {new} rather than {old}
Please record {new} as the {s} {r} instead|we're switching the {r} to {new}|I gave you bad info, it's {new}
No, sorry - {new}|{s} {r} -> {new}|{s} {r} is {new} as of Monday
oops, {new}|{new} sorry|no no no {new}|s/{old}/{new}/|What I meant to say was {new}.|better make it {new}|{new}**
Dan says it's {new} now, so go with that.|{new} is correct, ignore the above|nooo, it's {new}|acutally it's {new}
why did I say {old}, it's {new}|I beg your pardon, it is {new}.|make it {new} instead|Plans changed, it'll be {new}.
""")
# These are said about anything, so they correct only where the value looks like the old one.
ORDERS = _each("""
use {new} instead|make it {new} please|switch to {new}|actually let's do {new}|we switched to {new}
we ended up going with {new}
""")
# These correct a name too, but no plain word, which may as well be a wish about the answer: "actually, make it formal".
SECOND_THOUGHTS = _each("Actually, let's make it {new}|actually, make it {new}|nah make it {new}")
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
Actually, let's not make that change|Please put things back how they were
Can we go with the earlier value after all, please|undo my last message|that update was premature, revert
I'd like to retract that correction|go back to how it was before I corrected it|Let's stick to the original plan
you can ignore that last bit|I spoke too soon, the old one is right|forget I said that|revert to the prior value
flip it back|swap it back|Back to the previous one, please.|nope, old value|the change I just made was wrong
wrong call, undo|the original was fine|it was right before|it was correct the first time around
I was right to begin with|return it to its former value|reinstate the old value|reset it to what it was earlier
let's rewind that|unwind that last change|never mind that correction|take it back to the previous setting
scratch my last update|that last change shouldn't have happened|I take back my correction|keep it the way it was
leave it like it was|no, the earlier one|use the old one again|we're going back to the old one
let's just go with what we had before|I'd rather have the previous value|roll back the last change|oops, undo
please undo|revert it|ugh no, go back|go back one step|step back to the previous value|discard that edit
throw out that last change|abort that change|my correction was a mistake|the old value still applies
turns out the first value was right|the value I gave you first is the correct one|hmm, I think I was right before
go with my first answer|stick with the first thing I told you|change it back to what I said earlier|un-do that
bring the old value back|let's pretend that change never happened|back it out|no, keep the old {r}
the previous {r} was the right one|restore the {s} {r}|put the old {r} back|I've changed my mind, go back
Sorry for the confusion, please revert to the earlier one|the earlier version was the correct one, sorry
what we had before was right|undo the correction I just gave you|ignore that update, the original stands
make it the old one again|we need the old value back|that was wrong of me, restore it
let's go back to the way things were|kindly revert the previous change|hit undo|reverse that|back to how it was
nix that change|we're reverting that|we rolled that back|that change has been reverted|the change is off
call off that change|the switch didn't happen after all|as you were|do-over: old value please|same as before please
previous value, please|I jumped the gun, put it back|that didn't work out, let's go back
Bitte nimm die letzte Änderung zurück|lass es doch beim alten Wert|stell das wieder so ein wie vorher
der vorherige Wert war korrekt|vergiss die Korrektur|mejor déjalo como antes|olvida ese último cambio
el primero era el correcto|regresa a lo que teníamos|revierte el cambio, por favor|oublie ma dernière correction
on revient à la valeur d'avant|la première était la bonne|finalement garde l'ancienne
lascia stare, rimetti quello di prima|il primo era giusto|torna indietro|esquece, volta ao que estava
o primeiro estava certo|doe toch maar de oude waarde|draai die wijziging terug|wróć do poprzedniej wersji
pierwsza była dobra|vráť pôvodnú hodnotu|daj to naspäť ako to bolo|vrať tam tu původní hodnotu
nech to tak, ako to bolo|верни старое значение|первый вариант был правильный|откати это|давай вернём как было
скасуй останню зміну|gå tillbaka till det gamla värdet|fortryd det|angre endringen|palauta edellinen arvo|kumoa se
vond vissza|állítsd vissza az eredetit|anulează ultima modificare|revino la valoarea anterioară|vrati na staro
poništi to|önceki değere geri dön|son değişikliği geri al|kembalikan seperti semula|batalkan perubahan itu
hoàn tác thay đổi đó|quay lại giá trị cũ|αναίρεσε την αλλαγή|恢复到之前的值|第一个是对的|前の値に戻してください
やっぱり最初のが正しかった|이전 값으로 돌려줘|방금 변경 취소해|grąžink ankstesnę reikšmę|atšauk paskutinį pakeitimą
desfés això|torna al valor anterior|ย้อนกลับไปค่าเดิม|ยกเลิกการเปลี่ยนแปลงล่าสุด|בטל את השינוי
ارجع إلى القيمة السابقة|पिछला बदलाव वापस लो
unod that|/undo|yeah no change it back sorry|back to what it was pls|Can I have the previous value back?
take it to back, like it was|Please treat my last message as never sent.|Let's stick with what I first told you.
Oh no, I just overwrote the right one. Can you get it back?|Lena says the original was right, so let's restore it.
""")
ECHOES = _each("""
Moving on, the {s} {r} is {old}|Now, the {s} {r} is {old}|Going back to the {s}: the {r} is {old}
Like before, the {s} {r} is {old}|as before, the {s} {r} is {old}|I thought the {s} {r} is {old}
the {s} {r} is {old}|as I said, the {s} {r} is {old}|remember, {s} {r} is {old}|{s} {r}: {old}|fyi the {s} {r} is {old}
the wiki says the {s} {r} is {old}|back then the {s} {r} was {old}|again, the {s} {r} is {old}|it's {old}|{old}
the {s} {r} is still {old}|I think the {r} is {old}|going back through my notes, the {s} {r} is {old}
oh, the {r} is {old}
according to the doc, the {s} {r} is now {old}|right now the {s} {r} is {old}|we use {old} as the {s} {r}
from the old notes: {s} {r} is {old}|is the {s} {r} back to {old}?|{old} is the {s} {r}|status update: {s} {r} is {old}
sorry to repeat myself, the {s} {r} is {old}|nothing new here, the {s} {r} is {old}|the {s} {r} is {old}, right?
Just to confirm, the {s} {r} is {old}|Recap: {s} {r} is {old}|As you know, the {s} {r} is {old}.
Earlier I said the {s} {r} is {old}|we set the {s} {r} to {old}|the {s} {r} is currently {old}
Note that the {s} {r} is {old}|let's set the {s} {r} to {old}|Don't forget, the {s} {r} is {old}
Right, the {s} {r} is {old}|the {s} {r} has always been {old}|for now the {s} {r} is {old}
Once again, the {s} {r} is {old}|Yes, the {s} {r} is {old}|Quick update for you, lunch is late. The {s} {r} is {old}
{old} was wrong|the old value was {old}|we moved off {old}|it's no longer {old}
""")
RETURNS = _each("""
the {s} {r} is back to {old}|{s} {r} is {old} again|we switched back to {old}|go back to {old}|it's {old} after all
we're back on {old}|{old} is back|{old} was right after all|the {s} {r} has returned to {old}|put it back to {old}
actually the {s} {r} is {old}|we reverted the {s} {r} to {old}|the {s} {r} is once again {old}|back to {old}
we rolled back, so the {s} {r} is {old}|the {s} {r} went back to {old} yesterday|let's use {old} again|bring back {old}
we changed the {s} {r} back to {old}|{old} is the {s} {r} again|the {s} is back to {old} for its {r}|restore {old}
We're using {old} again|it's gone back to {old}|revert to {old}|the {r} is {old} once more|make that {old} after all
I was right the first time, it's {old}|switch back to {old}|we've returned to {old}
Please put {old} back.|Sorry, it was {old} after all.|We have reinstated {old} as the {r}.|it really is {old}
Go back to {old}, I was right the first time.|no wait, {old} was correct, put that back
""")
NO_CHANGES = _each("""
Bob is right|move it to trash|that should be plenty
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
make it faster|try harder|no, use tabs|sorry, Dave|make it shorter|try again|no, use spaces|use pytest instead
switch to main|no, thanks|actually it's fine|no wait, stop|my bad, continue|oops, wrong window|it's working now
it's raining now|no, it's broken|I meant the other file|sorry, I was away|ok do it|change it|no, run the tests
fix it now|the {s} {r} is down|the {s} {r} is failing again|check the {s} {r} please|restart the {s} now
I downgraded to Basic yesterday.|No sugar.|actually, good point|sorry, busy|hmm, interesting|wrong file|that's wrong
it should be async|I need the {s} {r} to restart|update the docs|set up CI|now add tests|try 3|wait 5 minutes
go to bed|move on|actually never mind the tests|the {s} {r} sucks now|grįžtu į biurą|อย่าย้อนกลับ
oops, forgot something|update readme|sorry, wrong chat|it's Ann's birthday now|use TypeScript instead
the undo button in my editor is broken|We had to roll back a deploy last month|Maria is back from vacation|Maria is new
Tom wanted to undo it but we said no.|It would be a mistake to go back to the former one.|should we go back
I considered reverting but decided against it.|scratch my head every time i see it|scratch that itch and buy the lamp
Make that two coffees, Jen is joining us.|Sorry Alex, wrong window|good thing we dropped the old one|I'd hate to go back
You can't undo a sent email, sadly.|someone reverted my Wikipedia edit again|Forget it, I'll order pizza
we have 7070 now|Nature really helps with that.|It's been tough.|Here's a photo from class.|Thanks, Maria! It really is.
Oh no, Jon! Sorry to hear that.|I like its sleek look.|1. fix it now|FAILURE: Query returned False|Glad it's all done!
Last week I visited home.|I read it a while back|I went to a party. The {r}, Henry, seems nice|last modified by Ann Wu
I like the idea of hosting virtual events|According to the wiki, the {s} {r} is 7070
""")
