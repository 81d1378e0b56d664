"""The route that learns a file."""

import asyncio
import re
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from streamnb.errors import InvalidInputError, UnreadableFileError
from streamnb.files import Kind, Layout, layout_for, open_rows
from streamnb.files.examples import read_examples
from streamnb.store.replica import Replica
from streamnb.store.snapshot import read_snapshot
from streamnb.web.desks import Desk, ModelDesk
from streamnb.web.problems import cut_short
from streamnb.worker.learner import Learner
from streamnb.worker.training import train

_MOST_PROBLEMS = 100
_OPTION = re.compile(r"--((?:text|label|value)-columns?|encoding)")
"""The commands' options, which are query parameters here."""


class BadRow(BaseModel):
    line: int
    detail: str


class Learned(BaseModel, use_attribute_docstrings=True):
    rows: int
    learned: int = 0
    relabelled: int = 0
    unchanged: int = 0
    forgotten: int = 0
    refused: int = 0
    problems: list[BadRow]
    """The first hundred of the refused rows."""


router = APIRouter(tags=["Examples"])


@router.post(
    "/examples/upload",
    openapi_extra={
        "requestBody": {
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        }
    },
)
async def upload(
    desk: ModelDesk,
    request: Request,
    name: Annotated[str, Query(max_length=255, description="The file's name, for its suffix.")] = "upload",
    text_column: str = "",
    label_column: str = "",
    value_columns: str = "",
    encoding: str = "",
) -> Learned:
    """Learn a training file, as `streamnb learn` does. The body is the file itself."""
    recipe = (await desk.perform(read_snapshot(desk.model))).recipe
    typed = layout_for(text_column or None, label_column or None, encoding or "utf-8", value_columns)
    layout = replace(typed, finds_values=recipe.gaussian)
    suffixes = [suffix for suffix in Path(name).suffixes[-2:] if suffix[1:9].isalnum() and len(suffix) < 9]
    with tempfile.NamedTemporaryFile(suffix="".join(suffixes)) as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.flush()
        try:
            return await asyncio.to_thread(_learn, desk, file.name, layout)
        except UnreadableFileError as error:
            said = _OPTION.sub(lambda option: f"`{option[1].replace('-', '_')}`", str(error))
            raise UnreadableFileError(said.replace(file.name, name)) from None


def _learn(desk: Desk, path: str, layout: Layout) -> Learned:
    outcomes, problems = Counter[str](), list[BadRow]()

    def count(outcome: str) -> None:
        if desk.stopping.is_set():
            raise cut_short()  # The same file again learns only the rest.
        outcomes[outcome] += 1

    def refuse(line: int, problem: object) -> None:
        count("refused")
        if len(problems) < _MOST_PROBLEMS:
            problems.append(BadRow(line=line, detail=str(problem)))

    with open_rows(path, Kind.EXAMPLES, layout) as rows:
        examples = read_examples(rows, refuse)
        for line, outcome in train(Learner(desk.connection, Replica(desk.connection, desk.model)), examples):
            if isinstance(outcome, InvalidInputError):
                refuse(line, outcome)
            else:
                count(outcome)
    return Learned(rows=outcomes.total(), problems=problems, **outcomes)
