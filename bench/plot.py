"""Draws the speeds in the benchmark's JSON file as an SVG picture."""

import argparse
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

GROUPS = {"speed": "Batch 1", "batch-8": "Batch 8", "held-out": "Not profiled, batch 1"}
# The other peers are so much slower that they would squeeze these into a corner.
COLOURS = {"ONNX Runtime": "#0b62a4", "OpenVINO": "#c25e00"}
TICKS = (0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16)
MEAN = "Geometric mean"
LABEL_WIDTH, PANEL_WIDTH, FIGURE_WIDTH, ROW_HEIGHT, TOP = 170, 260, 50, 22, 84

Speed = dict[str, float] | None  # A Summary of report.py.


@dataclass(frozen=True)
class Row:
    """A group's heading if it has no speeds, which are by number of threads and then by peer."""

    title: str
    speeds: dict[int, dict[str, Speed]]


def rows_of(document: dict[str, Any]) -> list[Row]:
    rows = []
    for part, heading in GROUPS.items():
        by_title: dict[str, dict[int, dict[str, Speed]]] = {}
        for report in document.get(part, []):
            for title, speeds in _speeds(report):
                by_title.setdefault(title, {})[report["threads"]] = speeds
        if by_title:
            rows += [Row(heading, {}), *(Row(*item) for item in by_title.items())]
    return rows


def _speeds(report: dict[str, Any]) -> Iterator[tuple[str, dict[str, Speed]]]:
    against = {peer: speeds for peer, speeds in report["against"].items() if peer in COLOURS}
    for name, title in report["titles"].items():
        yield title, {peer: speeds["models"][name] for peer, speeds in against.items()}
    yield MEAN, {peer: speeds["geometric_mean"] for peer, speeds in against.items()}


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def _panel(rows: list[Row], threads: int, left: int, low: float, high: float) -> Iterator[str]:
    def x(speed: float) -> float:
        return left + PANEL_WIDTH * math.log(speed / low) / math.log(high / low)

    height = ROW_HEIGHT * len(rows)
    yield _text(left, TOP - 24, f"{threads} thread{'s' * (threads > 1)}", 'font-weight="bold"')
    yield f'<rect x="{left}" y="{TOP}" width="{x(1) - left:.1f}" height="{height}" fill="#fdeeee"/>'
    for tick in (tick for tick in TICKS if low <= tick <= high):
        yield _line(x(tick), TOP, x(tick), TOP + height, "#333" if tick == 1 else "#ddd")
        for edge in (TOP - 6, TOP + height + 14):
            yield _text(x(tick), edge, f"{tick:g}", 'text-anchor="middle" font-size="11"')
    for number, row in enumerate(rows):
        speeds = row.speeds.get(threads, {})
        for place, (peer, speed) in enumerate(speeds.items()):
            y = TOP + ROW_HEIGHT * (number + 0.5) + 9 * (place - (len(speeds) - 1) / 2)
            colour = COLOURS[peer]
            figure = f"{speed['median']:.2f}" if speed else "none"
            yield _text(left + PANEL_WIDTH + 6, y + 3, figure, f'fill="{colour}" font-size="10"')
            if speed:
                yield _line(x(speed["lowest"]), y, x(speed["highest"]), y, colour)
                yield f'<circle cx="{x(speed["median"]):.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'


def draw(document: dict[str, Any]) -> str:
    rows = rows_of(document)
    drawn = [
        (threads, peer, speed)
        for row in rows
        for threads, speeds in row.speeds.items()
        for peer, speed in speeds.items()
        if speed
    ]
    if not drawn:
        raise ValueError(f"it has no speeds; run one of the parts {', '.join(GROUPS)} with --json")
    low = min(0.75, *(speed["lowest"] for *_, speed in drawn)) / 1.05
    high = max(1.5, *(speed["highest"] for *_, speed in drawn)) * 1.05
    panels = sorted({threads for threads, *_ in drawn})
    width = LABEL_WIDTH + max(2, len(panels)) * (PANEL_WIDTH + FIGURE_WIDTH)
    height = TOP + ROW_HEIGHT * len(rows) + 24

    shapes = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(10, 20, "Tenon's speed, as a multiple of that of", 'font-weight="bold"'),
        _text(10, 38, "Medians of the rounds, with their range. Tenon is slower in the red area."),
    ]
    for place, peer in enumerate(dict.fromkeys(peer for _, peer, _ in drawn)):
        style = f'fill="{COLOURS[peer]}" font-weight="bold"'
        shapes.append(_text(290 + 125 * place, 20, f"● {peer}", style))
    for number, row in enumerate(rows):
        style = 'font-style="italic"' if row.title == MEAN else ""
        x, style = (20, style) if row.speeds else (10, 'font-weight="bold"')
        shapes.append(_text(x, TOP + ROW_HEIGHT * (number + 0.5) + 4, row.title, style))
    for place, threads in enumerate(panels):
        left = LABEL_WIDTH + place * (PANEL_WIDTH + FIGURE_WIDTH)
        shapes += _panel(rows, threads, left, low, high)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.plot", description=__doc__)
    parser.add_argument("json", type=Path, help="what `python -m bench --json` wrote")
    parser.add_argument("svg", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.svg.write_text(draw(json.loads(arguments.json.read_bytes())), encoding="utf-8")
    except (OSError, ValueError) as error:
        parser.exit(1, f"cannot draw {arguments.json}: {error}\n")


if __name__ == "__main__":
    main()
