"""The `demo` command."""

import random
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamnb.cli.inputs import Refusals
from streamnb.cli.options import Encoding, Json, LabelColumn, Port, TextColumn, ValueColumns
from streamnb.cli.output import note
from streamnb.cli.serving import PORT
from streamnb.errors import UnreadableFileError
from streamnb.files import Kind, layout_for, open_rows

_BUILT_IN = Path(__file__).parent.parent / "demo" / "messages.jsonl"
_SECONDS_ON_A_TERMINAL = 20


def demo(
    file: Annotated[str | None, Argument(help="Labelled messages to replay. `-` is standard input.")] = None,
    seconds: Annotated[
        float | None,
        Option(min=0, max=86_400, help="Take at least this long. Default: 20 on a terminal, else 0."),
    ] = None,
    window: Annotated[
        int | None,
        Option(min=1, max=1_000_000, help="How many labels the metrics cover. Default: 1000 for a FILE."),
    ] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="Mix the rows, for a file sorted by label.")] = False,
    web: Annotated[
        bool, Option("--web", help="Open the page, and leave some messages for you to label.")
    ] = False,
    port: Port = PORT,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    value_columns: ValueColumns = None,
    encoding: Encoding = "utf-8",
    redis_url: Annotated[
        str | None,
        Option(metavar="URL", help="The Redis to use. Default: $STREAMNB_REDIS_URL, or a temporary one."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Watch an empty model learn, live.

    Each message is classified first, and then its true label is sent as feedback. The demo uses a
    model of its own and deletes it afterwards.

    \b
    Examples:
      streamnb demo
      streamnb demo tickets.csv --shuffle
      streamnb demo --web
    """
    from streamnb.cli.demo_views import JsonView, LiveView, PlainView, Show
    from streamnb.config import Recipe, Settings
    from streamnb.demo.replay import replay, set_stage
    from streamnb.files.examples import read_examples
    from streamnb.schemas import Feedback

    refusals = Refusals()
    with open_rows(
        file or str(_BUILT_IN), Kind.EXAMPLES, layout_for(text_column, label_column, encoding, value_columns)
    ) as rows:
        examples = [
            Feedback.parse({"text": text, "label": label, "weight": weight, "values": values})
            for batch in read_examples(rows, refusals.of(rows.name))
            for _, text, label, weight, values in batch.rows()
        ]
    if not examples:
        raise UnreadableFileError("No row can be replayed. Correct what is reported above.")
    if shuffle:
        random.Random(0).shuffle(examples)
    live = sys.stdout.isatty() and not as_json and not web
    if seconds is None:
        seconds = _SECONDS_ON_A_TERMINAL if live else 0
    # The built-in messages are few, so a shorter window is needed to leave the first guesses behind.
    window = window or (Recipe().metrics_window if file else 100)

    # However the demo is ended, its server and its model go with it.
    for name in ("SIGTERM", "SIGHUP"):
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.default_int_handler)
    recipe = Recipe(metrics_window=window, gaussian=any(example.values for example in examples))
    with set_stage(Settings.load(redis_url=redis_url), recipe) as stage:
        source = rows.name if file else "built-in support messages (model-labelled)"
        show = Show(source, len(examples), window, refusals.count)
        note(f"Replaying {source} through {stage.where}.")
        if web:
            from streamnb.cli.demo_web import show_on_the_page

            with suppress(KeyboardInterrupt):
                show_on_the_page(stage, examples, seconds, port, as_json)
            return
        with (
            (JsonView if as_json else LiveView if live else PlainView)(show) as view,
            suppress(KeyboardInterrupt),
        ):
            for played in replay(stage.client, examples, seconds):
                view.add(played)
