"""The backend for transformers models that answer in text.

The model's own `generate` reads each prompt as far as the image, so every family's way of placing image
tokens is honoured. What follows is plain text, and goes through the bare decoder with the prompt's cache.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from countlens.core.errors import InputError
from countlens.models.local.anatomy import Anatomy, masked_sum
from countlens.models.local.prompting import Inputs, Prompter, Prompts, TokenRows, common_length, declared_stops
from countlens.models.local.runtime import Runtime
from countlens.models.protocols import Generation, Head, Usage
from countlens.models.record import ModelRecord

_EXTRA_DIGITS = 6
_HEAD_TOLERANCE = 0.02  # As a share of the largest logit


@dataclass(frozen=True)
class Context:
    """A batch of prompts that the model has read.

    `pooled` has states [layers + 1, batch, width] under their stored names. `H_mean` and `H_last` are the mean and the
    last of all tokens, and `V_mean` and `V_last` those of the image's. `Enc` [1, batch, width] is the mean of the
    image's tokens as they enter the decoder.
    """

    cache: Any
    mask: Tensor  # [batch, tokens], False for padding
    position: Tensor | None  # [..., batch, 1], of the last token; some families have several axes
    state: Tensor  # [batch, width], the last token's, after the final norm
    pooled: dict[str, Tensor] = field(default_factory=dict)


class _Extension(NamedTuple):
    """What comes of appending tokens to a context."""

    context: Context
    states: Tensor  # [batch, new tokens, width], after the final norm
    sums: Tensor | None  # [layers + 1, batch, selections, width]


class WhiteBox:
    """A model that answers, scores continuations, shows its states and can be changed."""

    def __init__(self, record: ModelRecord, runtime: Runtime, random_encoder: bool = False) -> None:
        # Jobs in Molmo's environment import this class too, and their transformers is too old for these modules.
        from countlens.models.local import cpu, pretrained

        self.record = record
        self.runtime = runtime
        self.model = pretrained.load_generative(record, runtime)
        self.anatomy = Anatomy.of(self.model, record.name)
        processor = pretrained.load_processor(record)
        stops = declared_stops(self.model.generation_config)
        self.prompter = Prompter(processor, record, self.anatomy.image_token, stops)
        self.prompter.can_share = pretrained.has_plain_cache(self.model)
        self.head: nn.Linear = self.model.get_output_embeddings()
        if not isinstance(self.head, nn.Linear):
            raise InputError(
                f"catalog.{record.name}: its adapter changes the output head, which countlens must see whole. "
                "Merge it into its base with PEFT's merge_and_unload(), and name the merged model."
            )
        if random_encoder:
            pretrained.randomise(self.anatomy.vision)

        self._tuning = cpu.Tuning(self.anatomy.vision, [self.anatomy.decoder], runtime)
        self._pad_token: int = self.prompter.tokenizer.pad_token_id
        self._head_checked = False
        pretrained.make_greedy(self.model, self._pad_token, self.prompter.stops)

    @contextmanager
    def plain(self) -> Iterator[nn.Module]:
        """Yield the library's own module, with the CPU tuning switched off."""
        with self._tuning.off():
            yield self.model

    def prepare(self, images: Sequence[Image.Image], questions: Sequence[Sequence[str]], system: str = "") -> Prompts:
        """Build the prompts. `questions[q][i]` is question q about image i."""
        return self.prompter.prepare(images, questions, system)

    def prepare_text(self, texts: Sequence[str]) -> Prompts:
        """Build prompts without an image, as one question."""
        return self.prompter.prepare_text(texts)

    @torch.inference_mode()
    def read(self, prompts: Prompts, pool: int = 0, groups: Sequence[int] = ()) -> Iterator[Context]:
        """Yield a context for each question, with the images encoded once. The first `pool` have pooled states.

        `groups` cuts the questions into runs of so many. A run may come as one context, with the rows of its
        first question, then those of its second, and so on.
        """
        if prompts.endings is None:
            with self.anatomy.vision_memo() as rewind:
                for index, inputs in enumerate(prompts.inputs):
                    rewind()
                    yield _with_mean(self._prefill(inputs, pool=index < pool))
            return

        shared = self._prefill(prompts.inputs[0], pool=pool > 0)
        remaining = iter(prompts.endings)
        for index, size in enumerate(groups or [1] * len(prompts.endings)):
            if size > 1:
                yield self._read_together(shared, list(islice(remaining, size)))
            else:
                yield self._read_ending(shared, next(remaining), pool=index < pool)

    def logits(self, states: Tensor, head: Head | None = None) -> Tensor:
        """Turn final states [..., width] into float32 logits, with the model's own head unless another is given."""
        head = head or self.head
        logits = head(states.to(self.runtime.dtype)).float()
        cap = self.anatomy.softcap
        return logits if cap is None else cap * torch.tanh(logits / cap)

    @torch.inference_mode()
    def generate(self, context: Context, max_new_tokens: int, head: Head | None = None) -> Generation:
        """Decode greedily, with the model's own head unless another is given.

        A row whose last token is a digit goes on past the limit: "12" cut short would read as 1.
        """
        prompt_lengths = context.mask.sum(1).tolist()
        context = _fork(context)
        running = torch.ones_like(context.mask[:, :1], dtype=torch.bool)  # [batch, 1]
        stops = torch.tensor(self.prompter.stops, device=running.device)
        digits = torch.tensor(self.prompter.digit_tokens, device=running.device)
        tokens, in_reply, states = [], [], []
        while True:
            token = self.logits(context.state, head).argmax(-1, keepdim=True).to(running.device)  # [batch, 1]
            tokens.append(token)
            in_reply.append(running)
            states.append(context.state[:, None])

            running = running & ~torch.isin(token, stops)
            if len(tokens) >= max_new_tokens:
                running = running & torch.isin(token, digits)
            if len(tokens) == max_new_tokens + _EXTRA_DIGITS or not running.any():
                break
            context = self._extend(context, token, torch.ones_like(running)).context
        steps = torch.cat(in_reply, 1).cpu()  # [batch, steps]
        generation = self._generation(torch.cat(tokens, 1).cpu(), steps, torch.cat(states, 1).cpu())
        return generation._replace(usage=list(map(Usage, prompt_lengths, steps.sum(1).tolist())))

    @torch.inference_mode()
    def follow(self, context: Context, replies: TokenRows, pool_at: int | None = None) -> tuple[Tensor, Tensor | None]:
        """Feed each row its reply, whatever the model would have said.

        Returns the states [batch, 1 + tokens, width] before each token and after the last, and all layers'
        outputs [layers + 1, batch, width] at token `pool_at`.
        """
        tokens, valid = self._padded(replies, "right")
        selections = None
        if pool_at is not None:
            at_token = torch.arange(valid.shape[1], device=valid.device) == pool_at
            selections = at_token.expand_as(valid)[:, None]  # [batch, 1, tokens]
        extension = self._extend(_fork(context), tokens, valid, selections)
        states = torch.cat([context.state[:, None], extension.states], 1)
        by_layer = None if extension.sums is None else extension.sums[:, :, 0]
        return states, by_layer

    def log_probs(self, context: Context, replies: Sequence[str]) -> list[tuple[float, int]]:
        """For each row, the log-probability of its reply and the reply's length in tokens."""
        token_rows = [self.prompter.reply_tokens(reply) for reply in replies]
        states, _ = self.follow(context, token_rows)
        scores = []
        for row_states, tokens in zip(states, token_rows, strict=True):
            log_probs = self.logits(row_states[: len(tokens)]).log_softmax(-1)  # [tokens, vocabulary]
            total = log_probs[range(len(tokens)), tokens].sum()
            scores.append((float(total), len(tokens)))
        return scores

    def _generation(self, tokens: Tensor, in_reply: Tensor, states: Tensor) -> Generation:
        """Cut each row's reply out of the tokens [batch, steps] and the states [batch, steps, width]."""
        texts, cut_off, reply_states = [], [], []
        for row, steps in enumerate(in_reply):
            reply_states.append(states[row, steps])
            # NaN logits have an argmax too, and would pass as an answer.
            if not reply_states[-1].isfinite().all():
                raise FloatingPointError(row)
            reply = tokens[row, steps].tolist()
            texts.append(self.prompter.decode(reply))
            cut_off.append(reply[-1] not in self.prompter.stops)
        return Generation(texts, cut_off, reply_states)

    def _prefill(self, inputs: Inputs, pool: bool) -> Context:
        """Read prompts with the model's own code. The pooled states have `H_sum` in place of `H_mean`."""
        inputs = self.runtime.place_all(inputs)
        if "pixel_values" not in inputs:  # Otherwise the vision encoder's call does this.
            self._tuning.refresh()
        mask = inputs["attention_mask"].bool()
        visual = mask & (inputs["input_ids"] == self.anatomy.image_token)
        selections = torch.stack([mask, _last(mask), visual, _last(visual)], 1) if pool else None
        with self.anatomy.decoder_calls() as calls, self.anatomy.pooling(selections) as sums:
            output = self.model.generate(**inputs, max_new_tokens=1, return_dict_in_generate=True, output_logits=True)
        call = calls[-1]
        state = call.states[:, -1].clone()
        self._check_head(state, output.logits[0])

        pooled = {}
        if pool:
            assert call.embeddings is not None
            h_sum, h_last, v_sum, v_last = torch.stack(sums).unbind(2)  # Each [layers + 1, batch, width]
            n_visual = visual.sum(1, keepdim=True)
            encoded_sum = masked_sum(call.embeddings, visual[:, None])[:, 0].to(mask.device)  # [batch, width]
            pooled = {
                "H_sum": h_sum,
                "H_last": h_last,
                "V_mean": v_sum / n_visual,
                "V_last": v_last,
                "Enc": (encoded_sum / n_visual)[None],
            }
        return Context(call.cache, mask, _last_position(call.positions), state, pooled)

    def _read_ending(self, shared: Context, ending: TokenRows, pool: bool) -> Context:
        """Read the rest of one question, after the part that all questions share."""
        tokens, valid = self._padded(ending, "left")
        selections = torch.stack([valid, _last(valid)], 1) if pool else None
        context, _, sums = self._extend(_fork(shared), tokens, valid, selections)
        if sums is None:
            return context
        ending_sum, last = sums.unbind(2)
        pooled = shared.pooled | {"H_sum": shared.pooled["H_sum"] + ending_sum, "H_last": last}
        return _with_mean(replace(context, pooled=pooled))

    def _read_together(self, shared: Context, endings: list[TokenRows]) -> Context:
        """Read once what the questions begin with, and the rest side by side: a step of decoding then serves all."""
        context = _fork(shared)
        starts, rests = _split_common_starts(endings)
        if all(starts):
            context = self._extend(context, *self._padded(starts, "left")).context
            endings = rests
        context = _repeat_rows(context, len(endings))
        all_rows = list(chain.from_iterable(endings))
        return self._extend(context, *self._padded(all_rows, "left")).context

    def _extend(self, context: Context, tokens: Tensor, valid: Tensor, selections: Tensor | None = None) -> _Extension:
        """Append tokens [batch, tokens] to the context's cache, in place."""
        mask = torch.cat([context.mask, valid], 1)
        positions = None
        if context.position is not None:  # They must be explicit, since padding takes up none.
            positions = context.position + valid.cumsum(1).to(context.position)
        with self.anatomy.pooling(selections) as sums:
            output = self.anatomy.decoder(
                input_ids=tokens,
                attention_mask=mask.long(),
                position_ids=positions,
                cache=context.cache,
                use_cache=True,
            )
        states = output.last_hidden_state
        extended = Context(context.cache, mask, _last_position(positions), states[:, -1])
        return _Extension(extended, states, torch.stack(sums) if sums else None)

    def _check_head(self, state: Tensor, expected: Tensor) -> None:
        """Make sure, once, that `logits` gives what the model's own code gives."""
        if self._head_checked or not expected.isfinite().all():
            return
        gap = (self.logits(state).to(expected.device) - expected).abs().max()
        if gap > _HEAD_TOLERANCE * expected.abs().max():
            raise InputError(
                f"catalog.{self.record.name}: {type(self.model).__name__} changes its logits after the output "
                "head in a way that countlens doesn't know, so its probabilities would be wrong."
            )
        self._head_checked = True

    def _padded(self, rows: TokenRows, side: Literal["left", "right"]) -> tuple[Tensor, Tensor]:
        """The rows as tokens [batch, tokens], and a mask that is False for the padding."""
        tensors = [torch.tensor(row) for row in rows]
        tokens = pad_sequence(tensors, batch_first=True, padding_value=-1, padding_side=side).to(self.runtime.device)
        valid = tokens >= 0
        return tokens.masked_fill(~valid, self._pad_token), valid


