"""Takes a backup of a stored model, and restores one."""

from typing import NamedTuple

from msgspec.structs import replace

from streamnb.config import Recipe, fit_to_model, recipe_for
from streamnb.errors import ConfigError, ModelExistsError, UnreadableFileError
from streamnb.fields import MAX_LABELS
from streamnb.model.labels import LabelRules
from streamnb.store.backup import Backup, Header
from streamnb.store.connection import Connection
from streamnb.store.damage import damaged
from streamnb.store.forgotten import forgotten_among
from streamnb.store.keys import Keys
from streamnb.store.ledger import Ledger
from streamnb.store.ledger_copy import LedgerCopy
from streamnb.store.models import ensure_model
from streamnb.store.records import Progress
from streamnb.store.remains import Remains
from streamnb.store.sums import Sums
from streamnb.store.traces import find_cursor
from streamnb.worker.rebuild import Report
from streamnb.worker.recount import add_up, in_commits
from streamnb.worker.replacement import Replacement


class Restored(NamedTuple):
    version: int
    examples: int
    forgotten: int
    """How many of the file's examples were left out, as `forget` has erased them since."""


def take_backup(connection: Connection, model: str) -> Backup:
    """The counts are added up here, so they are the examples' sum however Redis's have moved on."""
    copy = LedgerCopy(connection, model)
    examples, remains = copy.oldest_first(), copy.remains
    recipe, progress, temperature = remains.recipe(), remains.progress(), remains.temperature
    if not (recipe and progress and temperature):
        raise damaged("its own hash is gone, or cannot be read")
    header = Header(
        model=model,
        version=remains.number("version") or 0,
        temperature=temperature,
        unfitted=progress.unfitted,
        alerted=progress.alerted,
        recipe=recipe.model_dump(mode="json"),
    )
    return Backup(header, recipe, examples, add_up(recipe, remains.names, examples))


def restore(
    connection: Connection,
    model: str,
    backup: Backup,
    report: Report = lambda *_: None,
    *,
    may_replace: bool = False,
    recount: bool = False,
) -> Restored:
    """Make the model what the backup holds, in one step."""
    keys, header, recipe = Keys(model), backup.header, _fit(model, backup)

    def read_old() -> Remains:
        old = Remains.read(connection, model)
        old_recipe = old.recipe()
        is_taught = old.rows or old.labels or old.number("examples")
        if not may_replace and (is_taught or old_recipe not in (None, recipe, recipe_for(model))):
            raise ModelExistsError(
                f"The model `{model}` has {'examples' if is_taught else 'a recipe'} of its own. "
                "Add --replace to lose them, or import under another name with --model."
            )
        return old

    def swap_in() -> int:
        old = read_old()
        progress = old.progress() or Progress(
            find_cursor(connection, keys, LedgerCopy(connection, model).examples).entry
        )
        return new.swap_in(
            old, replace(progress, unfitted=header.unfitted, alerted=header.alerted), header.version
        )

    is_new = not read_old().head
    sums, names = Sums(), {key: state.name for key, state in backup.sums.labels.items()}
    with Replacement(connection, model, recipe, names) as new:
        for some in in_commits(backup.examples.items()):
            sums.apply(new.write(some).labels)
            report(len(new.recount.held), len(backup.examples))
        if not recount:
            _check_sums(sums, backup.sums)
        forgotten = forgotten_among(connection, keys, backup.examples)
        for some in in_commits((name, None) for name in forgotten):
            new.write(some)
        new.recount.counts.temperature = header.temperature
        version = Ledger(connection, keys).await_turn(swap_in)
    if is_new:
        connection.perform(ensure_model(model, recipe))  # For its consumer group.
    return Restored(version, len(backup.examples) - len(forgotten), len(forgotten))


def _fit(model: str, backup: Backup) -> Recipe:
    recipe = fit_to_model(model, backup.recipe)
    taught, allowed = {example.label for example in backup.examples.values()}, LabelRules(recipe).allowed
    if allowed and (others := sorted(taught - allowed.keys())):
        raise ConfigError(
            f"The file has examples of {others[0]!r}, which `{model}` would not allow. "
            "Import it under another name with --model."
        )
    if len(taught) > MAX_LABELS:
        raise UnreadableFileError(f"The file has more than {MAX_LABELS:,} labels. Export the model again.")
    return recipe


def _check_sums(counted: Sums, given: Sums) -> None:
    if differences := counted.differences(given):
        raise UnreadableFileError(
            f"The file's counts of {min(differences.values())[0]!r} are not the sum of its examples, so "
            "nothing was imported. Use another copy, or add --recount to go by the examples alone."
        )
