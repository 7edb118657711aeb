"""The adapter for models that match images to captions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoModel

from countlens.core.errors import InputError
from countlens.models.local.cpu import Tuning
from countlens.models.local.pretrained import load_processor, load_weights, randomise
from countlens.models.local.runtime import Runtime
from countlens.models.record import ModelRecord

_CAPTION_BATCH = 64
_CAPTIONS_KEPT = 20_000


class DualEncoder(ABC):
    """Subclasses say how their library loads a model and runs its two towers."""

    model: Any
    vision: nn.Module
    text: nn.Module

    def __init__(self, record: ModelRecord, runtime: Runtime, random_encoder: bool = False) -> None:
        self.record, self.runtime = record, runtime
        self._load()
        self.layers = max((m for m in self.vision.modules() if isinstance(m, nn.ModuleList)), key=len)
        if random_encoder:
            randomise(self.vision)
        # Nothing is trained. But with frozen weights, nn.MultiheadAttention multiplies token by token.
        self.model.requires_grad_()
        Tuning(self.vision, [self.text], runtime)
        self._captions: dict[str, Tensor] = {}

    @torch.inference_mode()
    def look(self, pixels: dict[str, Tensor]) -> dict[str, Tensor]:
        """`Enc` [1, batch, width], the image's embedding, and `V_mean` [layers, batch, width] of the tower."""
        means: list[Tensor] = []

        def pool(_module: nn.Module, _inputs: Any, output: Any) -> None:
            means.append((output[0] if isinstance(output, tuple) else output).mean(1, dtype=torch.float32).cpu())

        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_hook(pool))
            embedding = self._embed_images({key: self.runtime.place(value) for key, value in pixels.items()})
        return {"Enc": embedding.float().cpu()[None], "V_mean": torch.stack(means)}

    @torch.inference_mode()
    def similarities(self, embeddings: Tensor, captions: Sequence[Sequence[str]]) -> list[Tensor]:
        """Each image's cosine similarity to each of its captions. A caption is encoded once."""
        if len(self._captions) > _CAPTIONS_KEPT:
            self._captions.clear()
        new = sorted({caption for options in captions for caption in options} - self._captions.keys())
        for start in range(0, len(new), _CAPTION_BATCH):
            batch = new[start : start + _CAPTION_BATCH]
            self._captions.update(zip(batch, self._embed_texts(batch).float().cpu(), strict=True))
        return [
            torch.cosine_similarity(image, torch.stack([self._captions[caption] for caption in options]), dim=-1)
            for image, options in zip(embeddings, captions, strict=True)
        ]

    @abstractmethod
    def prepare(self, images: Sequence[Image.Image]) -> dict[str, Tensor]: ...

    @abstractmethod
    def _load(self) -> None: ...

    @abstractmethod
    def _embed_images(self, pixels: dict[str, Tensor]) -> Any: ...

    @abstractmethod
    def _embed_texts(self, texts: list[str]) -> Any: ...


class TransformersEncoder(DualEncoder):
    def prepare(self, images: Sequence[Image.Image]) -> dict[str, Tensor]:
        return dict(self.processor.image_processor(list(images), return_tensors="pt"))

    def _load(self) -> None:
        self.model = load_weights(AutoModel, self.record, self.runtime)
        if not hasattr(self.model, "logit_scale"):
            raise InputError(
                f"catalog.{self.record.name}: {type(self.model).__name__} is no dual encoder. Remove `kind`."
            )
        self.processor = load_processor(self.record)
        self.vision, self.text = self.model.vision_model, self.model.text_model

    def _embed_images(self, pixels: dict[str, Tensor]) -> Any:
        return self.model.get_image_features(**pixels).pooler_output

    def _embed_texts(self, texts: list[str]) -> Any:
        # SigLIP reads its last position, and was trained with full-length padding. CLIP doesn't mind it.
        length = self.model.config.text_config.max_position_embeddings
        tokens = self.processor(
            text=texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return self.model.get_text_features(**tokens.to(self.model.device)).pooler_output


class OpenClipEncoder(DualEncoder):
    def prepare(self, images: Sequence[Image.Image]) -> dict[str, Tensor]:
        return {"image": torch.stack([self.transform(image) for image in images])}

    def _load(self) -> None:
        import open_clip

        folder = self.record.folder()
        # The checkpoint is named explicitly: without one, open_clip only warns and returns a random model.
        weights = [*sorted(folder.glob("open_clip*.safetensors")), *sorted(folder.glob("open_clip*.bin"))]
        if not weights or not (self.record.architecture or (folder / "open_clip_config.json").is_file()):
            raise InputError(
                f"catalog.{self.record.name}: {self.record.checkpoint} needs open_clip_model.safetensors (or "
                "open_clip_pytorch_model.bin), and open_clip_config.json unless the entry names an `architecture`."
            )
        name = self.record.architecture or f"local-dir:{folder}"
        self.model, _, self.transform = open_clip.create_model_and_transforms(name, pretrained=str(weights[0]))
        self.model.eval().to(self.runtime.device, self.runtime.dtype)
        self.tokenizer = open_clip.get_tokenizer(name)
        self.vision, self.text = (self.model.visual, getattr(self.model, "text", None) or self.model.transformer)

    def _embed_images(self, pixels: dict[str, Tensor]) -> Any:
        return self.model.encode_image(pixels["image"], normalize=False)

    def _embed_texts(self, texts: list[str]) -> Any:
        return self.model.encode_text(self.tokenizer(texts).to(self.runtime.device))
