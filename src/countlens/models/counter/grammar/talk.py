"""Greetings, thanks, preambles and advice: what people write around a request without changing it."""

from countlens.models.counter.grammar.asking import LOOK, SOME, THERE_ARE, WOULD_YOU
from countlens.models.counter.grammar.image import IMAGE, PICTURE
from countlens.models.counter.grammar.notation import Phrase, Role, any_of, word_from

# A preamble is any run of these words. None of them can narrow a count down, negate it or ask for a form of reply:
# there is no word of place, size, colour or quantity among them, no "not" and no "what". Nor can they make a request
# of their own, since verbs such as "give" and "show" are missing.

_PEOPLE = word_from("""i we you me us my our your myself someone kid kids child son daughter toddler niece nephew boss
    manager teacher professor friend colleague coworker supervisor client customer team students mom mum dad wife
    husband partner brother sister grandma user human""")
_WORK = word_from("""homework report project record records notes inventory stock stocktake study research experiment
    dataset spreadsheet survey worksheet assignment thesis analysis audit log logbook quiz puzzle game bet argument
    debate exercise challenge task job goal mission objective question query request test benchmark evaluation work lab
    school science biology math maths data results form paperwork documentation purposes reference annotation
    annotations labels quality control qa qc sanity check counting favor favour help hand assistance moment second
    minute sec time chance idea sense opinion curiosity thing answer instruction instructions prompt system input
    context hint note""")
_DOING = word_from("""need needs needed want wants wanted appreciate require requires hope hoping wish care wonder
    wondering curious interested asks asked asking trying try going doing working making writing taking filling
    preparing putting finishing updating checking verifying labeling labelling annotating running playing play helping
    testing practicing practising studying sorting cataloging cataloguing tracking reviewing analyzing analysing
    compiling building keeping restocking settle settling have got getting go ahead let lend spare bother trouble start
    begin""")
_NICE = word_from("""quick simple easy silly brief basic straightforward pop great nice helpful useful lovely awesome
    wonderful grateful glad happy kind enough able possible sorry tired busy lazy stuck unsure today""")
_GREETING = word_from("""hi hello hey hiya yo howdy greetings dear ok okay alright well um uh hmm oh ah btw lol mate
    buddy dude pal bro folks assistant anyway also""")
_LINK = word_from("a an the this that it to for of with as some up")
_AUXILIARY = any_of(
    "(to|you|me|us) know|would (like|love)|if you|(curious|wondering|asking) about",
    "working on|interested in|at work|filling in|all i",
    word_from("am is are was be been do would could can will must has had"),
)
_PAIR = any_of(
    "double (check|checking)|[an] (quick|easy|simple|last|next|another) one|for fun|a go at",
    "do (me|us)|give (me|us) a hand|take a (moment|second|minute|sec|stab at|shot at|crack at)",
    "(last|final|next|first|visual) (question|task|thing)|before we (move on|continue|go on)|be a dear",
)
_WORD = any_of(_PAIR, _PEOPLE, _WORK, _DOING, _NICE, _GREETING, _LINK)
_OPENING = any_of(_WORD, "(all|what) (i|we)|one [more|last]|another|is (a|an)")
# It can't open with an auxiliary, which would make a question for yes or no: "Do I need to count the squares?"
_PREAMBLE = f"{WOULD_YOU} {_OPENING} ({_AUXILIARY}|{_WORD})*"

_GOOD = word_from("""helpful careful precise accurate concise meticulous expert honest reliable friendly skilled
    diligent brief exact thorough attentive experienced professional smart capable terse direct succinct quick short
    specific""")
_FIELD = word_from("""visual vision language computer multimodal counting object image analysis lab laboratory research
    data vqa question answering annotation inventory quality reasoning medical pathology hematology""")
_HELPER = word_from("""assistant model system expert annotator analyst counter tool technician ai bot agent inspector
    specialist scientist biologist pathologist hematologist microscopist clerk observer engine machine""")
