"""From images and questions to a model's inputs, and how that model spells an answer."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from jinja2 import TemplateError
from PIL import Image
from torch import Tensor

from countlens.core.errors import InputError
from countlens.models.record import ModelRecord

Inputs = dict[str, Any]
"""A model's keyword arguments, as its processor makes them."""

TokenRows = list[list[int]]
"""Some tokens for each row of a batch."""

_MARKUP = re.compile(r"think|thought|answer|_of_box|channel", re.IGNORECASE)
_PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
# With these, what the image tokens hold depends on the question: through a prefix that attends both ways,
# or through a Q-Former that reads the text.
_QUESTION_REACHES_IMAGE = ("token_type_ids", "qformer_input_ids")
# An exchange that shows what a template writes around a question and its answer.
_SAMPLE_QUESTION = "How many are there?"
_SAMPLE_ANSWER = "7777"
_SAMPLE_SYSTEM = "Count with the greatest care."
# PaliGemma's prompts begin with their task. One that asks for boxes does so in place of asking for an answer.
_ANSWER_TASK, _DETECT_TASK = "answer en ", "detect "


@dataclass(frozen=True)
class Prompts:
    """A batch of images with the same number of questions each.

    Either `inputs` has an entry for each question, or its one entry ends where the questions start to
    differ and `endings` has, for each question, every image's remaining tokens.
    """

    inputs: list[Inputs]
    endings: list[TokenRows] | None = None


