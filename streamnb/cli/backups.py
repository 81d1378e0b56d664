"""Commands that move a model in and out of a file: `export` and `import`."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, Option

from streamnb.cli.options import Json, Model, RedisUrl
from streamnb.cli.output import counted, note, say
from streamnb.errors import ConfigError, UnreadableFileError

if TYPE_CHECKING:
    from streamnb.store.backup import Backup
    from streamnb.store.records import Example

_TRAINING_SUFFIXES = (".csv", ".jsonl", ".ndjson", ".json", "")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def export(
    file: Annotated[str, Argument(help="Where to write, or - for standard output.")],
    examples: Annotated[
        bool, Option("--examples", help="Write only training data: JSON Lines, or CSV for a .csv name.")
    ] = False,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Write a model to a file, with its examples.

    Workers go on answering and learning. The file holds the model as it was at one instant.

    \b
    Examples:
      streamnb export --model support support.streamnb
      streamnb export --model support - | gzip > support.streamnb.gz
      streamnb export --model support --examples tickets.csv
    """
    from streamnb.cli.target import open_model

    suffix = Path(file).suffix.lower()
    if examples and suffix not in _TRAINING_SUFFIXES:
        raise ConfigError(f"--examples cannot write a {suffix} file. End the name with .jsonl or .csv.")
    if not examples and suffix in _TABLE_SUFFIXES:
        raise ConfigError(f"A backup is not a {suffix} file. Add --examples, or end the name with .streamnb.")
    with open_model(redis_url, model) as (client, connection), _writing(file) as stream:
        if examples:
            from streamnb.store.ledger_copy import LedgerCopy

            copy = LedgerCopy(connection, client.model)
            held, version = copy.oldest_first(), copy.remains.number("version")
            _write_training_data(held.values(), copy.remains.names, stream, as_csv=suffix == ".csv")
        else:
            from streamnb.store.backup import write_backup
            from streamnb.worker.backups import take_backup

            write_backup(backup := take_backup(connection, client.model), stream)
            held, version = backup.examples, backup.header.version
    record = {"model": client.model, "version": version, "examples": len(held), "file": file}
    sentence = f"Exported {counted(len(held), 'example')} of `{client.model}`, at version {version}."
    if file == "-":
        note(json.dumps(record) if as_json else sentence)
    else:
        say(record, as_json, sentence)


def import_(
    file: Annotated[str, Argument(help="A file that `export` wrote, or - for standard input.")],
    replace: Annotated[
        bool, Option("--replace", help="Replace a model that has examples or a recipe of its own.")
    ] = False,
    recount: Annotated[
        bool, Option("--recount", help="Go by the examples, even if the file's counts disagree with them.")
    ] = False,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Make or replace a model from an exported file.

    It is all or nothing, and running workers pick it up. The model is the one that --model names,
    whatever it was called when it was exported.

    \b
    Examples:
      streamnb import --model support support.streamnb
      gunzip < support.streamnb.gz | streamnb import --model support --replace -
    """
    from streamnb.cli.progress import reporting
    from streamnb.cli.target import settle_on
    from streamnb.store.connection import Connection

    backup = load_backup(file)
    settings = settle_on(redis_url, model)

    from streamnb.worker.backups import restore

    with closing(Connection(settings.url)) as connection, reporting("Importing") as report:
        done = restore(connection, settings.model, backup, report, may_replace=replace, recount=recount)
    left_out = f" Left out {done.forgotten:,} that `forget` has erased since." if done.forgotten else ""
    say(
        {"model": settings.model, **done._asdict(), "file": file},
        as_json,
        f"Imported {counted(done.examples, 'example')} into `{settings.model}`, at version {done.version}."
        + left_out,
    )


def load_backup(file: str) -> "Backup":
    from streamnb.store.backup import read_backup

    if file == "-":
        return read_backup(sys.stdin.buffer, "Standard input")
    try:
        with Path(file).open("rb") as stream:
            return read_backup(stream, file)
    except OSError as error:
        raise UnreadableFileError(f"Cannot read {file} ({error.strerror}). Check the name.") from None


@contextmanager
def _writing(file: str) -> Iterator[BinaryIO]:
    from streamnb.files.replacing import replacing

    if file == "-":
        if sys.stdout.isatty():
            raise ConfigError("Standard output is a terminal. Name a file, or send it into a pipe.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        with replacing(Path(file)) as stream:
            yield stream
    except OSError as error:
        raise ConfigError(
            f"Cannot write {file} ({error.strerror}). Name a file in a folder that you can write, with room."
        ) from None


def _write_training_data(
    examples: Iterable["Example"], names: dict[str, str], stream: BinaryIO, *, as_csv: bool
) -> None:
    import io

    import msgspec

    from streamnb.fields import parse_values
    from streamnb.files import CsvWriter

    rows = (
        {"text": one.text, "label": names.get(one.label, one.shown_label), "weight": one.weight}
        | ({"values": parse_values(one.values)} if one.values else {})
        for one in examples
    )
    if as_csv:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        CsvWriter(text, ("text", "label", "weight", "values")).write(rows)
        text.detach()
    else:
        stream.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
