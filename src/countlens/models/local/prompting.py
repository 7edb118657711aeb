"""From images and questions to a model's inputs, and how that model spells an answer."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from countlens.core.errors import InputError
from countlens.models.record import ModelRecord

Inputs = dict[str, Any]

_MARKUP = re.compile(r"think|thought|answer|_of_box|channel", re.IGNORECASE)
_PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
# With these, what the image tokens hold depends on the question: through a prefix that attends both ways,
# or through a Q-Former that reads the text.
_QUESTION_REACHES_IMAGE = ("token_type_ids", "qformer_input_ids")


@dataclass(frozen=True)
class Prompts:
    """A batch of images with the same number of questions each.

    Either `inputs` has an entry for each question, or its one entry ends where the questions start to
    differ and `endings` has, for each question, every image's remaining tokens.
    """

    inputs: list[Inputs]
    endings: list[list[list[int]]] | None = None


class Prompter:
    """Runs on the CPU and touches no weights, so the next batch can be prepared in the background."""

    def __init__(self, processor: Any, record: ModelRecord, image_token: int, declared: list[int]) -> None:
        """`declared` are the stop tokens of the checkpoint's generation config."""
        if record.template is None and not processor.chat_template:
            raise InputError(
                f"catalog.{record.name}: {record.checkpoint} has no chat template. Give the entry its prompt "
                'form, such as `template: "Question: {text} Answer: {answer}"`.'
            )
        for option in record.template_options:
            if record.template is not None or not re.search(rf"\b{re.escape(option)}\b", str(processor.chat_template)):
                raise InputError(
                    f"catalog.{record.name}.template_options.{option} has no effect: the chat template doesn't use it, "
                    "or the entry's `template` replaces that. Check the spelling, or remove it."
                )
        self.processor, self._record, self.image_token = processor, record, image_token
        self.can_share = False
        """Whether the decoder lets an image's questions share its tokens."""
        tokenizer = processor.tokenizer
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        # A tokenizer's padding is mutable state, which the background thread changes.
        self.tokenizer = copy.deepcopy(tokenizer)

        question = "How many are there?"
        sample = self._process([Image.new("RGB", (224, 224))], [self.render(question)])
        self._prompt_end: str = self.tokenizer.decode(sample["input_ids"][0, -1:])
        self._gap, closing = self._around_answer(question)
        digits = [self.reply_tokens(str(digit)) for digit in range(10)]
        self.lead: list[int] = digits[0][:-1]
        """The tokens between the prompt and a number. The last of them is the answer position."""
        if any(tokens[:-1] != self.lead for tokens in digits) or len({t[-1] for t in digits}) < 10:
            raise InputError(f"catalog.{record.name}: the tokenizer doesn't spell each digit as one token.")
        self.digit_tokens: list[int] = [tokens[-1] for tokens in digits]
        self.end_token = self._end_token(closing, declared)
        self.stops = sorted({*declared, tokenizer.eos_token_id, self.end_token} - {None})
        marks = {token: added.content for token, added in tokenizer.added_tokens_decoder.items()}
        silent = {
            token for token, added in tokenizer.added_tokens_decoder.items() if added.special or token in self.stops
        }
        self._silent = {token for token in silent if marks[token].strip() and not _MARKUP.search(marks[token])}

    def decode(self, reply: list[int]) -> str:
        """Without special tokens, but for those that mark a thought or an answer."""
        return str(self.tokenizer.decode([token for token in reply if token not in self._silent]))

    def render(self, text: str, with_image: bool = True) -> str:
        if (template := self._record.template) is not None:
            return template.partition("{answer}")[0].rstrip(" ").replace("{text}", text)
        return str(self.chat(self._turn(text, with_image), add_generation_prompt=True))

    def chat(self, turns: list[dict[str, Any]], **options: Any) -> Any:
        return self.processor.apply_chat_template(turns, **options, **self._record.template_options)

    def reply_tokens(self, reply: str) -> list[int]:
        """A reply's tokens as they follow a prompt; alone, a tokenizer might add or drop a space."""
        before = self._encode(self._prompt_end)
        together = self._encode(self._prompt_end + self._gap + reply)
        return together[len(before) :] if together[: len(before)] == before else self._encode(self._gap + reply)

    def number_tokens(self, count: int) -> list[int]:
        tokens = self.reply_tokens(str(count))
        return tokens[common_length([tokens, self.lead]) :]

    def prepare(self, images: Sequence[Image.Image], questions: Sequence[Sequence[str]]) -> Prompts:
        """`questions[q][i]` is question q about image i."""
        prompts = [[self.render(text) for text in texts] for texts in questions]
        first = self._process(images, prompts[0])
        if self.can_share and len(prompts) > 1 and (endings := self._endings(first, prompts)):
            lengths = first["attention_mask"].shape[1] - torch.tensor([len(ending) for ending in endings[0]])
            shared = torch.arange(first["attention_mask"].shape[1]) < lengths[:, None]
            return Prompts([_right_align(first, first["attention_mask"].bool() & shared)], endings)
        return Prompts([first, *(self._process(images, texts) for texts in prompts[1:])])

    def prepare_text(self, texts: Sequence[str]) -> Prompts:
        """Prompts without an image. A model with no chat template insists on one, and gets a blank."""
        if self._record.template is not None:
            return self.prepare([Image.new("RGB", (224, 224))] * len(texts), [texts])
        return Prompts([self._process(None, [self.render(text, with_image=False) for text in texts])])

    def _turn(self, text: str, with_image: bool) -> list[dict[str, Any]]:
        content = [{"type": "image"}] * with_image + [{"type": "text", "text": text}]
        return [{"role": "user", "content": content[::-1] if self._record.text_first else content}]

    def _around_answer(self, question: str) -> tuple[str, str]:
        """What the template writes between the prompt and an answer, and after the answer."""
        if (template := self._record.template) is not None:
            before, _, after = template.partition("{answer}")
            return before[len(before.rstrip(" ")) :], after
        answer = {"role": "assistant", "content": [{"type": "text", "text": "7777"}]}
        before, _, after = self.chat([*self._turn(question, True), answer]).partition("7777")
        prompt = self.render(question)
        gap = before.removeprefix(prompt) if before.startswith(prompt) else ""
        # Some templates put a line break before every text. A model doesn't repeat the one that ends its prompt.
        return "" if prompt[-1].isspace() and gap.isspace() else gap, after

    def _end_token(self, closing: str, declared: list[int]) -> int:
        """What the model ends a reply with. A template may close with plain text, and a config name the start token."""
        tokenizer = self.tokenizer
        for token in self._encode(closing)[:1] + self._encode(closing.strip())[:1]:
            if token in declared or (token in tokenizer.added_tokens_decoder and tokenizer.decode([token]).strip()):
                return token
        used = [token for token in declared if token != tokenizer.bos_token_id]
        return int(used[0] if used and tokenizer.eos_token_id not in used else tokenizer.eos_token_id)

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def _process(self, images: Sequence[Image.Image] | None, prompts: list[str]) -> Inputs:
        start = self.processor.tokenizer.bos_token
        has_start = {"add_special_tokens": False} if start and prompts[0].startswith(start) else {}
        # Padded on the right, as a Q-Former needs, and then moved: BLIP's processors would leave a hole.
        options = {"padding": True, "padding_side": "right", "return_tensors": "pt", **has_start}
        fix = "Check the entry's `template` and `processor`, and that no label or question holds an image placeholder."
        try:
            inputs = self.processor(images=[[image] for image in images] if images else None, text=prompts, **options)
        except ValueError as error:
            raise InputError(f"catalog.{self._record.name}: the processor refuses {prompts}: {error} {fix}") from None
        if images and not (inputs["input_ids"] == self.image_token).any(1).all():
            raise InputError(
                f"catalog.{self._record.name}: the prompt holds no image token, so the model would answer blind. {fix}"
            )
        inputs.pop("labels", None)
        return _right_align(dict(inputs), inputs["attention_mask"].bool())

    def _endings(self, first: Inputs, prompts: list[list[str]]) -> list[list[list[int]]] | None:
        """Each prompt's tokens after the part that an image's prompts share, if that part holds the image."""
        if any(key in first for key in _QUESTION_REACHES_IMAGE):
            return None
        by_image = []
        for processed, texts in zip(first["input_ids"].tolist(), zip(*prompts, strict=True), strict=True):
            plain = [self.processor.tokenizer.encode(text, add_special_tokens=False) for text in texts]
            shared = common_length([tokens[:-1] for tokens in plain])
            ending = plain[0][shared:]
            if processed[-len(ending) :] != ending or self.image_token in ending:
                return None
            by_image.append([tokens[shared:] for tokens in plain])
        return [list(endings) for endings in zip(*by_image, strict=True)]


