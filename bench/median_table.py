"""A Markdown table that is printed a row at a time, as its figures are measured."""

import statistics
from collections.abc import Iterable, Mapping

Row = dict[str, float]


def print_medians(
    heading: str, columns: Mapping[str, str], samples: Iterable[tuple[str, list[Row]]]
) -> list[Row]:
    """Prints and returns each title's medians, and then prints those of all. `columns` has the
    headings by key."""

    def print_row(title: str, rounds: list[Row]) -> Row:
        row = {key: statistics.median(each[key] for each in rounds) for key in columns}
        cells = (f"{value:.{0 if key.endswith('_mib') else 2}f}" for key, value in row.items())
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
        return row

    print(f"| {heading} | {' | '.join(columns.values())} |\n|---|{'--:|' * len(columns)}")
    rows = [print_row(*each) for each in samples]
    print_row("Median", rows)
    return rows
