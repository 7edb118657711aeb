# countlens: how well a vision-language model counts, where the count gets lost, and how to repair it.

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/cluster.smk"
include: "workflow/rules/freshness.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/inference.smk"


# An analysis that needs only the answers has no rules of its own.
for rule_file in filter(Path.is_file, (ROOT / f"workflow/rules/{one.name}.smk" for one in outline.analyses)):

    include: rule_file


include: "workflow/rules/served.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        "results/report.html",


# fetch, datasets, a target for each analysis (evaluate, probe, causal, repair, quantifiers), and report.
for target, files in (outline.targets() | {"report": rules.all.input}).items():

    rule:
        name:
            target
        input:
            files,
