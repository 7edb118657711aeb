"""Prompts that are not about counting. Training sees the ANCHOR ones, and side effects are measured on the rest.

The two sets share no wording, no topic word and no pair of numbers.
"""

from itertools import product

ANCHOR_IMAGE = [
    "Describe the picture.",
    "Which colour do you see? Answer briefly.",
    "Name the kind of object shown. Choose from [star, circle, animal, square, person].",
]
HELD_OUT_IMAGE = {
    "shape": "What is the shape of the objects?",
    "color": "What color are the objects?",
    "caption": "Write a short caption for this image.",
}

_ANCHOR_TOPICS = ["rain", "horses", "bread", "the moon", "chess", "trains", "sleep", "gardens", "Rome", "glass"]
_ANCHOR_PAIRS = [(3, 4), (12, 7), (9, 8), (25, 61), (100, 2), (6, 5), (48, 19), (1, 370)]
ANCHOR_TEXT = [
    *(form.format(topic) for form, topic in product(
        ["Tell me about {}.", "Write a line of poetry on {}.", "Give a numbered list of facts on {}.", "Which word goes with {}?"],
        _ANCHOR_TOPICS,
    )),
    *(form.format(*pair) for form, pair in product(
        [
            "What is {} plus {}?", "Compute {} * {}.", "Repeat these numbers: {}, {}.", "Is {} smaller than {}? Explain.",
            "A box holds {} pens and another {}. Write this as a sum.", "Continue the sequence: {}, {},",
        ],
        _ANCHOR_PAIRS,
    )),
    "When did the Second World War end?", "When was Mozart born?", "What is the value of pi?",
    "At what temperature does water boil?", "Write today's date in digits.", "Invent a phone number.",
    "How tall is Mount Everest?", "What time is noon on a digital clock?",
]  # fmt: skip

_TOPICS = ["volcanoes", "coffee", "owls", "the violin", "bicycles", "winter", "libraries", "the ocean"]
_PAIRS = [(8, 2), (15, 9), (7, 6), (42, 30), (5, 11)]
HELD_OUT_TEXT = {
    "text": [form.format(topic) for form, topic in product(
        ["Why do people like {}?", "Say something surprising regarding {}.", "Explain {} to a child."], _TOPICS
    )],
    "text with numbers": [
        *(form.format(*pair) for form, pair in product(
            ["Subtract: {} - {} =", "Which is the greater, {} or {}?", "Anna is {} and Ben is {}. State their ages.", "Add {} and {}."],
            _PAIRS,
        )),
        "In which year did Columbus reach America?", "What is the atomic number of oxygen?",
        "Give the speed of light in km/s.", "Convert 3 metres to centimetres.",
    ],
}  # fmt: skip
