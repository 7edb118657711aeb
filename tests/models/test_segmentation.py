import numpy as np
import pytest
import transformers
from PIL import Image

from countlens.core.errors import InputError
from countlens.models.local.segmentation import Segmenter
from tests.tiny import clipseg


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return clipseg(tmp_path_factory.mktemp("clipseg"))


@pytest.mark.parametrize("threshold", [0.5, 0.52])
def test_a_batch_gives_each_images_own_share_of_pixels(checkpoint, threshold):
    folder, model, processor = checkpoint
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(0, 256, (h, 40, 3), dtype=np.uint8)) for h in (20, 50)]
    labels = ["caps", "hot air balloons"]
    expected = []
    for image, label in zip(images, labels, strict=True):
        logits = model(**processor(text=[label], images=[image], return_tensors="pt")).logits
        expected.append(int((logits > np.log(threshold / (1 - threshold))).sum()) / 32**2)
    segment = Segmenter(folder, "cpu", threshold)
    assert segment(images, labels) == expected
    assert segment(images[:1], labels[:1]) == expected[:1]
    assert 0 < expected[0] < 1 and expected[0] != expected[1]


def test_checkpoints_that_cannot_segment_are_refused(checkpoint, tmp_path):
    _, model, processor = checkpoint
    with pytest.raises(InputError, match="doesn't load"):
        Segmenter(tmp_path, "cpu", 0.5)
    model.clip.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="lacks weights, such as decoder"):
        Segmenter(tmp_path, "cpu", 0.5)
    transformers.CLIPConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="holds a clip model"):
        Segmenter(tmp_path, "cpu", 0.5)
    with pytest.raises(InputError, match="between 0 and 1"):
        Segmenter(tmp_path, "cpu", 50)
