"""Commands on a model: `init`, `learn` and `classify`."""

from collections.abc import Mapping
from typing import Annotated

from typer import Argument, Option

from streamnb.cli.inputs import Refusals, gather, standard_input
from streamnb.cli.options import Encoding, File, Json, LabelColumn, Model, RedisUrl, TextColumn
from streamnb.cli.output import emit, say, verdict
from streamnb.errors import ConfigError
from streamnb.fields import check_texts
from streamnb.files import Kind, Layout


def init(
    preset: Annotated[str | None, Option(help="default, or plain for unadjusted Naive Bayes.")] = None,
    labels: Annotated[str | None, Option(metavar="A,B", help="Allow only these labels.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe.")
    ] = None,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Make a model.

    A model that has no examples yet takes the new recipe. One that has any is never changed.

    \b
    Examples:
      streamnb init --model support
      streamnb init --model spam --labels spam,ham --set min_confidence=0.8
    """
    from streamnb.cli.target import settle_on
    from streamnb.client.sync import Client
    from streamnb.config import Settings, recipe_for

    chosen: dict[str, str] = {} if labels is None else {"labels": labels}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals:
            raise ConfigError(f"--set {change} has no value. Write it as KEY=VALUE.")
        chosen[key.strip()] = value.strip()
    name = Settings.load(model=model).model
    recipe = recipe_for(name, preset or "default").changed(chosen) if preset or chosen else None
    with Client(settle_on(redis_url, model).url, name) as client:
        made = client.init(recipe)
    sentence = (
        f"Made the model `{name}`." if made else f"The model `{name}` exists already, and is unchanged."
    )
    say({"model": name, "created": made}, as_json, sentence)


def learn(
    files: Annotated[list[str] | None, Argument(metavar="[FILE]...", help="Default: standard input.")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Train from JSON Lines or CSV files.

    It needs no worker, and running workers pick up what it learns. The same file twice changes
    nothing, and a corrected file relabels.

    \b
    Examples:
      streamnb learn --model support tickets.csv
      streamnb learn --text-column Body --label-column Queue export.csv
    """
    from streamnb.cli.learning import learn_files

    learn_files(
        files or [standard_input()], Layout(text_column, label_column, encoding), redis_url, model, as_json
    )


def classify(
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="One message each.")] = None,
    file: File = None,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Classify texts at once, with no worker.

    \b
    Examples:
      streamnb classify "Where is my parcel?" "I was charged twice"
      streamnb classify --model support --json --file inbox.csv
    """
    from streamnb.cli.target import open_model, url_or_empty_store

    typed = [{"text": text} for text in texts or ()]
    layout, refusals = Layout(text_column, None, encoding), Refusals()
    with url_or_empty_store(redis_url) as url, open_model(url, model) as (client, _):
        for rows in gather(typed, file, Kind.MESSAGES, layout, _text_and_id, refusals):
            predictions = client.classify_many(row["text"] for row in rows)
            records = (
                row | prediction.model_dump(exclude_none=True)
                for row, prediction in zip(rows, predictions, strict=True)
            )
            emit(records, as_json, lambda record: f"{verdict(record)}  {record['text']}")
    refusals.fail_if_any()


def _text_and_id(row: Mapping[str, str]) -> dict[str, str]:
    text = row.get("text", "")
    check_texts("text", [text])
    return {"id": row["id"], "text": text} if "id" in row else {"text": text}
