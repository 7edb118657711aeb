# countlens: how well a vision-language model counts, where the count gets lost, and how to repair it.

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/captions.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/inference.smk"
include: "workflow/rules/probing.smk"
include: "workflow/rules/repair.smk"
include: "workflow/rules/quantifiers.smk"
include: "workflow/rules/scoring.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        "results/report.html",


rule fetch:
    input:
        TARGETS["fetch"],


rule datasets:
    input:
        TARGETS["datasets"],


rule evaluate:
    input:
        TARGETS["evaluate"],


rule probe:
    input:
        TARGETS["probe"],


rule repair:
    input:
        TARGETS["repair"],


rule quantifiers:
    input:
        TARGETS["quantifiers"],


rule report:
    input:
        "results/report.html",
