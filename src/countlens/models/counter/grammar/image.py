"""The ways to refer to the whole image, and the other asides that narrow nothing down."""

from countlens.models.counter.grammar.notation import any_of, word_from

PICTURE = any_of(
    word_from("""image picture photo photograph pic img scene frame figure shot snapshot snap screenshot drawing
        illustration diagram graphic canvas view visual rendering render artwork composition attachment upload
        micrograph slide smear sample scan"""),
    "field of view|(microscope|visual|this) field|(attached|image|uploaded) file",
)
_GIVEN = word_from("given provided attached uploaded shown supplied presented displayed shared enclosed accompanying")
_WHICH = word_from("following above below preceding input current present particular whole entire full complete")
_KIND = word_from("microscope microscopy microscopic blood stained synthetic digital little")
_WHOSE = any_of(
    "above|below|in front of you|before you|as a whole|at hand|in question",
    "[that] i [have|am] (sent|gave|given|shared|uploaded|attached|provided|took|showing|sending) [you|with you]",
    "[that] you (see|are given|were given|have been given|received|are looking at|are seeing)",
)
IMAGE = f"[the|this|that|my|our] [{_GIVEN}|{_WHICH}] [{_KIND}] [blood smear] {PICTURE} [{_GIVEN}] [{_WHOSE}]"

PRECISION = word_from("exactly precisely approximately roughly")
MANNER = word_from("""carefully closely accurately correctly quickly briefly concisely succinctly directly simply
    plainly strictly truthfully honestly""")
_ADVERB = any_of(PRECISION, MANNER)

ASIDES = any_of(
    f"[anywhere] (in|on|within|inside [of]|across|throughout|from) {IMAGE}",
    f"((based|going) on|according to|(judging|going) (by|from)|with (reference|respect|regard) to) {IMAGE}",
    f"(scattered|spread) (across|throughout|over|around|in) {IMAGE}",
    "[right|in|over] here|in it|in there|in this one|in sight|on display|on show|in front of you|before you",
    "in what (you (see|are seeing|are looking at)|is (shown|pictured)|i (sent|uploaded|shared) [you])",
    "on [the|my|this|your] (screen|page)|under the microscope",
    "in total|in all|all in all|altogether|all together|all told|overall|in sum|if any|if there are any",
    f"as {_ADVERB} as (possible|you can)|[very] {_ADVERB}|to the best of your ability|as best you can",
    "if possible|asap|real quick|[right] now|at the moment|for me|for us",
    word_from("actually really currently kindly possibly perhaps maybe always visually again"),
)
"""They can stand anywhere, even inside a phrase."""

BREAKS = word_from("please pls plz only solely just")
"""They can stand anywhere too, and count as a comma."""
