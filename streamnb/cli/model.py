"""Commands on a model: `learn` and `classify`."""

from collections.abc import Mapping
from typing import Annotated

from typer import Argument, Option

from streamnb.cli.inputs import Refusals, gather, standard_input
from streamnb.cli.options import Encoding, File, Json, LabelColumn, Model, RedisUrl, TextColumn
from streamnb.cli.output import classified, emit
from streamnb.fields import check_texts
from streamnb.files import Kind, Layout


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
    explain: Annotated[bool, Option("--explain", help="Show each word's pull towards each label.")] = False,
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
      streamnb classify --explain "Not bad, but still waiting"
      streamnb classify --model support --json --file inbox.csv
    """
    from streamnb.cli.target import open_model, url_or_empty_store

    typed = [{"text": text} for text in texts or ()]
    layout, refusals = Layout(text_column, None, encoding), Refusals()
    with url_or_empty_store(redis_url) as url, open_model(url, model) as (client, _):
        for rows in gather(typed, file, Kind.MESSAGES, layout, _text_and_id, refusals):
            predictions = client.classify_many((row["text"] for row in rows), explain=explain)
            records = (
                row | prediction.model_dump(exclude_none=True)
                for row, prediction in zip(rows, predictions, strict=True)
            )
            if explain and not as_json:
                from streamnb.cli.explaining import print_explained

                print_explained(records)
            else:
                emit(records, as_json, classified)
    refusals.fail_if_any()


def _text_and_id(row: Mapping[str, str]) -> dict[str, str]:
    text = row.get("text", "")
    check_texts("text", [text])
    return {"id": row["id"], "text": text} if "id" in row else {"text": text}
