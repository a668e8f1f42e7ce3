// What came, against what was forecast, by tenths of risk.

import { h } from "../core/dom.js";
import { dots, line, roundTicks, scale } from "../core/plot.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN] = [360, 270, 54, 40, 14];

export function calibrationChart({ active, shadow, proposal }) {
  const series = [
    ["In use", "path.active", active.performance?.curve],
    ["In shadow", "path.shadow", shadow?.performance?.curve],
    ["As proposed", "path.proposed", proposal?.curve],
  ].filter(([, , curve]) => curve);
  if (!series.length) return null;
  const ticks = roundTicks([0, Math.max(...series.flatMap(([, , curve]) => curve.flat()))]);
  const span = [0, ticks.at(-1)];
  const [x, y] = [scale(span, [LEFT, WIDTH - MARGIN]), scale(span, [HEIGHT - BOTTOM, MARGIN])];
  const placed = (points) => points.map(([predicted, observed]) => [x(predicted), y(observed)]);
  const text = (words, props) => h("text", { "text-anchor": "middle", ...props }, words);
  const label = (tick) => `${Number((100 * tick).toPrecision(3))}%`;
  return h(
    "figure.calibration",
    null,
    h(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Calibration curve" },
      ticks.map((tick) => [
        h("path.rule", { d: `M${LEFT} ${y(tick)}H${WIDTH - MARGIN}` }),
        text(label(tick), { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }),
        text(label(tick), { x: x(tick), y: HEIGHT - BOTTOM + 16 }),
      ]),
      text("Forecast risk", { x: (LEFT + WIDTH) / 2, y: HEIGHT - 4 }),
      text("Share that had the event", {
        x: (BOTTOM - HEIGHT) / 2,
        y: 11,
        transform: "rotate(-90)",
      }),
      h("path.perfect", { d: line(placed(span.map((end) => [end, end]))) }),
      series.map(([, path, curve]) => [
        h(path, { d: line(placed(curve)) }),
        h(`${path}.points`, { d: dots(placed(curve)) }),
      ]),
    ),
    h(
      "figcaption.quiet",
      null,
      [...series, ["Perfect", "path.perfect"]].map(([name, path]) =>
        h("span", null, h("svg", { viewBox: "0 0 24 8" }, h(path, { d: "M1 4H23" })), name),
      ),
    ),
  );
}
