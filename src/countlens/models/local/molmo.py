"""The backend for the original Molmo, whose remote code needs transformers 4.48 (envs/molmo.yaml).

It gives answers and log-probabilities, one prompt at a time. It can't be probed or repaired.
"""

from collections.abc import Iterator, Sequence

import torch
import transformers
from PIL import Image
from torch import Tensor

from countlens.core.errors import InputError
from countlens.models.local.prompting import no_system_prompt
from countlens.models.local.runtime import Runtime
from countlens.models.protocols import Generation, Usage
from countlens.models.record import ModelRecord

_END = "<|endoftext|>"

Context = list[dict[str, Tensor]]
"""The model's inputs for one question about each image."""


class Molmo:
    def __init__(self, record: ModelRecord, runtime: Runtime) -> None:
        self.record = record
        self.runtime = runtime
        folder = record.folder()
        trusted = record.trust_remote_code
        try:
            self.processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=trusted)
            self.model = transformers.AutoModelForCausalLM.from_pretrained(
                folder, torch_dtype=runtime.dtype, device_map=runtime.device_map, trust_remote_code=trusted
            ).eval()
        except (AttributeError, TypeError, ImportError, ValueError) as error:
            raise InputError(
                f"catalog.{record.name}: Molmo doesn't load with transformers {transformers.__version__} ({error}). "
                "It needs `trust_remote_code: true` and its own environment: add `--sdm conda` to the command."
            ) from None
        runtime.require_whole(self.model, record.name)

    def prepare(
        self, images: Sequence[Image.Image], questions: Sequence[Sequence[str]], system: str = ""
    ) -> list[Context]:
        if system:
            raise no_system_prompt(self.record.name, "Molmo's prompts have no place for one")
        prompts = []
        for texts in questions:
            pairs = zip(images, texts, strict=True)
            prompts.append([self.processor.process(images=[image], text=text) for image, text in pairs])
        return prompts

    def read(self, prompts: list[Context], pool: int = 0, groups: Sequence[int] = ()) -> Iterator[Context]:
        for context in prompts:
            yield [self._as_batch(inputs) for inputs in context]

    @torch.inference_mode()
    def generate(self, context: Context, max_new_tokens: int) -> Generation:
        tokenizer = self.processor.tokenizer
        greedy = transformers.GenerationConfig(
            max_new_tokens=max_new_tokens, do_sample=False, repetition_penalty=1.0, stop_strings=_END
        )
        texts, cut_off, usage = [], [], []
        for inputs in context:
            tokens = self.model.generate_from_batch(inputs, greedy, tokenizer=tokenizer)[0]
            prompt_length = inputs["input_ids"].shape[1]
            texts.append(tokenizer.decode(tokens[prompt_length:], skip_special_tokens=True))
            last = tokenizer.decode(tokens[-1:], skip_special_tokens=False)
            cut_off.append(not last.endswith(_END))
            usage.append(Usage(prompt_length, len(tokens) - prompt_length))
        return Generation(texts, cut_off, usage=usage)

    @torch.inference_mode()
    def log_probs(self, context: Context, replies: Sequence[str]) -> list[tuple[float, int]]:
        scores = []
        for inputs, reply in zip(context, replies, strict=True):
            # Its prompts end in "Assistant:", and its replies start with a space.
            tokens = self.processor.tokenizer.encode(" " + reply, add_special_tokens=False)
            prompt = inputs["input_ids"]  # [1, tokens]
            continued = inputs | {"input_ids": torch.cat([prompt, prompt.new_tensor([tokens])], 1)}
            logits = self.model(**continued).logits[0, -len(tokens) - 1 : -1]  # [reply's tokens, vocabulary]
            total = logits.float().log_softmax(-1)[range(len(tokens)), tokens].sum()
            scores.append((float(total), len(tokens)))
        return scores

    def _as_batch(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Molmo's processor gives no batch axis."""
        return {name: self.runtime.place(value[None]) for name, value in inputs.items()}
