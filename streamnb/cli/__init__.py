"""The `streamnb` command.

Commands import what they need when they run, so that `--help` and `send` never wait for Numba.
"""

import atexit
import gc
import io
import sys

import typer

from streamnb.cli import (
    backups,
    channels,
    corrections,
    demo,
    doctor,
    evaluate,
    failures,
    features,
    model,
    operating,
    recipe,
    rules,
    service,
    serving,
    streams,
)
from streamnb.cli.output import note
from streamnb.errors import StreamnbError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Classify text from a Redis stream, and learn from feedback. Start with `streamnb demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    *(demo.demo, recipe.init, service.worker, serving.up, serving.serve),
    *(streams.send, streams.feedback, streams.tail, streams.metrics),
    *(model.learn, model.classify),
    evaluate.eval,
    *(features.words, features.features),
    *(corrections.review, corrections.examples, corrections.undo),
    *(recipe.recipe, recipe.threshold, recipe.tune, recipe.retrain),
    rules.rules,
    *(channels.chat, channels.telegram, channels.slack),
    *(operating.status, operating.models, operating.forget),
    *(service.url, service.stop),
    *(doctor.doctor, backups.export),
):
    app.command()(command)
app.command("import")(backups.import_)
app.add_typer(failures.app)


def main() -> None:
    # Imports make many objects and little garbage, and at exit the system frees all of it faster.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output left in the buffer would meet a closed pipe only at exit, where nothing can catch that.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app(prog_name="streamnb")
    except StreamnbError as error:
        note(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error}. Check the disk, and where the output goes.")
        sys.stdout = None  # Or Python would try to write the rest again.
        sys.exit(1)
