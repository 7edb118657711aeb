"""Which repairs are trained, and where they are tested."""

from collections.abc import Iterator
from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.paths import answers_file, dataset_files
from countlens.analyses.repair.methods import HEAD_REPAIRS, MODEL_REPAIRS, REPAIRS
from countlens.analyses.repair.methods.method import ModelRepair, OwnResults
from countlens.analyses.repair.steps import GENERATION, OTHER_TASKS, READOUT, SIDE_EFFECT_ANSWERS, STEPS, TRAINED, heads
from countlens.analyses.repair.terms import NUMBERS, TERMS, TITLES, WORDS
from countlens.core.errors import InputError, require_known
from countlens.core.steps import StepMaker, first_that_applies
from countlens.datasets.roles import NOT_TESTS, SIDE_EFFECTS, TRAINING


def _all_steps() -> dict[str, StepMaker]:
    """Those that all repairs share, and each method's own. Where two have one pattern, the first that applies holds."""
    makers: dict[str, list[StepMaker]] = {}
    for own in [STEPS, *(method.module("plan").STEPS for method in MODEL_REPAIRS.values())]:
        for pattern, maker in own.items():
            makers.setdefault(pattern, []).append(maker)
    return {pattern: first_that_applies(rivals) for pattern, rivals in makers.items()}


class Repair(Analysis):
    name, target = "repair", "repair"
    tables = dict.fromkeys(["repair", "repair_by_count", "repair_by_label", "side_effects", "published_repair"], False)
    tables |= {"repair_summary": True, "learning_rates": True, "shared_photos": False}
    tables |= {name: False for method in MODEL_REPAIRS.values() for name in method.tables}
    sections: ClassVar = {
        "After which blocks can the objects be read?": ["counter_depth"],
        "Does the repair help, and at what cost?": ["repair", "repair_by_count", "side_effects"],
    }
    numbers, titles, words, terms = NUMBERS, TITLES, WORDS, TERMS
    steps: ClassVar = _all_steps()
    versions = (TRAINED, GENERATION)

    def inputs(self) -> dict[str, list[str]]:
        plan = self.plan
        white_boxes = list(filter(plan.is_white_box, plan.named))
        whole = [name for name in plan.datasets if not (plan.is_test_only(name) or plan.has_no_test(name))]
        sources = list(filter(plan.can_train_on, whole))
        trainable = [(model, train) for model in white_boxes for train in sources if plan.shows(model, train)]
        trained = sorted(pair for pair in trainable if heads(plan, *pair))
        tests = sorted(dataset for dataset in plan.datasets if dataset not in NOT_TESTS)
        if not tests or not (trained or plan.repaired):
            return {}
        own_results = self._own_results()
        compared = set()
        for name, repaired in plan.repaired.items():
            if own_results[repaired.method].other_tasks and plan.kind(name).writes:
                compared |= {name, repaired.base}
        bases = [repaired.base for repaired in plan.repaired.values()]
        readouts = []
        for model, train in trained:
            own_tests = [test for test in tests if plan.shows(model, test)]
            readouts += [READOUT.format(model=model, train=train, test=test) for test in own_tests]
        answers = []
        for model in dict.fromkeys([*white_boxes, *bases, *plan.repaired]):
            answers += [answers_file(model, test) for test in tests if plan.shows(model, test)]
        inputs = {
            "repairs": [repaired.weights for repaired in plan.repaired.values()],
            "other_tasks": [OTHER_TASKS.format(model=model) for model in sorted(compared)],
            "readouts": readouts,
            "answers": sorted(answers),
            "side_effects": [SIDE_EFFECT_ANSWERS.format(model=model, train=train) for model, train in trained],
            "heads": [head for model, train in trained for head in heads(plan, model, train)],
            "datasets": dataset_files([*plan.datasets, *self.datasets(), SIDE_EFFECTS]),
        }
        for own in own_results.values():
            inputs.update(own.inputs)
        return inputs

    def _own_results(self) -> dict[ModelRepair, OwnResults]:
        """Of each method that makes a model in this study."""
        methods = dict.fromkeys(repaired.method for repaired in self.plan.repaired.values())
        return {method: method.module("plan").own_results(self.plan) for method in methods}

    def datasets(self) -> list[str]:
        methods = {repaired.method for repaired in self.plan.repaired.values()}
        return sorted(one.train for one in methods if one.train in one.module("plan").training_sets(self.plan))

    def needs(self) -> dict[str, object]:
        plan = self.plan
        written = {name for own in self._own_results().values() for name in own.tables}
        own_tables = {name: name in written for method in MODEL_REPAIRS.values() for name in method.tables}
        as_in_paper = plan.has_scenes or "bpc" in plan.datasets
        return {
            "repair_summary": as_in_paper,
            "published_repair": as_in_paper,
            "learning_rates": HEAD_REPAIRS.keys() & plan.config.repair.methods,
            "shared_photos": any(map(plan.is_photos, plan.datasets)),
            **own_tables,
        }

    def figures(self) -> list[str]:
        own_figures = [name for own in self._own_results().values() for name in own.figures]
        return ["repair", "repair_by_count", "side_effects", *own_figures]

    def check(self) -> None:
        plan = self.plan
        require_known("repair.methods", plan.config.repair.methods, REPAIRS, "method")
        for method in MODEL_REPAIRS.values():
            method.module("plan").check(plan)
        for repaired in plan.repaired.values():
            if set(plan.datasets) <= set(NOT_TESTS):
                raise InputError(
                    f"repair.methods: nothing would test the {repaired.method.name}. Add `baseline` to `datasets`."
                )
        if TRAINING in plan.datasets:
            self._check_unseen_objects()

    def _check_unseen_objects(self) -> None:
        plan = self.plan
        trained_on = set(plan.scenes(TRAINING).objects)
        for name in [*plan.datasets, SIDE_EFFECTS]:
            if plan.is_photos(name) or name in NOT_TESTS:
                continue
            if shared := trained_on & set(plan.scenes(name).objects):
                raise InputError(
                    f"stimuli.training and stimuli.{name} both have the {min(shared)}, so the repair would be tested "
                    "on what it was trained on. Remove it from one of them."
                )

    def left_out(self) -> Iterator[tuple[str, str]]:
        if not self.plan.config.repair.methods:
            return
        for model in self.plan.models:
            kind = self.plan.kind(model)
            if not kind.white_box and model not in self.plan.repaired:
                yield model, "a dual encoder has no output head" if kind.matches else kind.limitation


ANALYSIS = Repair
