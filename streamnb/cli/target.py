"""Finds the Redis and the model that a command is about."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from platformdirs import user_data_path
from pydantic import SecretStr

from streamnb.cli.output import note
from streamnb.client.sync import Client
from streamnb.config import Settings
from streamnb.files import Layout
from streamnb.store.connection import Connection
from streamnb.store.local_server import LocalServer, find_program, no_program
from streamnb.store.memory import memory_server
from streamnb.store.models import find_recipe, require_model


def local_server(settings: Settings) -> LocalServer:
    return LocalServer(settings.data_dir or user_data_path("streamnb"))


def settle_on(redis_url: str | None, model: str | None) -> Settings:
    """Return settings that have a URL, starting the private local server if it comes to that."""
    settings = Settings.load(redis_url=redis_url, model=model)
    if settings.redis_url:
        return settings
    server = local_server(settings)
    if not (find_program() or server.is_running()):
        raise no_program()
    if server.start():
        note(f"Started a private Redis server, with its data in {server.folder}. `streamnb stop` ends it.")
    return settings.model_copy(update={"redis_url": SecretStr(server.url)})


def settle_on_each(
    redis_url: str | None, models: Sequence[str] | None, processes: int | None
) -> list[Settings]:
    """As `settle_on`, for workers, which may serve several models."""
    each = Settings.load_each(",".join(models or ()), processes=processes)
    url = settle_on(redis_url, each[0].model).redis_url
    return [settings.model_copy(update={"redis_url": url}) for settings in each]


@contextmanager
def open_model(redis_url: str | None, model: str | None) -> Iterator[tuple[Client, Connection]]:
    """Connect to a model that must exist."""
    settings = settle_on(redis_url, model)
    with Client(settings.url, settings.model) as client:
        client.connection.perform(require_model(settings.model))
        yield client, client.connection


def fit_layout(layout: Layout, connection: Connection, model: str) -> Layout:
    """Look for columns of numbers, if the model reads them."""
    recipe = connection.perform(find_recipe(model))
    return replace(layout, finds_values=bool(recipe and recipe.gaussian))


@contextmanager
def url_or_empty_store(redis_url: str | None) -> Iterator[str | None]:
    """For commands that store nothing: where no server can run or ever has, stand in an empty one."""
    settings = Settings.load(redis_url=redis_url, model="any")
    if settings.redis_url or find_program() or local_server(settings).has_data:
        yield redis_url
    else:
        with memory_server() as url:
            yield url