def _fork(context: Context) -> Context:
    """A copy that can be extended while the original stays as it is."""
    return replace(context, cache=copy.deepcopy(context.cache))


def _repeat_rows(context: Context, times: int) -> Context:
    """The whole batch so many times over. The context's cache changes in place."""
    rows = torch.arange(len(context.mask), device=context.mask.device).repeat(times)
    context.cache.reorder_cache(rows)
    position = context.position
    if position is not None:
        position = position[..., rows.to(position.device), :]
    state = context.state[rows.to(context.state.device)]
    return Context(context.cache, context.mask[rows], position, state)


def _split_common_starts(endings: list[TokenRows]) -> tuple[TokenRows, list[TokenRows]]:
    """For each image, the tokens that all of its questions start with; and for each question, the tokens left.

    Every question keeps at least its last token.
    """
    starts = []
    for questions in zip(*endings, strict=True):
        length = common_length([tokens[:-1] for tokens in questions])
        starts.append(questions[0][:length])
    rests = []
    for ending in endings:
        rests.append([tokens[len(start) :] for tokens, start in zip(ending, starts, strict=True)])
    return starts, rests


def _last(selected: Tensor) -> Tensor:
    """Keep only the last True of each row."""
    return selected & (selected.cumsum(1) == selected.sum(1, keepdim=True))


def _last_position(positions: Tensor | None) -> Tensor | None:
    return None if positions is None else positions[..., -1:]


def _with_mean(context: Context) -> Context:
    """Replace `H_sum` by `H_mean`, now that the whole prompt has been read."""
    if not context.pooled:
        return context
    pooled = dict(context.pooled)
    n_tokens = context.mask.sum(1, keepdim=True)
    pooled["H_mean"] = pooled.pop("H_sum") / n_tokens
    return replace(context, pooled=pooled)
