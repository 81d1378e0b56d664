"""Commands on a model: `learn` and `classify`."""

from typing import Annotated

from typer import Argument, Option

from streamnb.cli.inputs import Refusals, gather, given, standard_input, typed_messages
from streamnb.cli.options import (
    Csv,
    Encoding,
    File,
    Json,
    LabelColumn,
    Model,
    RedisUrl,
    TextColumn,
    ValueColumns,
    Values,
)
from streamnb.cli.output import check_one_format
from streamnb.errors import ConfigError
from streamnb.files import Kind, layout_for


def learn(
    files: Annotated[list[str] | None, Argument(metavar="[FILE]...", help="Default: standard input.")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    value_columns: ValueColumns = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Train from files: CSV, JSON, xlsx, fastText or gzip.

    It needs no worker, and running workers pick up what it learns. The same file twice changes
    nothing, and a corrected file relabels.

    \b
    Examples:
      streamnb learn --model support tickets.csv
      streamnb learn --text-column Body --label-column Queue export.csv
    """
    from streamnb.cli.learning import learn_files

    layout = layout_for(text_column, label_column, encoding, value_columns)
    learn_files(files or [standard_input()], layout, redis_url, model, as_json)


def classify(
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="One message each.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show each word's pull towards each label.")] = False,
    values: Values = None,
    author: Annotated[str | None, Option(help="Who wrote it, for rules on authors.")] = None,
    file: File = None,
    text_column: TextColumn = None,
    value_columns: ValueColumns = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Classify texts at once, with no worker.

    \b
    Examples:
      streamnb classify "Where is my parcel?" "I was charged twice"
      streamnb classify --explain "Not bad, but still waiting"
      streamnb classify --model support --csv --file inbox.xlsx > labelled.csv
    """
    from streamnb.cli.classifying import classify_batches, clean
    from streamnb.cli.target import fit_layout, open_model, url_or_empty_store

    check_one_format(as_json, as_csv)
    if explain and as_csv:
        raise ConfigError("A CSV has no room for an explanation. Use --explain alone, or with --json.")
    typed, shared = typed_messages(texts, values, file), given(values=values, author=author)
    layout, refusals = layout_for(text_column, None, encoding, value_columns), Refusals()
    with url_or_empty_store(redis_url) as url, open_model(url, model) as (client, connection):
        layout = fit_layout(layout, connection, client.model)
        with gather(typed, file, Kind.MESSAGES, layout, clean, refusals, shared) as batches:
            classify_batches(client, batches, explain, as_json, as_csv)
    refusals.fail_if_any()
