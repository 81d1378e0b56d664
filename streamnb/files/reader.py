"""Open a file for reading rows."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain

from streamnb.errors import InvalidInputError, UnreadableFileError
from streamnb.fields import Fields
from streamnb.files.rows import BadRow, Block, Blocks, Kind, Layout, Refuse, Row
from streamnb.files.source import Source

Clean = Callable[[Fields], Fields]
"""Returns columns as they are to be used, or raises `InvalidInputError` if any row is bad."""

_CHARACTERS_AT_ONCE = 1_000_000


class Rows:
    """The rows of an open file. They can be read once, singly or in batches."""

    def __init__(self, source: Source, blocks: Blocks) -> None:
        self._source, self._blocks = source, blocks
        self._rows: Iterator[Row | BadRow] = (
            row for one in blocks for row in (one.rows() if isinstance(one, Block) else [one])
        )
        self.name = source.name
        """The path, or "standard input"."""
        self.size = source.size
        """The size in bytes, or None for a live pipe."""

    @property
    def position(self) -> int:
        """The bytes read so far."""
        return self._source.position

    def __iter__(self) -> Iterator[Row | BadRow]:
        return self._rows

    def batches(self, clean: Clean, refuse: Refuse, about: int) -> Iterator[Block]:
        """Yield the good rows, about so many at once. On a live pipe, none waits for more input."""
        held: list[Block] = []
        rows = characters = 0
        try:
            for block in chain.from_iterable(_sift(one, clean, refuse) for one in self._blocks):
                held.append(block)
                rows += len(block.lines)
                characters += sum(sum(map(len, filter(None, column))) for column in block.fields.values())
                if rows >= about or characters >= _CHARACTERS_AT_ONCE or self.size is None:
                    yield Block.join(held)
                    held, rows, characters = [], 0, 0
        except UnreadableFileError:
            if held:  # Everything before the line that the error names is used.
                yield Block.join(held)
            raise
        if held:
            yield Block.join(held)


@contextmanager
def open_rows(path: str, kind: Kind, layout: Layout = Layout()) -> Iterator[Rows]:  # noqa: B008
    """Open `path`, or standard input for "-". Opening and iterating may raise `UnreadableFileError`.

    A file is decoded to the end first, so that a wrong encoding cannot leave it half used.
    A live pipe of messages or feedback is not read until its first row is asked for.
    """
    from streamnb.files.formats import read_blocks  # Most commands read no file, and need not wait for it.

    with ExitStack() as cleanup:
        source = Source(path, layout.encoding, cleanup)
        read = partial(read_blocks, source, kind, layout)
        if kind is Kind.EXAMPLES:
            yield _examples(source, read())
        else:
            yield Rows(source, _deferred(read) if source.size is None else read())


def _examples(source: Source, blocks: Blocks) -> Rows:
    first = next(blocks, None)
    if first is None:
        raise source.error(
            "The file is empty, or has only a header. Give rows that each have a text and a label."
        )
    return Rows(source, chain([first], blocks))


def _deferred(read: Callable[[], Blocks]) -> Blocks:
    yield from read()


def _sift(block: Block | BadRow, clean: Clean, refuse: Refuse) -> Iterator[Block]:
    """Yield the parts of a block that `clean` accepts, finding any bad rows by halving."""
    if isinstance(block, BadRow):
        refuse(*block)
        return
    try:
        yield Block(block.lines, clean(block.fields))
    except InvalidInputError as error:
        if half := len(block.lines) // 2:
            yield from _sift(block.part(slice(half)), clean, refuse)
            yield from _sift(block.part(slice(half, None)), clean, refuse)
        else:
            refuse(block.lines[0], error)
