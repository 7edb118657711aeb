"""The request for the count. Nothing but an article or a word such as "visible" can stand next to the subject."""

from countlens.models.counter.grammar.image import IMAGE, MANNER, PICTURE, PRECISION
from countlens.models.counter.grammar.notation import Phrase, Role, any_of, word_from

# What leads up to the request

_POLITELY = any_of(
    "(can|could|would|will|might) (you|someone|anyone|somebody) [be able to|mind|be so kind as to|care to]",
    "(i|we) (want|need|would like) you to|you (must|should|need to|have to|are to)|(can|could|shall) we",
    "are you able to|(is it|would it be) possible to|[do you] mind|(do you think|any chance) you (can|could)",
    "let us|make sure (to|you)|be sure to|remember to",
)
WOULD_YOU = f"[{_POLITELY}] [help [me|us] [to]|try (to|and)|go ahead and]"

_TELL = any_of(
    "(tell|telling|give|giving|get|getting|send|show|remind|inform|advise) [me|us] [of]|(let|letting) (me|us) know",
    "(find|finding|work|working|figure|figuring) out|(write|note|jot|put) down|report back",
    "(add|sum|count|tally|total|tot) up",
    "(answer|reply|respond|come back|get back to me|come up|hit me|provide me|furnish me) with|read (off|out)",
    word_from("""say state stating report reporting provide providing furnish supply share return output print write
        type enter record note log list name specify indicate declare announce reveal disclose determine determining
        find finding calculate compute estimate estimating guess assess evaluate ascertain establish identify detect
        check verify confirm measure quantify enumerate obtain derive deduce infer predict extract discover learn hear
        see count counting tally"""),
    "[i|we] (need|want|would like) [to know]|(can|could|may) (i|we) (have|get|know|ask|trouble you for)",
    "(do|would) you [happen to] know|any (idea|clue|guess)|i wonder",
)
_WHAT_IS = any_of(
    "what (is|are|would be)|what would you say is|what do you (get|make|count) [for|as]|how (big|large|high) is",
    "(tell me|do you know) what [is]|(what|how) about|any chance of",
)
_OPTION = "(option|options|choice|choices|answer|answers|number|numbers|value|values|one)"
_MATCHES = """[best] (is|gives|matches|equals|shows|states|represents|indicates|describes|reflects|tells|corresponds to
    |is equal to|matching|giving)"""
_WHICH_IS = any_of(
    f"which [{_OPTION}] [of (the following|these) [{_OPTION}]|of the {_OPTION}] [below] {_MATCHES}",
    f"(choose|select|pick) [the [correct] {_OPTION} [that|which] ({_MATCHES}|for)]",
)
_LEAD = f"{WOULD_YOU} [{_TELL}|{_WHAT_IS}|{_WHICH_IS}]"

# What follows the subject: that it is there, or that it can be seen

_SEEN = word_from("""visible present shown showing depicted pictured displayed drawn seen found contained included
    captured featured represented illustrated rendered observed observable detected detectable discernible identifiable
    countable counted identified portrayed photographed imaged appearing located placed presented""")
# "Are above" alone could be a place in the image.
_ON_THE_PAGE = """(shown|depicted|pictured|displayed|illustrated|presented|visible|seen|[do|can] you [can] see)
    (above|below)"""
_SEE = any_of(
    word_from("""see count spot find detect observe notice identify perceive discern recognize recognise tally locate
        distinguish"""),
    "(make|pick) out|(count|tally) up|come up with",
)
_SAW = word_from("saw seen counted spotted found detected observed noticed identified tallied got")
_SEEING = word_from("seeing counting spotting finding detecting observing noticing getting")
_SHOW = word_from("contain have show depict hold include feature display present capture portray reveal")
_SHOWS = word_from("contains has shows depicts holds includes features displays presents captures portrays reveals")
_VIEWER = "(you|we|i|one|a (person|viewer)|your eyes)"
_IT = f"({IMAGE}|it|this)"
_BEING_THERE = any_of(
    f"(are|is) [there] [being] [{_SEEN}] [to you]|there (are|is) [{_SEEN}]|{_SEEN} [to you]",
    f"(can|could) be ({_SEEN}|spotted|made out)|(are|is) [there] to (count|see|be {_SEEN})",
    f"[are|is] [there] in (this|the above)|is (this|that)|[are|is|can be] {_ON_THE_PAGE}",
    "(were|have been) (drawn|captured|placed|photographed|included|rendered|detected|found|counted)",
    "[do] (appear|appears|exist|exists|occur|show up|turn up|feature)|(appear|seem) to be [there|present]",
    f"[do|does|can|could|would] {_VIEWER} [can|could|are able to|manage to] {_SEE}",
    f"do you (make [it]|get)|did you {_SEE}|[have] you [have] {_SAW}",
    f"""((are|were) (you|we)|(you|we) are|am i|i am)
        (able to {_SEE}|{_SEEING}|looking at|(dealing|working) with|talking about)""",
    "[do] (we|i) have|[have] (we|i) got|are we talking",
    f"(does|do) {_IT} {_SHOW}|{_IT} {_SHOWS}|has {_IT} got|is {_IT} showing",
    f"(populate|occupy|are part of|made it into) {IMAGE}",
)
_IN_YOUR_VIEW = "([do|would] you (think|say|reckon|estimate|believe|guess))"
_ARE_THERE = f"[total] [that|which] [{_IN_YOUR_VIEW}] {_BEING_THERE} [total]"

