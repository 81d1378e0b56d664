"""The work of `learn`: reading files, showing progress and accounting for every row."""

import gc
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing

from rich.progress import Progress

from streamnb.cli.inputs import Refusals
from streamnb.cli.output import counted, printable, say
from streamnb.cli.progress import progress_bar
from streamnb.cli.target import fit_layout, settle_on
from streamnb.config import recipe_for
from streamnb.errors import InvalidInputError, UnreadableFileError
from streamnb.files import Kind, Layout, Rows, open_rows
from streamnb.files.examples import read_examples
from streamnb.store.connection import Connection
from streamnb.store.models import ensure_model
from streamnb.store.replica import Replica
from streamnb.worker.learner import Learner
from streamnb.worker.training import train

_ROWS_PER_REDRAW = 1_000


def learn_files(
    paths: Sequence[str], layout: Layout, redis_url: str | None, model: str | None, as_json: bool
) -> None:
    gc.freeze()  # What was imported is no garbage, and searching it takes a while.
    outcomes, refusals = Counter(learned=0, relabelled=0, unchanged=0), Refusals()
    with ExitStack() as stack:
        settings = settle_on(redis_url, model)
        connection = stack.enter_context(closing(Connection(settings.url)))
        layout = fit_layout(layout, connection, settings.model)
        # All are opened first, so that one unreadable file stops the command before anything is learned.
        files = [stack.enter_context(open_rows(path, Kind.EXAMPLES, layout)) for path in paths]
        connection.perform(ensure_model(settings.model, recipe_for(settings.model)))
        replica = Replica(connection, settings.model)
        learner = Learner(connection, replica)
        with progress_bar("{task.fields[rows]:,} rows") as progress:
            for rows in files:
                outcomes.update(_learn_file(learner, rows, refusals, progress))
        replica.sync()

    total, labels = outcomes.total() + refusals.count, sorted(replica.counts.labels.values())
    summary = {**outcomes, "refused": refusals.count}
    state = {"model": settings.model, "version": replica.version, "labels": [label.name for label in labels]}
    parts = ", ".join(f"{count:,} {outcome}" for outcome, count in summary.items() if count)
    say(
        {"rows": total, **summary, **state},
        as_json,
        f"{counted(total, 'row')}: {parts}. `{settings.model}` has {counted(len(labels), 'label')}.",
    )
    if not outcomes.total():
        raise UnreadableFileError("No row could be learned. Correct what is reported above.")


def _learn_file(learner: Learner, rows: Rows, refusals: Refusals, progress: Progress) -> Counter[str]:
    outcomes = Counter[str]()
    task = progress.add_task(printable(rows.name), total=rows.size, rows=0)
    for done, (line, outcome) in enumerate(train(learner, read_examples(rows, refusals.of(rows.name)))):
        if isinstance(outcome, InvalidInputError):
            refusals.add(f"{rows.name}, line {line}", outcome)
        else:
            outcomes[outcome] += 1
        if done % _ROWS_PER_REDRAW == 0:
            progress.update(task, completed=rows.position, rows=done)
    return outcomes
