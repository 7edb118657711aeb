"""Instructions about the form of the reply. Only the forms that `CountRequest` can write are here."""

from countlens.models.counter.grammar.asking import WOULD_YOU
from countlens.models.counter.grammar.image import IMAGE
from countlens.models.counter.grammar.notation import Phrase, Role, any_of, word_from

_ANSWER = any_of(
    "(your|the|a|an) [final|short|whole|entire] (answer|answers|response|responses|reply|result|output)",
    "(your|the) [final] (count|total|number|value)",
)
_QUESTION = f"""[the|this|my|each|all] [user is] [following|next|above] [counting|multiple choice] (question|questions)
    [below|above] [about {IMAGE}]"""
_RESPOND = f"(answer|reply|respond) [[to] {_QUESTION}|this|it|me|the following]"
_GIVE = word_from("""give return output provide write print state say report type enter express format put present send
    keep limit restrict make tell""")
_BE = "(be [given|written]|contain|consist of|follow)"
_REPLY_VERB = any_of(
    f"[you] {_RESPOND}",
    f"{_GIVE} [me] [back] [it|{_ANSWER}]",
    f"(wrap|enclose|place|surround|start|begin|prefix) (it|{_ANSWER})|(end|finish|conclude) [it|{_ANSWER}]",
    f"({_ANSWER}|answer|output|response|it) (should|must|has to|needs to) {_BE}",
    f"{_ANSWER} is|use|follow|stick to|i (want|need|would like|expect) [it|the answer]|all i (need|want) is",
)
_REPLY = f"{WOULD_YOU} {_REPLY_VERB}"

# The forms

_ONE = "[a|an|the|one] [single|plain|bare|simple|final|exact|precise|raw|lone] [non negative|nonnegative]"
_RANGE = "(RANGE|[in|within] [the] [valid|allowed|possible|answer] range [of|is] (RANGE|OPTIONS)) [inclusive]"
_BOUNDS = f"({_RANGE}|(up to|at most|no (greater|more|larger|higher) than) NUMBER)"
_NUMBER = f"{_ONE} [whole] (number|numbers|figure|value|count) [answer] [alone|itself|by itself|on its own] [{_BOUNDS}]"
_DIGITS = any_of(
    "[arabic|decimal] (digit|digits|numeral|numerals|figures|integer|integers|int) [answer|value|count|number|form]",
    "(numeric|numerical) [answer|value|form|format|digit|digits|response|reply|count|output|result|figure]",
    "arabic (number|numbers)|number (form|format)",
)
_SHORT = any_of(
    "as few words as (possible|you can)|the fewest words [possible]|a few words|a word or [a] [short] phrase",
    "[a|one] (single|one) word [answer|reply|response] [or [a] [short|single] (phrase|number)]",
    "[a] [single] number or [a] word|[a] [very] (short|brief|concise|direct) [answer|phrase|reply|response]",
    "(short|few) words [or phrases]",
    "[plain] english|plain text",
)
_WORDS = any_of(
    "[english|plain|written|full] words|letters|(a|an|one) [single] (english|written|spelled out) (word|number)|a word",
    "(word|written) form|[a|an|the|one] [single] [english] number (word|words)|the [english] word for the number",
)
_OFFERED = word_from("following given available possible provided listed allowed valid permitted acceptable candidate")
_LIST = any_of(
    word_from("options choices candidates answers values numbers"),
    f"{_OFFERED} (replies|responses|outputs|counts)|(the|this) [following] (list|set)",
)
_OPTIONS_ARE = f"[the|these] [{_OFFERED}] [answer] {_LIST} [are [{_OFFERED}]|below|above|{_OFFERED}]"
_LETTERS = "a b [c] [d] [e] [or (c|d|e|f)]"
_FORMS = {
    Role.NOTHING: _SHORT,
    Role.NUMBER: _NUMBER,
    Role.DIGITS: f"{_ONE} {_DIGITS} [alone] [{_BOUNDS}]",
    Role.WORDS: _WORDS,
    Role.SENTENCE: "[a|one] [single] [short|brief|simple] [full|complete|whole|proper] (sentence|sentences) [form]",
    Role.LETTER: f"""[a|the|one] [single|correct|corresponding] [correct] [(option|answer|choice) [is]] letter
        [{_LETTERS}] [(of|for|corresponding to) (the|your) [correct|right|best|chosen] (option|answer|choice)]
        [from {_OPTIONS_ARE}]""",
    Role.JSON: "[a|an] [single] [valid|raw|plain] json [object|format|dictionary]",
}
_WRAPPERS = {
    Role.BRACES: "([curly] braces|curly brackets)",
    Role.BRACKETS: "[square] brackets",
    Role.DOUBLE_BRACKETS: "double [square] brackets",
    Role.PARENTHESES: "(parentheses|parenthesis|parens|round brackets)",
    Role.ANGLE_BRACKETS: "(angle|angled) brackets",
    Role.QUOTES: "[double] (quotes|quotation marks)",
    Role.BOLD: "(bold|double asterisks)",
}
_STATING = any_of(
    word_from("stating saying giving containing representing indicating showing with for"),
    "telling me|equal to|corresponding to|that (says|states|gives|represents|indicates|equals|is)",
)
_FORMAT = "[the|this] [following|exact] [answer|output|response|expected] (format|form|template|pattern|schema|output)"
_SPELL_OUT = any_of(
    f"(spell|spelling|write|writing) (out [{_ANSWER}]|(it|{_ANSWER}) out) [in full]",
    f"spell {_ANSWER}",
)

