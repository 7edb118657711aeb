"""The paper's way of running a generative model, with transformers alone."""

from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor


class PlainModel:
    def __init__(self, ours: Any) -> None:
        folder, self.runtime = ours.record.folder(), ours.runtime
        self.processor = AutoProcessor.from_pretrained(folder, **ours.record.processor)
        self.model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=self.runtime.dtype, device_map=self.runtime.device
        )

    def inputs(self, images: list[Image.Image], texts: list[str], replies: list[str] | None = None) -> Any:
        turns = [[{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}] for text in texts]
        prompts = self.processor.apply_chat_template(turns, add_generation_prompt=True)
        prompts = [prompt + reply for prompt, reply in zip(prompts, replies or [""] * len(texts), strict=True)]
        inputs = self.processor(
            images=[[image] for image in images], text=prompts, padding=True, padding_side="left", return_tensors="pt"
        )
        return inputs.to(self.runtime.device, self.runtime.dtype)

    def answer(self, images: list[Image.Image], texts: list[str], max_new_tokens: int) -> list[str]:
        inputs = self.inputs(images, texts)
        tokens = self.model.generate(**inputs, max_new_tokens=max_new_tokens, do_sample=False, repetition_penalty=1.0)
        return self.processor.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    @torch.inference_mode()
    def states(self, images: list[Image.Image], texts: list[str], every_layer: bool) -> list[torch.Tensor]:
        inputs = self.inputs(images, texts)
        hidden = self.model(**inputs, output_hidden_states=True, logits_to_keep=1).hidden_states
        if not every_layer:
            return [hidden[-1][:, -1].cpu()]
        visual = (inputs["input_ids"] == self.model.config.image_token_id)[..., None]
        return [
            part.float().cpu()
            for layer in hidden[1:]
            for part in (layer[:, -1], layer.mean(1), (layer * visual).sum(1) / visual.sum(1))
        ]

    @torch.inference_mode()
    def log_probs(self, images: list[Image.Image], texts: list[str], replies: list[str]) -> list[float]:
        lengths = [len(self.processor.tokenizer.encode(reply, add_special_tokens=False)) for reply in replies]
        inputs = self.inputs(images, texts, replies)
        scores = self.model(**inputs, logits_to_keep=max(lengths) + 1).logits[:, :-1].float().log_softmax(-1)
        chosen = scores.gather(2, inputs["input_ids"][:, -max(lengths) :, None])
        return [float(row[-n:].sum()) for row, n in zip(chosen, lengths, strict=True)]
