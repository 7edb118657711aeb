# What a profile can't say: that all GPU rules are alike, that a model needs several GPUs, and that a job is lost.

from countlens.study import cluster

given = workflow.resource_settings._parsed_overwrite_resources

for overrides in (given, workflow.resource_settings._parsed_overwrite_threads):
    for name in [name for analysis in outline.analyses for name in analysis.gpu_rules if "infer" in overrides]:
        overrides.setdefault(name, overrides["infer"])

for resources in {id(one): one for one in given.values()}.values():
    for name in resources.keys() & {"gpu", "gres"} if "device" not in resources else ():
        resources[name] = cluster.for_each_model(plan, resources[name].evaluate)

if plugin := sys.modules.get("snakemake_executor_plugin_slurm"):
    plugin.query_job_status = cluster.giving_up_on_preempted(plugin.query_job_status)