class Prompter:
    """Writes a model's prompts, and knows the tokens of its answers.

    It runs on the CPU and touches no weights, so the next batch can be prepared in the background.
    """

    can_share = False
    """Whether the decoder lets an image's questions share its tokens."""
    lead: list[int]
    """The tokens between the prompt and a number. The last of them is the answer position."""
    digit_tokens: list[int]
    """The tokens of the digits 0 to 9."""
    end_token: int
    """The token with which the model ends a reply."""
    stops: list[int]
    """All tokens at which decoding stops."""

    def __init__(self, processor: Any, record: ModelRecord, image_token: int, declared: list[int]) -> None:
        """`declared` are the stop tokens of the checkpoint's generation config."""
        _require_template(processor, record)
        self.processor = processor
        self.image_token = image_token
        self._record = record
        processor.tokenizer.pad_token = processor.tokenizer.pad_token or processor.tokenizer.eos_token
        # A tokenizer's padding is mutable state, which the background thread changes.
        self.tokenizer = copy.deepcopy(processor.tokenizer)

        sample = self._process([_blank_image()], [self.render(_SAMPLE_QUESTION)])
        self._prompt_end: str = self.tokenizer.decode(sample["input_ids"][0, -1:])
        self._gap, closing = self._around_answer()
        self.lead, self.digit_tokens = self._spell_digits()
        self.end_token = self._find_end_token(closing, declared)
        self.stops = sorted({*declared, self.tokenizer.eos_token_id, self.end_token} - {None})
        self._silent = self._find_silent_tokens()

    def decode(self, reply: list[int]) -> str:
        """A reply's text, without special tokens but for those that mark a thought or an answer."""
        spoken = [token for token in reply if token not in self._silent]
        return str(self.tokenizer.decode(spoken))

    def render(self, text: str, with_image: bool = True, system: str = "") -> str:
        """The whole prompt for a question, with a placeholder for the image."""
        turns = [self._user_turn(text, with_image)]
        if system:
            turns.insert(0, _system_turn(system, self._system_in_parts))
        template = self._record.feeding.template
        if template is None:
            return str(self.chat(turns, add_generation_prompt=True))
        before_answer = template.partition("{answer}")[0]
        if text.startswith(_DETECT_TASK):
            before_answer = before_answer.replace(_ANSWER_TASK + "{text}", "{text}")
        return before_answer.rstrip(" ").replace("{text}", text)

    def chat(self, turns: list[dict[str, Any]], **options: Any) -> Any:
        """Apply the processor's chat template, with the catalog entry's options."""
        return self.processor.apply_chat_template(turns, **options, **self._record.feeding.template_options)

    def reply_tokens(self, reply: str) -> list[int]:
        """A reply's tokens as they follow a prompt. Given the reply alone, a tokenizer might add or drop a space."""
        before = self._encode(self._prompt_end)
        together = self._encode(self._prompt_end + self._gap + reply)
        if together[: len(before)] == before:
            return together[len(before) :]
        return self._encode(self._gap + reply)

    def number_tokens(self, count: int) -> list[int]:
        """A number's tokens as they follow the `lead`."""
        tokens = self.reply_tokens(str(count))
        return tokens[common_length([tokens, self.lead]) :]

    def prepare(self, images: Sequence[Image.Image], questions: Sequence[Sequence[str]], system: str = "") -> Prompts:
        """Build the prompts. `questions[q][i]` is question q about image i."""
        prompts = []
        for texts in questions:
            prompts.append([self.render(text, system=system) for text in texts])
        first = self._process(images, prompts[0])
        if self.can_share and len(prompts) > 1:
            endings = self._endings(first, prompts)
            if endings:
                return Prompts([_without_ending(first, endings[0])], endings)
        others = [self._process(images, texts) for texts in prompts[1:]]
        return Prompts([first, *others])

    def prepare_text(self, texts: Sequence[str]) -> Prompts:
        """Build prompts without an image. A model with no chat template insists on one, and gets a blank."""
        if self._record.feeding.template is not None:
            return self.prepare([_blank_image()] * len(texts), [texts])
        prompts = [self.render(text, with_image=False) for text in texts]
        return Prompts([self._process(None, prompts)])

    def resized(self, prompts: Prompts) -> list[tuple[int, int]] | None:
        """The width and height to which each image was scaled, in families whose grid takes the image's shape."""
        grids = prompts.inputs[0].get("image_grid_thw")  # [images, 3]: frames, rows and columns of patches
        side = getattr(self.processor.image_processor, "patch_size", None)
        if grids is None or not isinstance(side, int):
            return None
        return [(columns * side, rows * side) for _, rows, columns in grids.tolist()]

    @cached_property
    def _system_in_parts(self) -> bool:
        """Whether the chat template wants a system turn as a list of parts, and not as plain text.

        Given the other form, a template may fail, drop the turn, or print the list as Python does.
        """
        if self._record.feeding.template is not None:
            raise no_system_prompt(self._record.name, "its `template` has no place for one")
        question = self._user_turn(_SAMPLE_QUESTION, with_image=True)
        for in_parts in (True, False):
            try:
                prompt = self.chat([_system_turn(_SAMPLE_SYSTEM, in_parts), question], add_generation_prompt=True)
            except (TemplateError, TypeError, ValueError):
                continue
            if _SAMPLE_SYSTEM in prompt and repr(_SAMPLE_SYSTEM) not in prompt:
                return in_parts
        raise no_system_prompt(self._record.name, "its chat template drops or refuses one")

    def _user_turn(self, text: str, with_image: bool) -> dict[str, Any]:
        content = [{"type": "image"}] if with_image else []
        content.append({"type": "text", "text": text})
        if self._record.text_first:
            content.reverse()
        return {"role": "user", "content": content}

    def _around_answer(self) -> tuple[str, str]:
        """What the template writes between the prompt and an answer, and after the answer."""
        template = self._record.feeding.template
        if template is not None:
            before, _, closing = template.partition("{answer}")
            spaces = before.removeprefix(before.rstrip(" "))
            return spaces, closing

        question = self._user_turn(_SAMPLE_QUESTION, with_image=True)
        answer = {"role": "assistant", "content": [{"type": "text", "text": _SAMPLE_ANSWER}]}
        before, _, closing = self.chat([question, answer]).partition(_SAMPLE_ANSWER)
        prompt = self.render(_SAMPLE_QUESTION)
        gap = before.removeprefix(prompt) if before.startswith(prompt) else ""
        # Some templates put a line break before every text. A model doesn't repeat the one that ends its prompt.
        if prompt[-1].isspace() and gap.isspace():
            gap = ""
        return gap, closing

    def _spell_digits(self) -> tuple[list[int], list[int]]:
        """The tokens that come before any digit, and each digit's own token."""
        spellings = [self.reply_tokens(str(digit)) for digit in range(10)]
        lead = spellings[0][:-1]
        digit_tokens = [tokens[-1] for tokens in spellings]
        same_lead = all(tokens[:-1] == lead for tokens in spellings)
        if not same_lead or len(set(digit_tokens)) < 10:
            raise InputError(f"catalog.{self._record.name}: the tokenizer doesn't spell each digit as one token.")
        return lead, digit_tokens

    def _find_end_token(self, closing: str, declared: list[int]) -> int:
        """Take the token with which the template closes an answer, unless that is plain text."""
        tokenizer = self.tokenizer
        candidates = self._encode(closing)[:1] + self._encode(closing.strip())[:1]
        for token in candidates:
            is_marker = token in tokenizer.added_tokens_decoder and tokenizer.decode([token]).strip()
            if token in declared or is_marker:
                return token
        # Some generation configs name the start token as their stop.
        plausible = [token for token in declared if token != tokenizer.bos_token_id]
        if plausible and tokenizer.eos_token_id not in plausible:
            return plausible[0]
        return int(tokenizer.eos_token_id)

    def _find_silent_tokens(self) -> set[int]:
        """The special tokens and stops that are left out of a reply's text."""
        silent = set()
        for token, added in self.tokenizer.added_tokens_decoder.items():
            is_control = added.special or token in self.stops
            is_white_space = not added.content.strip()
            if is_control and not is_white_space and not _MARKUP.search(added.content):
                silent.add(token)
        return silent

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def _process(self, images: Sequence[Image.Image] | None, prompts: list[str]) -> Inputs:
        """Put rendered prompts through the processor. The result is padded on the left."""
        # Padded on the right, as a Q-Former needs, and then moved: BLIP's processors would leave a hole.
        options = {"padding": True, "padding_side": "right", "return_tensors": "pt"}
        start = self.processor.tokenizer.bos_token
        if start and prompts[0].startswith(start):  # The tokenizer must not add a second one.
            options["add_special_tokens"] = False
        images_by_prompt = [[image] for image in images] if images else None

        fix = "Check the entry's `template` and `processor`, and that no label or question holds an image placeholder."
        try:
            inputs = self.processor(images=images_by_prompt, text=prompts, **options)
        except ValueError as error:
            raise InputError(f"catalog.{self._record.name}: the processor refuses {prompts}: {error} {fix}") from None
        has_image = (inputs["input_ids"] == self.image_token).any(1)  # [batch]
        if images and not has_image.all():
            raise InputError(
                f"catalog.{self._record.name}: the prompt holds no image token, so the model would answer blind. {fix}"
            )
        inputs.pop("labels", None)
        return _right_align(dict(inputs), inputs["attention_mask"].bool())

    def _endings(self, first: Inputs, prompts: list[list[str]]) -> list[TokenRows] | None:
        """Each prompt's tokens after the part that an image's prompts share, if that part holds the image.

        `first` are the processed inputs of the first question, `prompts[0]`.
        """
        if any(name in first for name in _QUESTION_REACHES_IMAGE):
            return None
        endings: list[TokenRows] = [[] for _ in prompts]
        for image, processed in enumerate(first["input_ids"].tolist()):
            # The processor's tokenizer, since this runs in the background thread.
            encoded = [self.processor.tokenizer.encode(texts[image], add_special_tokens=False) for texts in prompts]
            n_shared = common_length([tokens[:-1] for tokens in encoded])
            first_ending = encoded[0][n_shared:]
            processor_changed_it = processed[-len(first_ending) :] != first_ending
            if processor_changed_it or self.image_token in first_ending:
                return None
            for rows, tokens in zip(endings, encoded, strict=True):
                rows.append(tokens[n_shared:])
        return endings


