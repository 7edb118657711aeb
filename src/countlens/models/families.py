"""What holds for every checkpoint of a family, whether it lies on the hub or in a folder."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from countlens.core.files import read_json
from countlens.models.kinds import ModelKind
from countlens.models.specs import ModelSource

_EXPORT_TAG = re.compile(rb"^tags:.*\bcountlens\b", re.MULTILINE)
_TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "processor_config.json")
_PIXEL_LIMITS = {"min_pixels": "shortest_edge", "max_pixels": "longest_edge"}  # With their other names, under `size`


@dataclass(frozen=True)
class Feeding:
    """How images and questions are put to a local model, beyond what its checkpoint says."""

    processor: dict[str, Any] = field(default_factory=dict)
    template: str | None = None
    template_options: dict[str, Any] = field(default_factory=dict)


_WHOLE_IMAGE = Feeding({"do_image_splitting": False})
_QWEN_2_5 = Feeding({"max_pixels": 1806336})
_QWEN_3 = Feeding({"max_pixels": 2359296})
_QWEN_3_5 = Feeding({"max_pixels": 2359296}, template_options={"enable_thinking": False})

FAMILY_FEEDING = {
    "idefics3": _WHOLE_IMAGE,
    "smolvlm": _WHOLE_IMAGE,
    "internvl": Feeding({"crop_to_patches": True}),
    "qwen2_vl": Feeding({"min_pixels": 78400, "max_pixels": 1806336}),
    "qwen2_5_vl": _QWEN_2_5,
    "llava_onevision1_5": _QWEN_2_5,
    "qwen3_vl": _QWEN_3,
    "qwen3_vl_moe": _QWEN_3,
    "qwen3_5": _QWEN_3_5,
    "qwen3_5_moe": _QWEN_3_5,
    "paligemma": Feeding(template="<image> answer en {text}"),
    "blip-2": Feeding(template="Question: {text} Answer: {answer}\n"),
    "instructblip": Feeding(template="{text} {answer}"),
}
"""By `model_type` in a checkpoint's config.json. A test keeps it equal to the entries of config/catalog.yaml."""

PINNED_CODE = {"allenai/Molmo-7B-D-0924": "cab33fb7f1a40091911f81165f8481920621948f"}
"""The commit that is fetched of each checkpoint whose own code the catalog trusts, unless its entry has a `revision`.

A `revision` in the catalog would be part of the model's key, and so redo the studies that have fetched another commit.
"""

# A sliding window, recurrent layers, or a prompt that attends both ways. It matches model types and hub ids.
_REREADS_PROMPT = re.compile(r"gemma-?3|qwen3[._]5|paligemma", re.IGNORECASE)

_PICTURE_CODES = "it turns an image into discrete codes, and has no encoder blocks over patches"
_NO_PATCH_GRID = {
    "chameleon": _PICTURE_CODES,
    "emu3": _PICTURE_CODES,
    "fuyu": "it has no vision encoder",
    "mllama": "its encoder reads all tiles of an image together",
    "siglip2": "its encoder (NaFlex) has no fixed grid of patches",
}


def model_type(folder: Path) -> str:
    """The name of a checkpoint's family. Empty if its files don't say."""
    try:
        return str(read_json(folder / "config.json").get("model_type", ""))
    except (ValueError, TypeError, OSError):  # Loading explains what is wrong with the file.
        return ""


def rereads_prompt(checkpoint: str) -> bool:
    """Whether any patch makes the decoder run over the whole prompt again. Before a download, only the name tells."""
    return bool(_REREADS_PROMPT.search(model_type(Path(checkpoint).expanduser()) or checkpoint))


def why_no_patch_grid(checkpoint: str, kind: ModelKind) -> str | None:
    """Why a model's vision patches can't be read as a grid, as a clause to follow "because".

    None if nothing speaks against it. Before a download only the kind tells, and loading has the last word.
    """
    if not kind.has_states:
        return kind.limitation
    return _NO_PATCH_GRID.get(model_type(Path(checkpoint).expanduser()))


def family_feeding(source: ModelSource, folder: Path, base_folder: Path, files: Path) -> Feeding | None:
    """The options that a checkpoint gets from its family, where its entry is silent on them.

    `base_folder` is `folder` itself, unless that holds only an adapter. `files` is the folder of its processor.
    """
    family = FAMILY_FEEDING.get(model_type(base_folder))
    if family is None or not source.model_kind.white_box:
        return None
    chat_template = _chat_template_files(files)

    template = None
    if "template" not in source.model_fields_set and "{%" not in chat_template:
        template = family.template
    template_options = {}
    for name, value in family.template_options.items():
        if name not in source.template_options and name in chat_template and source.template is None:
            template_options[name] = value
    # An export's processor was saved with the options that it was measured under.
    processor = {} if _is_export(folder) else _processor_options(family, source, files)

    feeding = Feeding(processor, template, template_options)
    return None if feeding == Feeding() else feeding


def processor_folder(folder: Path, base_folder: Path, inherited: Path | None = None) -> Path:
    """A checkpoint without a processor of its own takes its base's. `inherited` is that of its entry's `base`."""
    if inherited:
        return folder if has_whole_processor(folder) else inherited
    return folder if any(folder.glob("*processor_config.json")) else base_folder


def has_whole_processor(folder: Path) -> bool:
    """A trainer saves what it was given, which may be the tokenizer alone, or the image processor alone."""
    return any(folder.glob("*processor_config.json")) and (folder / "tokenizer_config.json").is_file()


def saved_processor_options(folder: Path) -> dict[str, Any]:
    """The options that the image processor has in a checkpoint's own files."""
    try:
        nested = read_json(folder / "processor_config.json").get("image_processor")
        saved = dict(nested or read_json(folder / "preprocessor_config.json"))
    except (ValueError, TypeError):  # Loading explains what is wrong with the file.
        return {}
    size = saved.get("size")
    for name, other_name in _PIXEL_LIMITS.items():
        if saved.get(name) is None and isinstance(size, dict):
            saved[name] = size.get(other_name)
    return saved


def _processor_options(family: Feeding, source: ModelSource, folder: Path) -> dict[str, Any]:
    """A cap on pixels never raises a checkpoint's own, which a fine-tuned model may have been trained under."""
    options = {name: value for name, value in family.processor.items() if name not in source.processor}
    own_cap = source.processor.get("max_pixels") or saved_processor_options(folder).get("max_pixels")
    has_lower_cap = isinstance(own_cap, int) and own_cap < family.processor.get("max_pixels", 0)
    if has_lower_cap or "size" in source.processor:
        return {name: value for name, value in options.items() if name not in _PIXEL_LIMITS}
    return options


def _chat_template_files(folder: Path) -> str:
    """The text of all files in which a processor's chat template can lie."""
    files = [folder / name for name in _TEMPLATE_FILES]
    return "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in files if file.is_file())


def _is_export(folder: Path) -> bool:
    card = folder / "README.md"
    return card.is_file() and bool(_EXPORT_TAG.search(card.read_bytes()))
