"""Types of the scripts' options."""

import argparse
from collections.abc import Callable, Collection


def names(choices: Collection[str], apart: Collection[str] = ()) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        typed = [name.strip().lower() for name in text.split(",")]
        for name in typed:
            if name not in [*choices, "all"]:
                raise argparse.ArgumentTypeError(
                    f"'{name}' is not one of {', '.join(choices)}, all"
                )
        return [name for name in choices if name in typed or ("all" in typed and name not in apart)]

    return parse


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)