def with_reply(inputs: Inputs, reply: list[int], image_token: int) -> Inputs:
    """The inputs of one prompt, continued by some text."""
    added = {"input_ids": reply, "attention_mask": [1] * len(reply), "mm_token_type_ids": [0] * len(reply)}
    if "token_type_ids" in inputs:  # Ones mark either the image, or what follows a prefix that holds the image.
        of_image = inputs["token_type_ids"][inputs["input_ids"] == image_token]
        added["token_type_ids"] = [int(len(of_image) > 0 and not inputs["token_type_ids"].any())] * len(reply)
    longer = {key: torch.cat([inputs[key], inputs[key].new_tensor([added[key]])], 1) for key in added.keys() & inputs}
    return inputs | longer


def common_length(rows: list[list[int]]) -> int:
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False)))


def _right_align(inputs: Inputs, keep: Tensor) -> Inputs:
    """Keep the tokens marked in `keep` [batch, tokens], with all padding in front of them."""
    order = keep.to(torch.int8).argsort(dim=1, stable=True)[:, -int(keep.sum(1).max()) :]
    moved = {key: inputs[key].gather(1, order) for key in _PER_TOKEN if key in inputs}
    return inputs | moved | {"attention_mask": keep.gather(1, order).long()}


def declared_stops(generation_config: Any) -> list[int]:
    stops = generation_config.eos_token_id
    return [stops] if isinstance(stops, int) else list(stops or [])
