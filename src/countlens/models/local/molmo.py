"""The original Molmo, whose remote code needs transformers 4.48 (envs/molmo.yaml).

It gives answers and log-probabilities, one prompt at a time. It can't be probed or repaired.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor

from countlens.core.errors import InputError
from countlens.models.local.runtime import Runtime
from countlens.models.protocols import Generation
from countlens.models.record import ModelRecord

Context = list[dict[str, Tensor]]


class Molmo:
    def __init__(self, record: ModelRecord, runtime: Runtime) -> None:
        self.record, self.runtime = record, runtime
        options: dict[str, Any] = {"trust_remote_code": record.trust_remote_code}
        try:
            self.processor = transformers.AutoProcessor.from_pretrained(record.folder(), **options)
            self.model = transformers.AutoModelForCausalLM.from_pretrained(
                record.folder(),
                torch_dtype=runtime.dtype,
                device_map="auto" if runtime.spread else runtime.device,
                **options,
            ).eval()
        except (AttributeError, TypeError, ImportError, ValueError) as error:
            raise InputError(
                f"catalog.{record.name}: Molmo doesn't load with transformers {transformers.__version__} ({error}). "
                "It needs `trust_remote_code: true` and its own environment: add `--sdm conda` to the command."
            ) from None
        runtime.require_whole(self.model, record.name)

    def prepare(self, images: Sequence[Image.Image], questions: Sequence[Sequence[str]]) -> list[Context]:
        return [
            [self.processor.process(images=[image], text=text) for image, text in zip(images, texts, strict=True)]
            for texts in questions
        ]

    def read(self, prompts: list[Context], pool: int = 0, groups: Sequence[int] = ()) -> Iterator[Context]:
        for context in prompts:
            yield [{key: self.runtime.place(value[None]) for key, value in inputs.items()} for inputs in context]

    @torch.inference_mode()
    def generate(self, context: Context, max_new_tokens: int) -> Generation:
        tokenizer = self.processor.tokenizer
        greedy = transformers.GenerationConfig(
            max_new_tokens=max_new_tokens, do_sample=False, repetition_penalty=1.0, stop_strings="<|endoftext|>"
        )
        texts, cut_off = [], []
        for inputs in context:
            tokens = self.model.generate_from_batch(inputs, greedy, tokenizer=tokenizer)
            texts.append(tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
            cut_off.append(not tokenizer.decode(tokens[0, -1:], skip_special_tokens=False).endswith("<|endoftext|>"))
        return Generation(texts, cut_off)

    @torch.inference_mode()
    def log_probs(self, context: Context, replies: Sequence[str]) -> list[tuple[float, int]]:
        scores = []
        for inputs, reply in zip(context, replies, strict=True):
            # Its prompts end in "Assistant:", and its replies start with a space.
            ids = self.processor.tokenizer.encode(" " + reply, add_special_tokens=False)
            tokens = torch.cat([inputs["input_ids"], inputs["input_ids"].new_tensor([ids])], 1)
            logits = self.model(**inputs | {"input_ids": tokens}).logits[0, -len(ids) - 1 : -1]
            scores.append((float(logits.float().log_softmax(-1)[range(len(ids)), ids].sum()), len(ids)))
        return scores
