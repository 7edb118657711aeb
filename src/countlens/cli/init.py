"""`countlens init`: a config for a study of one model, and what that study will cost here."""

import json
from argparse import ArgumentParser
from pathlib import Path

import yaml

from countlens.analyses.plan import Plan
from countlens.cli.naming import LOCAL_TOKENS, NamedModel, name_model
from countlens.core.errors import InputError
from countlens.core.files import write_text
from countlens.study.loading import load_config

_CONFIG = """\
# {how_to_run}
# What is left out here is as in countlens's config/config.yaml.
study: {quoted}
models: [{quoted}]
{catalog}
# The counting paper's 5 tokens would cut off "In the image, there are 3", which then counts as wrong.
inference: {{max_new_tokens: {max_new_tokens}, long_served_answers: true}}

# Intervals rest on the number of chains: layouts that grow by one object at a time.
stimuli:
  baseline: {{chains: 24}}
  training: {{objects: [white circle, white square, white star, blue plus], chains: 16}}
  distractors: {{counts: [3, 5, 7], chains: 16}}
  clustered: {{chains: 24}}
  scattered: {{chains: 24}}
  recognition: {{chains: 12}}
  side-effects: {{chains: 8}}
  quantifier-scenes: {{chains: 8}}

# photos: {{mine: {{path: /path/to/labelled/photos}}}}

probes: {{datasets: [baseline, varied-size]}}

# Patching shows which layers the answer depends on.
causal: {{models: [{generative}]}}

# `rows` retrains the digits' rows of the output head. Add `adapter` for a repair of the whole model.
repair: {{methods: [rows], seeds: [0], anchor_images: 24, anchor_texts: 780}}

# Whether it says "few" and "many" as the count would suggest.
quantifiers: {{models: [{generative}]}}
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a hub id, a name in the catalog, or a folder")
    parser.add_argument("-o", "--output", type=Path, help="the new config (default: NAME.yaml)")


def run(model: str, output: Path | None) -> int:
    named = name_model(model, load_config({}).catalog)
    output = output or Path(f"{named.name}.yaml")
    if output.exists():
        raise InputError(f"{output} already exists. Name a new file with --output.")

    from countlens.cli.cost import measure

    quick_study = Plan(load_config(named.as_keys() | {"inference": {"max_new_tokens": LOCAL_TOKENS}}))
    cost = measure(quick_study, named.name)
    if named.entry:
        named = NamedModel(named.name, named.entry | {"billions": cost.billions})

    quoted = json.dumps(named.name)
    how_to_run = f"Run it with: countlens study {json.dumps(str(output))} -d runs/{named.name}"
    text = _CONFIG.format(
        how_to_run=how_to_run,
        quoted=quoted,
        max_new_tokens=LOCAL_TOKENS,
        catalog=yaml.safe_dump(named.as_keys(), allow_unicode=True) if named.entry else "",
        generative=quoted if quick_study.is_white_box(named.name) else "",
    )
    plan = Plan(load_config(yaml.safe_load(text), str(output)))
    write_text(output, text)
    print(f"Wrote {output}. {cost.describe(plan, named.name)}\n{how_to_run}")
    return 0