_SKILL = "((counts|count|counting) [objects|things|items]|(answers|answer|answering) [visual] questions)"
_PERSONA = any_of(
    f"(you are|act as|as) (a|an) [very|highly] [{_GOOD}] [and] [{_GOOD}] [ai] {_FIELD}* {_HELPER}",
    f"(that|who|you|(trained|designed|built) to|(specialized|specializing) in|tasked with) {_SKILL}",
    f"you are (an expert|good|great) (at|in) {_SKILL}",
)
_ANY_OBJECTS = "[colored|coloured|colorful|different|simple] [geometric] (shapes|objects)"
_INTRODUCTION = any_of(
    f"{WOULD_YOU} (analyze|analyse|review|assess|process) {IMAGE}",
    f"[this|attached|below|above] is (a|an|the|my) {PICTURE}",
    f"i (have|[have] (attached|uploaded|sent you|took|got)) (a|an|the|my|this) {PICTURE}",
    f"you (are|will be|have been) (given|shown) (a|an) {PICTURE} [and a question]",
    f"({THERE_ARE} {SOME}|(among|of|{LOOK}) [all] the) {_ANY_OBJECTS}",
    "good (morning|afternoon|evening|day)|(hi|hello|hey) there|all right|right|first|next|finally|by the way|q",
    "(excuse|pardon) me|out of (interest|curiosity)|see if you can|check (this|it) out",
    "pray|multiple choice|time to count|count|(fill in|complete) the (blank|gap|sentence)",
    "i (lost|keep losing) (count|track)|i (can not|do not) (see|tell|count) [well|clearly|it]|[i am] not sure",
    f"read the question|if i asked you|{LOOK} {IMAGE} to",
    "i am (blind|impaired|bad at counting)|my (eyes|eyesight) (are|is) (bad|tired|poor|not (great|good))",
)

_IF_NONE = any_of(
    "if (there (are|is)|you (see|find)) (none|no THINGS|not any)",
    "if (none|no THINGS) [are (present|visible|there)|appear]|for none",
)
_SAY_ZERO = "[answer|say|reply|respond|write|output|return|use|put|report|the answer is] [with] (0|zero)"
_ADVICE = any_of(
    f"({WOULD_YOU}|(if|when|as|once|after|by|upon|while|on) [you|i|we]) {LOOK} [{IMAGE}|this|it]",
    f"[for|regarding|about|concerning|as for|of|with] {IMAGE}",
    f"{WOULD_YOU} (be|stay) [as] {_GOOD} [and {_GOOD}] [as (possible|you can)]",
    "(accuracy|precision) (matters|is important)",
    f"{WOULD_YOU} (double check [your (count|answer)]|[be careful] (do not|not to) miss (any|one) [of them])",
    f"{WOULD_YOU} (get|include) (them all|all of them|every one)|count (each|every) one [once]",
    "take your time|no rush|do your best|do not (guess|overthink [it]|estimate)|no (guessing|estimates)",
    "if [you are] (unsure|not sure|uncertain)|[give|make] [me] your best (guess|estimate)",
    "(a|an|your) [rough|best] (estimate|guess) is (fine|ok|okay)",
    f"{_IF_NONE} [then] {_SAY_ZERO}|{_SAY_ZERO} {_IF_NONE}",
    "[it|the answer|the count] (may|might|could|can) be (0|zero)|(0|zero) is [a] (valid|possible|allowed) [answer]",
)
_COURTESY = any_of(
    f"{WOULD_YOU} (help [me|us] [out]|tell (me|us)|let (me|us) know|report back)|(can|could|will|would) you",
    "if you (can|could|would|will|do not mind|are able)|when you (get|have) a (chance|moment|second|minute)",
    "[what] (would|do) you (say|reckon)|do you (think|know)",
    "any (idea|ideas)|by your (count|estimate|reckoning)|at a glance",
    "(from|based on) what you [can] see|as far as you can (tell|see)|in your (opinion|estimation|view)",
    "[i am] (curious|wondering|checking)|i (wonder|need to know|lost count|keep losing count|can not tell)",
    "ok|okay|quick|mate|buddy|friend|dude|assistant|a",
)
_THANKS = any_of(
    "(thanks|thank you|thx|ty|cheers|many thanks) [so much|very much|a (lot|bunch|million)] [in advance]",
    "(thanks|thank you) for (your|the) help|lol|much appreciated|[i [would]] appreciate (it|your help)",
    "[that|it] would be (great|helpful|nice|useful|lovely|appreciated)|would help",
    f"[(it|this) is|i need (it|this|the (number|count))] for (my|our|a|an|the) [{_WORK}] {_WORK}",
)

PHRASES = [
    Phrase(Role.INTRODUCES, any_of(_PREAMBLE, _INTRODUCTION), opens_clause=True),
    Phrase(Role.INTRODUCES, f"{_PERSONA} [(in|about) (images|pictures|photos)]"),
    Phrase(Role.NOTHING, any_of(_ADVICE, _COURTESY), opens_clause=True),
    Phrase(Role.NOTHING, _THANKS),
]