# What the reply must not have

_EXTRAS = any_of(
    word_from("""explanation explanations reasoning commentary comments elaboration description details preamble
        justification fluff chatter"""),
    """(extra|other|additional|further|more|surrounding)
        (text|words|explanation|commentary|output|information|characters)""",
)
_CLUTTER = f"({_EXTRAS}|text|words|punctuation|units|sentences|symbols|markdown|formatting|prose|spaces)"
_BUT_THE_NUMBER = "([else] (but|except|besides|other than|apart from) (the|a) (number|count|answer))"
_NO_EXTRAS = any_of(
    f"(no|with no|without [any|an]|no need for [an]) {_EXTRAS} [or {_CLUTTER}] [is] [needed|necessary|required]",
    f"[with|add|{_GIVE}] nothing (else|more)|without (explaining|anything else)|that is (all|it)",
    f"""(do not|no need to|never) (explain|elaborate|justify|describe)
        [anything|it|yourself|your (answer|reasoning)|{IMAGE}]""",
    f"do not (add|include|{_GIVE}) anything ({_BUT_THE_NUMBER}|else|more)",
    f"do not (add|include|use|{_GIVE}) [any|an] {_CLUTTER} [or {_CLUTTER}]|skip the {_EXTRAS}",
)
_NOT_IN = "(not|rather than|instead of) [in|as|with|using] [a|any]"

# Options and templates

_CHOOSE = f"{WOULD_YOU} (choose|select|pick|(answer|reply|respond) [with])"
_AMONG = f"[from [among]|among|between|of|out of] [{_OPTIONS_ARE}|the following|these] [OPTIONS|RANGE]"
_CHOICE = any_of(
    f"{_CHOOSE} [[the|a|an|your|one] [correct|right|best|closest] (answer|option|choice|candidate|one|count)] {_AMONG}",
    f"{_CHOOSE} the (correct|right|best) (answer|option|choice) (to|for) {_QUESTION}",
    f"[{_REPLY}] [with|using] one of ({_OPTIONS_ARE}|the following|these|OPTIONS) [OPTIONS]|is it OPTIONS",
    f"[{_REPLY} [with]|it is|there are] [somewhere] {_RANGE}|{_OFFERED} OPTIONS",
)
_FOR_EXAMPLE = "(for example|for instance|like|such as|example|as in)"
_TEMPLATE = "[a|an|the] TEMPLATE [tags|tag|format]"
_USE_TEMPLATE = any_of(
    f"""({_REPLY}|{_NUMBER}) [in|as|using|with|inside|within|between|after|like|according to]
        [{_FORMAT}|this|follows|so|a line] {_TEMPLATE}""",
    f"[{_FORMAT}|{_FOR_EXAMPLE}|in] {_TEMPLATE} [followed by the (number|count)]",
    f"{_REPLY} (with|in) {_TEMPLATE} followed by the (number|count)",
    "where (n|x) is (the|a|an|your) (number|count|integer|answer|total) [of THINGS]",
    "(replacing|replace) (n|x) (with|by) (the|your) (number|count|answer)",
)


