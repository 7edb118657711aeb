"""The names that the quantifier study's files and tables share."""

BASE = "base"
"""The bare statement, which has no quantifier."""

QUANTIFIERS = ("few", "a few", "some", "many", "a lot of")
STATEMENTS = (*QUANTIFIERS, BASE)

VAQUUM = "vaquum"
SCENES = "quantifier-scenes"
