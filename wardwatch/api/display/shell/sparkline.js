// A line without axes, for the shape of a trend.

import { h } from "../core/dom.js";
import { line, range, scale } from "../core/plot.js";

/** `points` are [time, value]. The height stands for at least `span`, so a steady value looks flat. */
export function sparkline(points, window, span) {
  const shown = points.filter(([time, value]) => value != null && time >= window[0]);
  const x = scale(window, [0, 100]);
  const y = scale(
    range(
      shown.map(([, value]) => value),
      span,
    ),
    [19, 1],
  );
  return h(
    "svg.sparkline",
    { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path", { d: line(shown.map(([time, value]) => [x(time), y(value)])) }),
  );
}
