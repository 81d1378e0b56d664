"""The work of `eval`: from files to recipes, a plan, trials and what is shown."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from streamnb.cli.arguments import parse_share
from streamnb.cli.evaluate_request import Request
from streamnb.cli.evaluate_view import print_findings, print_ranking
from streamnb.cli.inputs import Refusals
from streamnb.cli.output import note
from streamnb.cli.progress import reporting
from streamnb.config import PRESETS, Recipe, recipe_for
from streamnb.errors import ConfigError, UnreadableFileError
from streamnb.evaluation.examples import Example
from streamnb.evaluation.figures import Findings, find, ranked
from streamnb.evaluation.plans import Data, Plan
from streamnb.evaluation.presets import objection
from streamnb.evaluation.trial import Trial
from streamnb.fields import parse_values
from streamnb.files import Kind, Layout, Row, open_rows
from streamnb.files.examples import read_examples

_ROWS_TO_FIND_TEXT = 200


def evaluate(request: Request, as_json: bool) -> None:
    recipes, refusals = _recipes(request), Refusals()
    # Beside a text, a spare column is often a row number, which gives away the labels of a sorted file.
    finds_values = _lacks_text(request) if request.compare else _read_numbers(recipes)
    parts = [
        _read(path, replace(request.layout, finds_values=finds_values), refusals) for path in request.paths
    ]
    examples = [example for part in parts for example in part]
    if request.compare:
        recipes = _those_that_apply(recipes, parts[0])
    data = Data(examples, request.seed, _read_numbers(recipes))
    plan = _plan(request, data, len(parts[0]) if len(parts) > 1 else 0)

    ranking: list[Findings] = []
    best = None
    for name, recipe in recipes.items():
        trial = Trial(name, recipe, data, plan)
        if not request.compare:
            _check_lessons(trial)
        with reporting(f"Testing {name}") as report:
            trial.run(report)
        ranking = ranked([*ranking, find(trial, request.beta, request.mistakes, refusals.count)])
        if ranking[0].preset == name:
            best = trial

    if as_json:
        print(*(json.dumps(asdict(found)) for found in ranking), sep="\n", flush=True)
    elif request.compare:
        print_ranking(ranking)
    else:
        print_findings(ranking[0])
    if request.report and best:
        from streamnb.evaluation.report import render

        with reporting("Drawing the report"):
            Path(request.report).write_text(render(best, ranking), "utf-8", "backslashreplace")
        note(f"Wrote {request.report}.")


def _recipes(request: Request) -> dict[str, Recipe]:
    presets = list(PRESETS) if request.compare else [] if request.model else [request.preset or "default"]
    recipes = {preset: recipe_for("eval", preset) for preset in presets}
    if request.model:
        from streamnb.cli.target import open_model
        from streamnb.store.snapshot import read_snapshot

        with open_model(request.redis_url, request.model) as (client, connection):
            recipes[f"model {client.model}"] = connection.perform(read_snapshot(client.model)).recipe
    changed, errors = {}, {}
    for name, recipe in recipes.items():
        try:
            changed[name] = recipe.changed(request.changes)
        except ConfigError as error:
            errors[name] = error
    for name, problem in errors.items():
        if not changed:
            raise problem
        note(f"Left out `{name}`: {problem}")
    return changed


def _those_that_apply(recipes: dict[str, Recipe], examples: list[Example]) -> dict[str, Recipe]:
    objections = {name: why for name, recipe in recipes.items() if (why := objection(recipe, examples))}
    for name, why in objections.items():
        note(f"Left out `{name}`: {why}.")
    if len(objections) == len(recipes):
        raise ConfigError("No preset applies to this file. Check --set and the columns.")
    return {name: recipe for name, recipe in recipes.items() if name not in objections}


def _read_numbers(recipes: dict[str, Recipe]) -> bool:
    return all(recipe.gaussian for recipe in recipes.values())


def _lacks_text(request: Request) -> bool:
    path = request.paths[0]
    if path == "-" or not Path(path).is_file():
        return False  # A pipe can be read only once.
    with suppress(UnreadableFileError), open_rows(path, Kind.EXAMPLES, request.layout) as rows:
        return not any(
            isinstance(row, Row) and "text" in row.fields for row in islice(rows, _ROWS_TO_FIND_TEXT)
        )
    return True


def _read(path: str, layout: Layout, refusals: Refusals) -> list[Example]:
    with open_rows(path, Kind.EXAMPLES, layout) as rows, reporting("Reading"):
        examples = [
            Example(text or "", label, weight, _sorted(values), rows.name, line)
            for batch in read_examples(rows, refusals.of(rows.name))
            for line, text, label, weight, values in batch.rows()
        ]
    if not examples:
        raise UnreadableFileError(f"No row of {rows.name} can be used. Correct what is reported above.")
    return examples


def _sorted(values: str | None) -> str | None:
    numbers = values and parse_values(values)
    return json.dumps(numbers, sort_keys=True, ensure_ascii=False) if numbers else None


def _plan(request: Request, data: Data, first_test_row: int) -> Plan:
    if request.online:
        plan = data.online_from(first_test_row, request.shuffle)
        if not request.shuffle and data.is_sorted(plan.rounds[0].test):
            note("The rows are sorted by label, which distorts --online. Add --shuffle.")
        return plan
    if first_test_row:
        return data.test_from(first_test_row)
    return data.folds(request.folds) if request.split is None else data.split(_test_share(request.split))


def _check_lessons(trial: Trial) -> None:
    pupil, unlearned = trial.pupil, Refusals()
    for row in sorted(trial.offered & pupil.unlearnable.keys()):
        unlearned.add(f"{trial.data.examples[row].place}: Not learned", pupil.unlearnable[row])
    labels = {pupil.truths[row] for row in trial.offered & pupil.lessons.keys()}
    if not labels:
        raise UnreadableFileError("No row could be learned. Correct what is reported above.")
    if len(labels) < 2 and not pupil.recipe.lexicon:
        raise UnreadableFileError(
            "The training rows have only one label. Add rows with another, or check --label-column."
        )


def _test_share(split: str) -> float:
    try:
        return parse_share(split)
    except ConfigError:
        raise ConfigError(f"--split {split} is not between 0 and 100%. Write it like 20% or 0.2.") from None