def no_system_prompt(model: str, reason: str) -> InputError:
    return InputError(
        f"catalog.{model} can't take a system prompt: {reason}. Under `asking`, move the text of `system` into "
        "`prompt`, or leave the model out of this study."
    )


def _system_turn(text: str, in_parts: bool) -> dict[str, Any]:
    return {"role": "system", "content": [{"type": "text", "text": text}] if in_parts else text}


def with_reply(inputs: Inputs, reply: list[int], image_token: int) -> Inputs:
    """The inputs of one prompt, continued by the tokens of some text."""
    added = {"input_ids": reply, "attention_mask": [1] * len(reply), "mm_token_type_ids": [0] * len(reply)}
    if "token_type_ids" in inputs:
        # Ones mark either the image, or what follows a prefix that holds the image.
        has_image = (inputs["input_ids"] == image_token).any()
        ones_follow_prefix = has_image and not inputs["token_type_ids"].any()
        reply_type = 1 if ones_follow_prefix else 0
        added["token_type_ids"] = [reply_type] * len(reply)

    continued = dict(inputs)
    for name, values in added.items():
        if name in inputs:
            continued[name] = torch.cat([inputs[name], inputs[name].new_tensor([values])], 1)
    return continued


def common_length(rows: TokenRows) -> int:
    """The number of tokens with which all rows start."""
    length = 0
    for column in zip(*rows, strict=False):
        if len(set(column)) > 1:
            break
        length += 1
    return length


