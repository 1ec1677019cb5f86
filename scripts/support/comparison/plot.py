"""Draws a table as an SVG picture: time against size, both logarithmic, a line for each MPI."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from support.comparison.summary import Table, size_label

WIDTH, HEIGHT = 560, 320
LEFT, RIGHT, TOP, BOTTOM = 60, 440, 35, 275
LEGEND_SPACING = 18
POWERS_OF_TWO_BETWEEN_LABELS = 4

# Okabe and Ito's, which colour-blind readers can tell apart. Weft comes first.
COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"]

# The microseconds at each size.
Curve = dict[int, float]


@dataclass(frozen=True)
class Axis:
    least: float
    most: float
    start: int
    end: int

    def place(self, value: float) -> float:
        share = math.log(value / self.least) / math.log(self.most / self.least)
        return round(self.start + share * (self.end - self.start), 1)


class Picture:
    def __init__(self) -> None:
        self.root = ElementTree.Element(
            "svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH), height=str(HEIGHT)
        )
        self.root.set("style", "font: 12px sans-serif; background: white")

    def line(self, points: Sequence[tuple[float, float]], colour: str, width: int = 1) -> None:
        line = ElementTree.SubElement(self.root, "polyline", fill="none", stroke=colour)
        line.set("stroke-width", str(width))
        line.set("points", " ".join(f"{x},{y}" for x, y in points))

    def text(self, x: float, y: float, words: str, anchor: str, colour: str = "black") -> None:
        text = ElementTree.SubElement(self.root, "text", x=str(x), y=str(y), fill=colour)
        text.set("text-anchor", anchor)
        text.text = words


def _curve(table: Table, contender: str) -> Curve:
    return {
        line.size: time
        for line in table.values()
        if line.size and (time := line.median(contender)) is not None
    }


def _draw_size_axis(picture: Picture, sizes: Sequence[int]) -> Axis:
    axis = Axis(min(sizes), max(sizes), LEFT, RIGHT)
    for power in range(0, max(sizes).bit_length(), POWERS_OF_TWO_BETWEEN_LABELS // 2):
        if (size := 1 << power) >= axis.least:
            picture.line([(axis.place(size), TOP), (axis.place(size), BOTTOM)], "#ddd")
            if power % POWERS_OF_TWO_BETWEEN_LABELS == 0:
                picture.text(axis.place(size), BOTTOM + 16, size_label(size), "middle")
    picture.text((LEFT + RIGHT) / 2, BOTTOM + 34, "bytes", "middle")
    return axis


def _draw_time_axis(picture: Picture, times: Sequence[float]) -> Axis:
    powers = range(math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 2)
    axis = Axis(10.0 ** powers[0], 10.0 ** powers[-1], BOTTOM, TOP)
    for time in (10.0**power for power in powers):
        picture.line([(LEFT, axis.place(time)), (RIGHT, axis.place(time))], "#ddd")
        picture.text(LEFT - 6, axis.place(time) + 4, f"{time:.10g}", "end")
    picture.text(LEFT - 6, TOP - 14, "µs", "end")
    return axis


def _draw(title: str, curves: Mapping[str, Curve]) -> Picture:
    picture = Picture()
    picture.text((LEFT + RIGHT) / 2, TOP - 14, title, "middle")
    sizes = _draw_size_axis(picture, [size for curve in curves.values() for size in curve])
    times = _draw_time_axis(picture, [time for curve in curves.values() for time in curve.values()])
    for row, (name, colour) in enumerate(zip(curves, itertools.cycle(COLOURS)), start=1):
        points = [(sizes.place(size), times.place(time)) for size, time in curves[name].items()]
        picture.line(points, colour, width=2)
        picture.text(RIGHT + 12, TOP + row * LEGEND_SPACING, name, "start", colour)
    return picture


def write_plots(folder: Path, tables: Mapping[str, Table], contenders: Sequence[str]) -> None:
    """Leaves out the tables that have fewer than two sizes."""
    for title, table in tables.items():
        curves = {name: curve for name in contenders if len(curve := _curve(table, name)) > 1}
        if curves:
            file = folder / f"{re.sub(r'[^0-9A-Za-z_]+', '-', title)}.svg"
            ElementTree.ElementTree(_draw(title, curves).root).write(file, encoding="utf-8")
