"""Whether the first release's faults of loading and stopping touch a checkpoint. Reads no weights."""

import json
from pathlib import Path

from transformers import AutoConfig, GenerationConfig

from countlens.models.local.pretrained import load_processor
from countlens.models.local.prompting import Prompter, declared_stops
from countlens.models.record import ADAPTER, ModelRecord


def audit(path: str) -> str:
    record = ModelRecord.read(Path(path))
    folder, found = record.folder(), {}
    if (record.kind, record.library) == ("generative", "transformers"):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=record.trust_remote_code)
        own = (folder / "generation_config.json").is_file()
        declared = declared_stops(
            GenerationConfig.from_pretrained(folder) if own else GenerationConfig.from_model_config(config)
        )
        prompter = Prompter(load_processor(record), record, config.image_token_id, declared)
        missed = prompter.end_token not in (declared or [prompter.tokenizer.eos_token_id])
        found = {"missed_stop": missed, "end_token": prompter.end_token}
    return json.dumps(found | {"adapter": (folder / ADAPTER).is_file()})
