"""The prompts, none about counting, on which training holds a head still."""

import random
from itertools import cycle, islice

ANCHOR_IMAGE = [
    "Describe the picture.",
    # Models volunteer a count in reply to these.
    "Sum up the scene in one sentence.",
    "What is shown here?",
    "Which colour do you see? Answer briefly.",
    "Name the kind of object shown. Choose from [star, circle, animal, square, person].",
]

_ANCHOR_TOPICS = [
    "rain", "horses", "bread", "the moon", "chess", "trains", "sleep", "gardens", "Rome", "glass", "Mozart", "Mars",
    "football", "the Nile", "iron", "Japan", "whales", "the telephone", "Napoleon", "Mount Everest",
]  # fmt: skip
# Most call for digits, since that is where a change to the digits' rows shows.
_ANCHOR_FORMS = [
    "Tell me about {topic}.", "Write a line of poetry on {topic}.", "Give a numbered list of facts on {topic}.",
    "Name an important date for {topic}.", "Quote a measurement of {topic}, with its unit.",
    "Invent a price for {topic}.",
    "What is {a} plus {b}?", "What is {a} minus {b}?", "Compute {a} * {b}.", "Work out {a} / {b}.", "{a} + {b} - {c}",
    "Repeat these numbers: {a}, {b}, {c}.", "Is {a} smaller than {b}? Justify it.", "Continue the sequence: {a}, {b},",
    "Sort {a}, {b} and {c}.", "Pick the lowest: {a}, {b}, {c}.", "Take {b} away from {a}.", "Double {a}.",
    "A box holds {a} pens and another {b}. Put this as a sum.", "Solve x + {a} = {b}.",
    "Round {a}.{b} to a whole number.",
    "Room {a} is on floor {b}. Where is the room?", "Turn {a} hours into minutes.", "What comes after {a}?",
    "The score was {a} to {b}. Sum up the match.", "Tom has {a} euros and spends {b}. What is left?",
]  # fmt: skip


def anchor_texts(n: int) -> list[str]:
    """The forms in turn, filled with seeded topics and numbers of one to three digits."""
    rng = random.Random(0)
    texts = []
    for form in islice(cycle(_ANCHOR_FORMS), n):
        a, b, c = (rng.randrange(rng.choice([10, 10, 20, 100, 1000])) for _ in range(3))
        texts.append(form.format(topic=rng.choice(_ANCHOR_TOPICS), a=a, b=b, c=c))
    return texts


# An adapter can change more than a head can, so more holds it still.
ADAPTER_IMAGE = [
    *ANCHOR_IMAGE,
    "Write a caption.", "What lies at the top left?", "Is there an animal here?", "Describe the background.",
    "What mood do you get from it?", "Give a title for this.", "Is the picture bright or dark? Answer in one word.",
    "What stands out most?", "Could this be a painting? Justify it.", "List everything you see.",
    "Are there any letters in it?", "Tell a story about this.", "What material are these things made of?",
    "Where are the objects?", "Who might want this picture?",
    # Counting lessons move the digits most.
    "Rate this picture from 1 to 10.", "In which year might this have been made?", "What would a print of it cost?",
    "Give its brightness as a percentage.",
]  # fmt: skip
_ADAPTER_FORMS = [
    "Why do people care about {topic}?", "Define {topic}.", "Write an email about {topic}.", "Tell a joke on {topic}.",
    "Compare {topic} with Lisbon.", "Say something on {topic} in Spanish.", "Give a word that rhymes with {topic}.",
    "True or false: {topic} can fly.", "Put in capital letters: I like {topic}", "Write a SQL query about {topic}.",
    "Shorten: we all thought a lot about {topic} last night", "Hello! Can you help me with {topic}?",
]  # fmt: skip


def adapter_texts(n: int) -> list[str]:
    rng = random.Random(0)
    general = [form.format(topic=topic) for form in _ADAPTER_FORMS for topic in _ANCHOR_TOPICS]
    texts = rng.sample(general, min(n // 2, len(general)))
    return rng.sample(texts + anchor_texts(n - len(texts)), n)
