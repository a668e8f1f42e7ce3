"""Small charts in SVG. The style sheet gives each mark its colour, by class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from wardwatch.clinical.arrays import Floats

_TOP, _RIGHT, _BOTTOM = 10, 16, 40


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    low: float
    high: float

    @classmethod
    def around(cls, title: str, low: float, high: float, percent: bool = False) -> "Axis":
        """With a few round ticks that enclose the range."""
        rough = (high - low or 1) / 5
        power = 10 ** np.floor(np.log10(rough))
        step = next(m * power for m in (1, 2, 5, 10) if m * power >= rough * (1 - 1e-9))
        first, last = np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)
        at = (step * np.arange(first, max(last, first + 1) + 1) + 0.0).tolist()
        ticks = {t: f"{100 * t:g}%" if percent else f"{t:g}".replace("-", "−") for t in at}
        return cls(title, ticks, at[0], at[-1])

    @classmethod
    def rows(cls, names: Sequence[str]) -> "Axis":
        """The first name, at 0, is on top."""
        return cls("", {float(row): name for row, name in enumerate(names)}, len(names) - 0.5, -0.5)

    def share(self, values: ArrayLike) -> Floats:
        shares: Floats = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return shares.clip(0, 1)


class Chart:
    def __init__(
        self, title: str, x: Axis, y: Axis, size: tuple[int, int] = (340, 270), left: int = 52
    ) -> None:
        self.title, self.x, self.y = title, x, y
        (self._width, self._height), self._left = size, left
        self._marks: list[Markup] = []
        self.legend: dict[str, str] = {}  # by class

    def line(self, x: ArrayLike, y: ArrayLike, style: str, name: str = "") -> None:
        self._path("M" + "L".join(self._points(x, y)), f"line {style}", name)

    def dots(self, x: ArrayLike, y: ArrayLike, style: str, name: str = "") -> None:
        self._path("".join(f"M{point}h0" for point in self._points(x, y)), f"dots {style}", name)

    def upright(self, x: float, style: str, name: str = "") -> None:
        self.line([x, x], [self.y.low, self.y.high], style, name)

    def level(self, y: float, style: str, name: str = "") -> None:
        self.line([self.x.low, self.x.high], [y, y], style, name)

    def __html__(self) -> Markup:
        right, bottom, parts = self._width - _RIGHT, self._height - _BOTTOM, []
        text = Markup('<text x="{:.0f}" y="{:.0f}" text-anchor="{}" class="{}">{}</text>').format
        for at, label in self.x.ticks.items():
            parts.append(text(self._across(at), bottom + 16, "middle", "tick", label))
        for at, label in self.y.ticks.items():
            grid = Markup('<path class="grid" d="M{} {:.1f}H{}"/>')
            parts.append(grid.format(self._left, self._down(at), right))
            parts.append(text(self._left - 6, self._down(at) + 4, "end", "tick", label))
        parts.append(
            text((self._left + right) / 2, self._height - 5, "middle", "axis", self.x.title)
        )
        side = text(-(_TOP + bottom) / 2, 11, "middle", "axis", self.y.title)
        parts.append(Markup('<g transform="rotate(-90)">{}</g>').format(side))
        frame = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
        return frame.format(
            self._width, self._height, self.title, Markup().join(parts + self._marks)
        )

    def _across(self, x: ArrayLike) -> Floats:
        return self._left + self.x.share(x) * (self._width - _RIGHT - self._left)

    def _down(self, y: ArrayLike) -> Floats:
        return _TOP + (1 - self.y.share(y)) * (self._height - _BOTTOM - _TOP)

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        points = np.column_stack([self._across(x), self._down(y)])
        return [f"{a:.1f} {b:.1f}" for a, b in points[np.isfinite(points).all(axis=1)].tolist()]

    def _path(self, path: str, style: str, name: str) -> None:
        if len(path) > 1:
            self._marks.append(Markup('<path class="{}" d="{}"/>').format(style, path))
            if name:
                self.legend[style] = name