def _form_phrases() -> list[Phrase]:
    """Each form after a verb ("answer with digits"), after a preposition ("in digits"), and alone ("digits")."""
    plain = []
    for role, form in _FORMS.items():
        after_verb = f"{_REPLY} [in|as|using|with|to|requiring|(that|which) requires] [nothing but] {form} [{_STATING}]"
        alone = f"[with|nothing but|{_FORMAT}] {form} [is (fine|enough|all i need)|will (do|suffice)|suffices]"
        plain.append(Phrase(role, f"{after_verb}|(in|as|using) {form}"))
        plain.append(Phrase(role, alone, opens_clause=True))
    wrapped = []
    for role, wrapper in _WRAPPERS.items():
        inside = f"[enclosed|wrapped] (in|inside|within|between|with|using) [a pair of] {wrapper}"
        wrapped.append(Phrase(role, f"{_REPLY} [with] [{_NUMBER}|{_ONE} {_DIGITS}] {inside}"))
    return plain + wrapped


_IN_A_CLAUSE = any_of(
    _NO_EXTRAS,
    f"{_CHOOSE} (from|among|between) OPTIONS|from ({_OPTIONS_ARE}|the following) OPTIONS",
    f"{WOULD_YOU} {_RESPOND}",
    f"{_NOT_IN} [full] sentence",
    f"(in|as|using|with|of) {_FORMAT} {_TEMPLATE}|(as|like|inside) [this] {_TEMPLATE}",
)
_OPENING_A_CLAUSE = any_of(
    _CHOICE,
    _USE_TEMPLATE,
    "OPTIONS",
    f"(no|without|do not use|avoid) [any] ({_CLUTTER} [or {_CLUTTER}]|sentence)",
    f"{WOULD_YOU} {_GIVE} [me] {_ANSWER} [at the end|on (a single|one|its own|the last) line]",
    "[your|final|short] (answer|response|output) [BLANK]|the [best|correct|final] answer is",
    f"{_FOR_EXAMPLE} (NUMBER|0|OPTIONS|{_LETTERS})|{_LETTERS}|at the end|[your] {_OPTIONS_ARE} [OPTIONS|RANGE]",
)

PHRASES = [
    Phrase(Role.NOTHING, _IN_A_CLAUSE),
    Phrase(Role.NOTHING, _OPENING_A_CLAUSE, opens_clause=True),
    *_form_phrases(),
    Phrase(Role.NUMBER, f"{_CHOOSE} (a|the|one) [correct|right|closest] number {_AMONG}", opens_clause=True),
    Phrase(Role.DIGITS, f"[{_REPLY}] numerically|{_NOT_IN} (word|words|spelled out)"),
    Phrase(Role.WORDS, f"{_NOT_IN} (digit|digits|numeral|numerals|figures)"),
    Phrase(Role.WORDS, f"{WOULD_YOU} {_SPELL_OUT}", opens_clause=True),
    Phrase(Role.WORDS, "(no|without|do not use|avoid) [any|using] (digits|numerals)", opens_clause=True),
    Phrase(Role.WORDS, f"[{_REPLY}] [with] [the number] (spelled|spelt|written) out"),
    Phrase(Role.JSON, "[with|using|under|in|containing|having|use|that has] [the|a|one] [single] [integer] KEY"),
]
