"""Measurements, and the CSV file that holds them."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import TextIO, get_type_hints

FAILURE = "# failed: "


class CompareError(Exception):
    """A cause that the user can act on."""


@dataclass(frozen=True)
class Row:
    stack: str
    mps: str
    collective: str
    ranks: int
    bytes: int
    microseconds: float
    form: str = "blocking"
    memory: str = "device"
    layout: str = "contiguous"
    loop: str = "after-barrier"
    calls: int = 0
    check: str = "ok"
    suite: str = "main"
    setting: str = "-"  # a parameter that was changed, as NAME=VALUE
    communicator: str = "world"
    op: str = "sum"
    type: str = "float"

    @staticmethod
    def parse(cells: list[str]) -> "Row":
        """Columns after the sixth may be left out. Raises ValueError on anything else."""
        types = list(get_type_hints(Row).values())
        if not 6 <= len(cells) <= len(types):
            raise ValueError(f"{len(cells)} columns")
        row = Row(*(convert(cell) for convert, cell in zip(types, cells, strict=False)))
        if not row.microseconds >= 0:
            raise ValueError(f"{row.microseconds} is not a time")
        return row


@dataclass
class Results:
    cards: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Writer:
    """Writes as results arrive, so that an interrupted comparison keeps what it has."""

    def __init__(self, file: TextIO, card: str) -> None:
        self.file = file
        print(f"# {card}", file=file)
        print(",".join(column.name for column in fields(Row)), file=file, flush=True)

    def add(self, rows: Iterable[Row]) -> None:
        csv.writer(self.file, lineterminator="\n").writerows(map(astuple, rows))
        self.file.flush()

    def fail(self, message: str) -> None:
        print(FAILURE + message, file=self.file, flush=True)


def load(paths: Iterable[Path]) -> Results:
    results = Results()
    for path in paths:
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
            if line.startswith(FAILURE):
                results.failures.append(line.removeprefix(FAILURE))
            elif line.startswith("#"):
                card = line.lstrip("# ").split(";")[0]
                if number == 1 and card not in results.cards:
                    results.cards.append(card)
            elif line.strip() and not line.startswith("stack,"):
                try:
                    results.rows.append(Row.parse(next(csv.reader([line]))))
                except (ValueError, csv.Error) as error:
                    raise CompareError(f"{path}:{number}: not a result: {error}") from error
    return results
