"""The phrases of which a plain request for a count can be made, and the parser that finds them in a question.

`asking` has the request itself, `image` what refers to the image, `talk` greetings and preambles, and `forms` the
instructions about the reply. All are written in the `notation`.

Before adding a phrase, try it directly after "How many squares": there "with a number" is a condition, and "numbers"
another subject. Such a phrase needs a verb of its own, or `opens_clause`.
"""
