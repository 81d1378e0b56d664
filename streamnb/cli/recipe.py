"""Commands on a model's recipe: `init`, `recipe`, `threshold`, `tune` and `retrain`."""

import json
from typing import Annotated

from typer import Argument, Option

from streamnb.cli.arguments import parse_changes, parse_share
from streamnb.cli.options import Changes, DryRun, Json, Model, RedisUrl
from streamnb.cli.output import counted, emit, note, say
from streamnb.errors import ConfigError

_MOST_SHOWN = 10


def init(
    preset: Annotated[
        str | None,
        Option(help="default, sentiment, plain, complement, bernoulli, textbook, keywords or gaussian."),
    ] = None,
    labels: Annotated[str | None, Option(metavar="A,B", help="Allow only these labels.")] = None,
    changes: Changes = None,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Make a model.

    A model that has no examples yet takes the changes. For one that has, see `recipe`.

    \b
    Examples:
      streamnb init --model support
      streamnb init --model spam --labels spam,ham --set min_confidence=0.8
    """
    from contextlib import closing

    from streamnb.cli.target import settle_on
    from streamnb.config import Settings, fit_to_model, recipe_for
    from streamnb.store.connection import Connection
    from streamnb.store.models import ensure_model, find_recipe

    chosen = parse_changes(changes) | ({} if labels is None else {"labels": labels})
    name = Settings.load(model=model).model
    fresh = fit_to_model(name, recipe_for(name, preset).changed(chosen))
    with closing(Connection(settle_on(redis_url, model).url)) as connection:
        stored = None if preset else connection.perform(find_recipe(name))
        wanted = stored.changed(chosen) if stored else fresh
        outcome = connection.perform(ensure_model(name, wanted, replace=bool(preset or chosen)))
    sentence = {
        "created": f"Made the model `{name}`.",
        "replaced": f"Changed the recipe of `{name}`, which has no examples yet.",
        "kept": f"The model `{name}` exists already, and is unchanged.",
    }
    say({"model": name, "created": outcome == "created"}, as_json, sentence[outcome])


def recipe(
    changes: Changes = None,
    preset: Annotated[
        str | None, Option(help="Score as this preset does. The labels, rules and limits stay.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Agree to forget examples that are past a new limit.")] = False,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Show a model's recipe, or change it.

    If a change calls for it, the model is retrained from its examples while workers go on answering.

    \b
    Examples:
      streamnb recipe --model support
      streamnb recipe --model support --set max_age=90d
      streamnb recipe --model support --preset complement
    """
    from streamnb.cli.target import open_model
    from streamnb.config import check_bias, scoring_of
    from streamnb.store.snapshot import read_snapshot

    chosen = (scoring_of(preset) if preset else {}) | parse_changes(changes)
    with open_model(redis_url, model) as (client, connection):
        if chosen:
            from streamnb.cli.progress import reporting
            from streamnb.store.examples import scan_examples
            from streamnb.store.keys import Keys
            from streamnb.worker.forgetting import count_due
            from streamnb.worker.rebuild import change_recipe

            snapshot = connection.perform(read_snapshot(client.model))
            old, wanted = snapshot.recipe, snapshot.recipe.changed(chosen)
            if "bias" in chosen and not wanted.labels:
                check_bias(wanted.bias, (label.name for label in snapshot.labels.values()))
            stored = (example for _, example in scan_examples(connection, Keys(client.model)))
            if wanted.forgets and not yes and (due := count_due(stored, wanted)):
                raise ConfigError(
                    f"That would forget {counted(due, 'example')} now, for good. Add --yes to agree."
                )
            with reporting("Retraining") as report:
                change_recipe(connection, client.model, chosen, report)
            for key in ("length_weighting", "alpha"):
                if key not in chosen and getattr(old, key) != getattr(wanted, key):
                    note(f"That also changed `{key}`, from {getattr(old, key)} to {getattr(wanted, key)}.")
        snapshot = connection.perform(read_snapshot(client.model))
    shown = snapshot.recipe.model_dump(mode="json") | {"temperature": snapshot.temperature}
    lines = ({"line": f"{key} = {_shorten(key, value)}"} for key, value in shown.items())
    emit([shown] if as_json else lines, as_json, lambda record: record["line"])


def threshold(
    goal: Annotated[str, Argument(help="How often the answers given should be right, such as 95% or 0.95.")],
    dry_run: DryRun = False,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Set `min_confidence` from a goal.

    It answers only where it is right that often, judged on its examples with each left out in turn.

    \b
    Examples:
      streamnb threshold 95% --dry-run
      streamnb threshold 0.9 --model support
    """
    from streamnb.cli.target import open_model
    from streamnb.worker.rebuild import change_recipe
    from streamnb.worker.study import Study

    share = parse_share(goal)
    with open_model(redis_url, model) as (client, connection):
        study = Study(connection, client.model)
        found = study.threshold(share)
        if found is None:
            raise ConfigError(
                f"No threshold is shown to be right {share * 100:g}% of the time by "
                f"{counted(len(study.examples), 'example')}. Lower the goal, or teach the model more."
            )
        if not dry_run:
            change_recipe(connection, client.model, {"min_confidence": found.min_confidence})
    say(
        {"goal": share, **found._asdict(), "applied": not dry_run},
        as_json,
        f"With min_confidence {found.min_confidence:.4f}, it answers {found.coverage:.1%} of its examples, "
        f"and is right on {found.accuracy:.1%} of those. {'Not set' if dry_run else 'Now set'}.",
    )


def tune(
    dry_run: DryRun = False, redis_url: RedisUrl = None, model: Model = None, as_json: Json = False
) -> None:
    """Fit the recipe to the model's examples.

    It chooses alpha, the prior, a bias per label and error weighting by cross-validation, and
    applies them only if they gain. Workers go on answering.

    \b
    Examples:
      streamnb tune --model support --dry-run
      streamnb tune --model support
    """
    from streamnb.cli.progress import reporting
    from streamnb.cli.target import open_model
    from streamnb.model import tuning
    from streamnb.worker.rebuild import apply_tuning
    from streamnb.worker.study import Study

    with open_model(redis_url, model) as (client, connection):
        study = Study(connection, client.model)
        with reporting("Cross-validating") as report:
            tuned = tuning.tune(study.snapshot.recipe, study.lessons(), report)
        applied = tuned.is_gain and not dry_run
        if applied:
            with reporting("Retraining") as report:
                apply_tuning(connection, client.model, study, tuned, report)
    found = tuned.recipe.model_dump(include={"alpha", "prior_weight", "bias"}) | {
        "error_weighting": tuned.error_weighting
    }
    settings = ", ".join(f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in found.items())
    verdict = (
        f"{'Applied' if applied else 'Would apply'}: {settings}."
        if tuned.is_gain
        else "No sure gain, so nothing changed."
    )
    say(
        {"before": tuned.before, "after": tuned.after, "applied": applied, **found},
        as_json,
        f"Cross-validated macro-F1: {tuned.before:.1%} before, {tuned.after:.1%} after. {verdict}",
    )


def retrain(redis_url: RedisUrl = None, model: Model = None, as_json: Json = False) -> None:
    """Rebuild the counts from the examples.

    Workers go on answering and learning, and the new counts are swapped in at once.

    \b
    Example:
      streamnb retrain --model support
    """
    from streamnb.cli.progress import reporting
    from streamnb.cli.target import open_model
    from streamnb.worker.rebuild import Rebuild
    from streamnb.worker.study import Study

    with open_model(redis_url, model) as (client, connection), reporting("Retraining") as report:
        study = Study(connection, client.model)
        examples = Rebuild(connection, client.model, study, study.snapshot.recipe).run(report)
    sentence = f"Rebuilt `{client.model}` from {counted(examples, 'example')}."
    say({"model": client.model, "examples": examples}, as_json, sentence)


def _shorten(key: str, value: object) -> str:
    if key in ("stop_words", "keywords", "selected") and isinstance(value, list) and len(value) > _MOST_SHOWN:
        return (
            f"{_shorten(key, value[:_MOST_SHOWN])} and {len(value) - _MOST_SHOWN:,} more (--json lists them)"
        )
    return json.dumps(value, ensure_ascii=False)