def declared_stops(generation_config: Any) -> list[int]:
    """A generation config names one stop token, several or none."""
    stops = generation_config.eos_token_id
    return [stops] if isinstance(stops, int) else list(stops or [])


def _require_template(processor: Any, record: ModelRecord) -> None:
    """There must be a template, and it must use each of the entry's template options."""
    if record.feeding.template is None and not processor.chat_template:
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} has no chat template. Give the entry its prompt "
            'form, such as `template: "Question: {text} Answer: {answer}"`.'
        )
    for option in record.feeding.template_options:
        mentioned = re.search(rf"\b{re.escape(option)}\b", str(processor.chat_template))
        if record.feeding.template is not None or not mentioned:
            raise InputError(
                f"catalog.{record.name}.template_options.{option} has no effect: the chat template doesn't use it, "
                "or the entry's `template` replaces that. Check the spelling, or remove it."
            )


def _blank_image() -> Image.Image:
    return Image.new("RGB", (224, 224))


def _without_ending(inputs: Inputs, ending: TokenRows) -> Inputs:
    """Take each row's last tokens off inputs that are padded on the left."""
    mask = inputs["attention_mask"].bool()  # [batch, tokens]
    n_tokens = mask.shape[1]
    ending_starts = n_tokens - torch.tensor([len(tokens) for tokens in ending])  # [batch]
    before_ending = torch.arange(n_tokens) < ending_starts[:, None]
    return _right_align(inputs, mask & before_ending)


def _right_align(inputs: Inputs, keep: Tensor) -> Inputs:
    """Keep the tokens marked in `keep` [batch, tokens], with all padding in front of them."""
    longest = int(keep.sum(1).max())
    # A stable sort moves the kept tokens to the end, and leaves them in their order.
    order = keep.to(torch.int8).argsort(dim=1, stable=True)[:, -longest:]
    moved = {name: inputs[name].gather(1, order) for name in _PER_TOKEN if name in inputs}
    moved["attention_mask"] = keep.gather(1, order).long()
    return inputs | moved
