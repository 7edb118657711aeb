import re

import numpy as np

from countlens.analyses.repair.anchors import ANCHOR_IMAGE, anchor_texts
from countlens.analyses.repair.blind_set import blind_pictures, blind_texts
from countlens.datasets.scenes.objects import COLORS, SHAPES
from countlens.inference.batching import images_of

FUNCTION_WORDS = re.compile("a|and|as|for|has|in|into|is|it|me|of|the|this|to|was|what|which|with|x")
PARAPHRASES = ["caption color image", "add subtract greater", "explain year convert", "many count"]


def words(texts):
    return {
        word.rstrip("s")
        for text in texts
        for word in re.findall("[a-z]+", text.lower())
        if not FUNCTION_WORDS.fullmatch(word)
    }


def test_the_blind_prompts_share_no_word_of_content_with_the_anchors_or_their_paraphrases():
    blind = [question for row in (*blind_pictures(), *blind_texts()) for question in row["questions"]]
    assert len(blind) == 96
    assert words(blind) & words([*anchor_texts(3000), *ANCHOR_IMAGE, *PARAPHRASES, *COLORS, *SHAPES]) == set()


def test_the_blind_pictures_differ_and_are_no_scenes():
    pictures = [np.asarray(image) for image in images_of(list(blind_pictures()))]
    assert len({picture.tobytes() for picture in pictures}) == 24
    assert all(picture.max(2).min() > 0 for picture in pictures)  # Every scene has black in it.
