# A served model's jobs need the network and no GPU, so they run where the driver does. One runs at a time, which
# keeps a server's requests within its `concurrency`.

SERVED = "|".join(re.escape(model) for model in outline.models if plan.connection(model)) or "(?!)"
SERVED_RESOURCES = {"servers": 1, "batch_size": lambda w: 4 * plan.connection(w.model)["concurrency"]}
SERVED_RESOURCES["images"] = lambda w: round(plan.shard_images(w.dataset.removesuffix(quantifying.SAMPLE)))

workflow.register_resource("servers", 1)


use rule infer as infer_served with:
    wildcard_constraints:
        model=SERVED,
    localrule: True
    threads: 1
    resources:
        **SERVED_RESOURCES,


use rule ask_quantifiers as ask_quantifiers_served with:
    wildcard_constraints:
        model=SERVED,
    localrule: True
    threads: 1
    resources:
        **SERVED_RESOURCES,


ruleorder: infer_served > infer
ruleorder: ask_quantifiers_served > ask_quantifiers