# The subject

_ALL = "[all [of]|every [single] one of] [the|these|those|my] [visible|individual|separate|total|depicted|pictured]"
_EACH = "(each|every|each and every) [single|visible|individual]"
_INSTANCES = "(instances|occurrences|examples|instance|occurrence) of [a|an|the] [class|object|category] (THINGS|THING)"
# "The number of the bus" is no count, so a singular takes no article here.
_THINGS = f"({_ALL} (THINGS|(THING|THINGS) instances|{_INSTANCES})|[visible|individual] THING)"
_COUNTED = f"{_THINGS} [{_ARE_THERE}|total]"
_EVERY_ONE = f"({_THINGS}|the THING|each [one] of the THINGS|{_EACH} (THING|THINGS|{_INSTANCES})) [{_ARE_THERE}]"
_THEM = "(them|these|those)"

# The request

_EXACT = word_from("""exact precise accurate correct right actual true final quick grand full complete approximate rough
    estimated resulting numeric numerical integer""")
_TOTAL = (
    "(count|total|tally|quantity|qty|headcount|head count|census|sum total|total (number|count|amount|quantity|tally))"
)
_AMOUNT = f"({_TOTAL}|number|amount|num|cardinality)"
_A = f"[the|a|an|your] [{_EXACT}]"
_HOW_MANY = "[about|around] how many"
_COUNT = "(count|counting|recount|tally|tallying|quantify|(count|counting|tally|total|add|tot) up)"
_ONE_BY_ONE = "[up] [once|one by one|one at a time]"
_YOU_GET = "((do|would|did) (you|i|we) (get|reach|end up with|arrive at|come up with)|(does|do) (that|it|they) come to)"
_IF_YOU_COUNT = f"(if|when|after|once|by) [you|i|we] [were to|had to|have] ({_COUNT}|counted|tallied)"
_THING_COUNT = f"[{_EXACT}] [total] (THING|THINGS) {_TOTAL}"
_NUMBER_OF_THINGS = any_of(
    f"({_A} {_TOTAL} (of|for)|(the|your|an) [{_EXACT}] {_AMOUNT} of|a {_EXACT} number of) {_COUNTED}",
    f"{_A} [best] (count|tally|estimate|guess|idea) (of|for|at) (how many|the number of) {_COUNTED}",
    f"(the|a|an|your) {_THING_COUNT}",
    f"[the] total {_COUNTED}|(num|qty|quantity|total count) THINGS",
)
# After other words these are something else: "a number of squares", "the tiny square count".
_WITHOUT_ARTICLE = f"({_THING_COUNT}|[{_EXACT}] {_AMOUNT} of {_COUNTED})"
_EQUALS = f"[(for|of) {IMAGE}] [(is|equals) [what|how many]|be|come to] [BLANK]"
_ASKS = any_of(
    f"[there are|you (see|can see|count)|{IMAGE} {_SHOWS}] {_HOW_MANY} [of] {_COUNTED}",
    f"[what would|what does] {_NUMBER_OF_THINGS} {_EQUALS}",
    f"[(find|identify|detect) and] {_COUNT} ({_EVERY_ONE}|the THINGS (above|below)) {_ONE_BY_ONE}",
    f"[what [{_AMOUNT}] {_YOU_GET}|{_HOW_MANY} ({_YOU_GET}|are there)|{_A} {_AMOUNT}] {_IF_YOU_COUNT} {_EVERY_ONE}",
    f"(what|where) (would|do) you put the {_AMOUNT} of {_COUNTED} [at]",
    f"(what|which) {_AMOUNT} of THINGS [{_ARE_THERE}]|what {_AMOUNT} {_YOU_GET} for {_ALL} THINGS",
    "how many times (does (a|an|the) THING|do [the] THINGS|(a|an|the) THING) (appear|appears|occur|occurs|show up)",
    f"how numerous (are {_ALL} THINGS|{_ALL} THINGS are)|{_ALL} THINGS (number|total|come to|are) how many",
    "what do the THINGS (come|add up) to|(want|need|would like) the THINGS (counted|tallied)|give the THINGS a count",
    f"(do|make|take|perform|run|get|give me) (a|an) [{_EXACT}] {_TOTAL} (of|on) {_COUNTED}",
    f"(do|make|take|perform|run) (a|an) {_THING_COUNT}",
    f"(what is|give me) (the|your) [{_EXACT}] {_TOTAL} on {_COUNTED}|what do you count for {_ALL} THINGS",
    f"(give me|i need|i want|put) a (number|figure) (for|on|to) (the|how many) THINGS [{_ARE_THERE}]",
    f"(there are|i (see|count|can see)|{IMAGE} {_SHOWS}) BLANK THINGS",
    "(object|objects|item|items|class|category|target) to count (THING|THINGS)",
)
_ASKS_BACK = any_of(
    f"[if so|if yes] {_HOW_MANY} [of {_THEM}|instances] [{_ARE_THERE}|{_YOU_GET}|total]",
    f"{_COUNT} [{_THEM}] [all] {_ONE_BY_ONE}|(add|total) {_THEM} up",
    f"({_A} {_TOTAL}|(the|their) [{_EXACT}] {_AMOUNT}) [of {_THEM}] [{_ARE_THERE}|you get]",
    f"what [{_AMOUNT}] ({_YOU_GET}|you (get|got))|that (number|count|total)",
)

