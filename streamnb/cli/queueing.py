"""The work of `send` and `feedback`: adding entries, and printing their ids or their answers."""

from collections.abc import Iterable, Iterator

from streamnb.cli.inputs import Refusals
from streamnb.cli.output import Record, emit, json_lines, json_strings, plain_lines, verdict, write
from streamnb.client.sync import Client
from streamnb.fields import Fields, count_rows
from streamnb.store.keys import Keys
from streamnb.store.streams import ENTRIES_PER_WRITE, append


def queue(
    client: Client,
    source: str,
    batches: Iterable[Fields],
    wait: float | None,
    as_json: bool,
    refusals: Refusals,
) -> None:
    """Add to `messages` or `feedback`. `wait` is the seconds to wait for each batch's answers, if any."""
    answers, describe = (client.results, _result) if source == "messages" else (client.receipts, _receipt)
    for columns in _single_writes(batches):
        queued = client.connection.perform(append(Keys(client.model), source, columns))
        if wait is not None:
            records = [answer.model_dump(exclude_none=True) for answer in answers(queued.tickets(), wait)]
            for rejected in (record for record in records if "code" in record):
                refusals.add(rejected["id"], f"{rejected['detail']} ({rejected['code']})")
            emit((record for record in records if as_json or "code" not in record), as_json, describe)
        elif as_json:
            write(json_lines({"id": json_strings(queued.ids), "entry": json_strings(queued.entries)}))
        else:
            write(plain_lines(queued.ids))


def _single_writes(batches: Iterable[Fields]) -> Iterator[Fields]:
    """Cut batches so that, if Redis fails, whatever it has confirmed has been printed."""
    for columns in batches:
        for start in range(0, count_rows(columns), ENTRIES_PER_WRITE):
            yield {name: column[start : start + ENTRIES_PER_WRITE] for name, column in columns.items()}


def _result(record: Record) -> str:
    return f"{record['id']}  {verdict(record)}"


def _receipt(record: Record) -> str:
    return f"{record['id']}  {record['outcome']} {record['label']}  (now: {record['now'] or 'no label'})"
