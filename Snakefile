# countlens: how well a vision-language model counts, where the count gets lost, and how to repair it.
# docs/architecture.md explains the rules, and how to add one of your own.

import copy
from pathlib import Path

from snakemake.utils import min_version, update_config

min_version("9.27")

ROOT = Path(str(workflow.current_basedir))

# A user's keys come before the defaults, also where another Snakefile has read them and then includes this one.
user_config = copy.deepcopy(config)


configfile: ROOT / "config/config.yaml"


update_config(config, user_config)


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/cluster.smk"
include: "workflow/rules/views.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/inference.smk"
include: "workflow/rules/logged.smk"
include: "workflow/rules/counting.smk"
include: "workflow/rules/ways.smk"
include: "workflow/rules/contrasts.smk"
include: "workflow/rules/checkpoints.smk"
include: "workflow/rules/probing.smk"
include: "workflow/rules/causal.smk"
include: "workflow/rules/repair.smk"
include: "workflow/rules/adapter.smk"
include: "workflow/rules/counter.smk"
include: "workflow/rules/quantifiers.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        paths.REPORT,


rule fetch:
    """Everything that needs the network."""
    input:
        outline.downloads(),


rule datasets:
    """The datasets that need no download, with their contact sheets."""
    input:
        outline.dataset_figures(),


rule evaluate:
    """How well the models count."""
    input:
        outline.analysis("counting").results(),
        outline.analysis("ways").results(),
        outline.analysis("contrasts").results(),
        outline.analysis("checkpoints").results(),


rule probe:
    """In which layers the count can be decoded."""
    input:
        outline.analysis("probing").results(),


rule causal:
    """Which layers the answer depends on."""
    input:
        outline.analysis("causal").results(),


rule repair:
    """What the repairs gain and cost."""
    input:
        outline.analysis("repair").results(),


rule quantifiers:
    """How the models use "few" and "many"."""
    input:
        outline.analysis("quantifiers").results(),


rule report:
    """The whole study on one page."""
    input:
        paths.REPORT,