# Naming the subject before the request

LOOK = any_of(
    "(look|looking|glance|glancing|peek) [at|over|through]|(go|going) (through|over)|check [out]",
    "[take|have|taking] a [good|close|careful|quick|closer] (look|glance|peek) [at]",
    "(refer|referring|pay attention) to|(focus|focusing) on",
    word_from("examining inspecting studying observing scanning viewing checking"),
    word_from("examine inspect study observe scan view consider considering see survey search given using use"),
)
SOME = "[some|several|many|multiple|a few|a (number|bunch|lot|set|collection|group) of|lots of|various]"
THERE_ARE = any_of(
    f"there (are|may be|might be)|[these|those] are|(i|you) [can|will] see|i have [got]|{IMAGE} ({_SHOWS}|may contain)",
    f"[this is|is|i have [got]|i took] (a|an) {PICTURE} (of|with|containing|showing)",
)
_FIND = f"({LOOK} [for]|find|identify|detect|spot|(search|scan|check|examine|inspect) {IMAGE} for)"
_MENTIONS = any_of(
    f"{WOULD_YOU} {_FIND} ({_ALL} THINGS|{_EACH} THING) [{_ARE_THERE}]",
    f"{THERE_ARE} {SOME} THINGS",
    "(are there|(do|can) you see) any THINGS",
    f"[regarding|about|as for|of|for|concerning|speaking of|when it comes to] {_ALL} THINGS [{_ARE_THERE}]",
    "(object|objects|target|class|category|label|item|subject) [object|class] (THING|THINGS)",
    f"i (am (interested in|curious about)|care about|(lost|keep losing) (count|track) of) {_ALL} THINGS",
    f"i (can not count|need help with) {_ALL} THINGS [myself]",
)

# Made of allowed words, and yet no plain request
LOOKALIKES = any_of(
    # Someone else does the counting.
    f"((i|we) (can|could|shall)|will|(am|is|we are) going to|let me) {_COUNT} {_ALL} (THINGS|{_EACH} THING)",
    # "Drawn correctly" and "plainly visible" are conditions, although those adverbs are asides elsewhere.
    f"({MANNER}|{PRECISION}|just|only|right) (above|below)",
    f"((THINGS|{_SEEN}) (above|below)|brackets|parentheses|braces|quotes|bold) (in|on) {IMAGE}",
    f"({MANNER}|{PRECISION}) {_SEEN}|({_SEEN}|THINGS are|appear) ({MANNER}|again)",
    f"THINGS are all together|placed {PRECISION}",
)

PHRASES = [
    Phrase(Role.ASKS, f"{_LEAD} {_ASKS}"),
    Phrase(Role.ASKS, f"{_LEAD} {_WITHOUT_ARTICLE} {_EQUALS}", opens_clause=True),
    Phrase(Role.ASKS_BACK, f"{_IF_YOU_COUNT} {_THEM} [all] {_ONE_BY_ONE}"),
    Phrase(Role.MENTIONS, _MENTIONS, opens_clause=True),
    Phrase(Role.ASKS_BACK, f"{_LEAD} {_ASKS_BACK}", opens_clause=True),
]
