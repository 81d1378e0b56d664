"""Commands on the streams: `send`, `feedback`, `tail` and `metrics`."""

from typing import Annotated

from typer import Argument, Option

from streamnb.cli.inputs import Refusals, gather, given, typed_messages
from streamnb.cli.options import (
    Encoding,
    File,
    Json,
    LabelColumn,
    Model,
    RedisUrl,
    TextColumn,
    Timeout,
    ValueColumns,
    Values,
    Wait,
)
from streamnb.cli.output import emit, say
from streamnb.errors import ConfigError
from streamnb.fields import Fields, clean_messages, to_rows
from streamnb.files import Kind, layout_for
from streamnb.store.keys import STREAMS, Keys


def send(
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="One message each.")] = None,
    id: Annotated[str | None, Option(help="Your own id for the message. Sent again, it is an edit.")] = None,
    conversation: Annotated[str | None, Option(help="The thread that it belongs to.")] = None,
    author: Annotated[str | None, Option(help="Who wrote it.")] = None,
    role: Annotated[str | None, Option(help="user, agent or bot.")] = None,
    meta: Annotated[str | None, Option(help="Anything, to be copied to the result.")] = None,
    values: Values = None,
    wait: Wait = False,
    timeout: Timeout = 30,
    file: File = None,
    text_column: TextColumn = None,
    value_columns: ValueColumns = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Queue messages, and print their ids.

    \b
    Examples:
      streamnb send --wait "Where is my parcel?"
      streamnb send --id ticket-7 --conversation 42 "I was charged twice"
      tail -f chat.log | streamnb send
    """
    from streamnb.cli.queueing import queue
    from streamnb.cli.target import fit_layout, open_model

    typed = typed_messages(texts, values, file)
    if id is not None and len(typed) != 1:
        raise ConfigError("--id names one message. Give exactly one TEXT, or an `id` column in the file.")
    shared = given(id=id, conversation=conversation, author=author, role=role, meta=meta, values=values)
    layout, refusals = layout_for(text_column, None, encoding, value_columns), Refusals()
    with open_model(redis_url, model) as (client, connection):
        layout = fit_layout(layout, connection, client.model)
        with gather(typed, file, Kind.MESSAGES, layout, clean_messages, refusals, shared) as batches:
            queue(client, "messages", batches.each, timeout if wait else None, as_json, refusals)
    refusals.fail_if_any()


def feedback(
    id: Annotated[str | None, Option(help="The message or example that it is about.")] = None,
    label: Annotated[str | None, Option(help="The right label.")] = None,
    text: Annotated[str | None, Option(help="The text to learn. Default: that of the message.")] = None,
    values: Values = None,
    retract: Annotated[bool, Option("--retract", help="Unlearn the id.")] = False,
    weight: Annotated[int | None, Option(help="How many examples it counts as.")] = None,
    by: Annotated[str | None, Option(help="Who gave it.")] = None,
    author: Annotated[str | None, Option(help="Who wrote the text, for `forget`.")] = None,
    conversation: Annotated[str | None, Option(help="Where the text is from, for `forget`.")] = None,
    wait: Wait = False,
    timeout: Timeout = 30,
    file: File = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    value_columns: ValueColumns = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Queue the right label for a message or a text.

    It prints the id of the example, with which to relabel or retract it.

    \b
    Examples:
      streamnb feedback --id ticket-7 --label negative --wait
      streamnb feedback --text "Thanks, that was quick" --label positive
      streamnb feedback --id ticket-7 --retract
      streamnb feedback < corrections.jsonl
    """
    from streamnb.cli.queueing import queue
    from streamnb.cli.target import fit_layout, open_model
    from streamnb.schemas import Feedback

    def clean(columns: Fields) -> Fields:
        return Feedback.to_columns(to_rows(columns))

    one = given(id=id, label=label, text=text, values=values, retract=retract)
    typed, shared = (
        [one] if one else [],
        given(weight=weight, by=by, author=author, conversation=conversation),
    )
    layout, refusals = layout_for(text_column, label_column, encoding, value_columns), Refusals()
    with open_model(redis_url, model) as (client, connection):
        layout = fit_layout(layout, connection, client.model)
        with gather(typed, file, Kind.FEEDBACK, layout, clean, refusals, shared) as batches:
            queue(client, "feedback", batches.each, timeout if wait else None, as_json, refusals)
    refusals.fail_if_any()


def tail(
    stream: Annotated[str, Argument(help=", ".join(STREAMS))],
    lines: Annotated[int, Option("--lines", "-n", min=0, help="How many of the last entries to print.")] = 10,
    everything: Annotated[bool, Option("--all", help="Print from the first entry.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing new entries.")] = False,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Print the last entries of a stream.

    \b
    Examples:
      streamnb tail results --follow
      streamnb tail errors --all --json
    """
    from streamnb.cli.entries import describe, to_record
    from streamnb.cli.target import open_model
    from streamnb.store.streams import latest, read_on

    if stream not in STREAMS:
        raise ConfigError(f"There is no stream `{stream}`. Choose from {', '.join(STREAMS)}.")
    with open_model(redis_url, model) as (client, connection):
        key = Keys(client.model).stream(stream)
        positions = {key: "0"}
        if not everything and (last := connection.perform(latest(key, max(1, lines)))):
            positions[key] = last[-1].position
            emit((to_record(stream, entry) for entry in last[:lines]), as_json, describe)
        while everything or follow:
            entries = connection.perform(read_on(positions, connection.address.block_ms if follow else 1))
            emit((to_record(stream, entry) for entry in entries), as_json, describe)
            everything = bool(entries) and everything


def metrics(
    sample: Annotated[str | None, Option(help="audit or all. Default: both, with audit first.")] = None,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Show rolling precision and recall.

    They score the labels that were served against the feedback that followed. The sample `audit` is
    random, and comes from `streamnb review`. The sample `all` is whatever people chose to label.

    \b
    Examples:
      streamnb metrics
      streamnb metrics --model support --sample audit --json
    """
    from streamnb.cli.scoreboard import print_metrics
    from streamnb.cli.target import open_model
    from streamnb.schemas import SAMPLES

    if sample not in (None, *SAMPLES):
        raise ConfigError(f"There is no sample `{sample}`. Choose {' or '.join(SAMPLES)}.")
    with open_model(redis_url, model) as (client, _):
        found = [client.metrics(name) for name in SAMPLES if sample in (None, name)]
    latest = [one for one in found if one and (one.support or one.sample == (sample or "all"))]
    if not latest:
        source = "review" if sample == "audit" else "feedback"
        say(
            {"sample": sample or "all", "support": 0},
            as_json,
            f"No metrics yet. They come with `streamnb {source}`.",
        )
    elif as_json:
        emit((one.to_flat() for one in latest), as_json, str)
    else:
        print_metrics(latest)
