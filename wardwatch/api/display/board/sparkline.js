// A vital's last 12 hours, in a strip below its value.

import { hoursClosed } from "../clinical/beds.js";
import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { HOUR, seconds } from "../core/format.js";
import { Resource } from "../core/resource.js";
import { line, range, scale } from "../core/plot.js";

const HOURS = 12;
const MOST_KEPT = 100;
const histories = new Map(); // stay: Resource

export function recentHours({ bed }) {
  if (!histories.has(bed.stay)) {
    if (histories.size >= MOST_KEPT) histories.delete(histories.keys().next().value);
    histories.set(bed.stay, new Resource(() => api.stay(bed.stay, HOURS)));
  }
  return histories.get(bed.stay).at(hoursClosed(bed))?.hours ?? [];
}

export function sparkline({ bed, now }, { code, span }, hours) {
  const points = hours.map((hour) => [seconds(hour.time) - HOUR / 2, hour.values[code]]);
  const [value, time] = bed.readings[code] ?? [];
  if (time > points.at(-1)?.[0]) points.push([time, value]);
  const shown = points.filter(([at, level]) => level != null && at >= now - HOURS * HOUR);
  const x = scale([now - HOURS * HOUR, now], [0, 100]);
  // A least span keeps a steady patient's line flat.
  const y = scale(
    range(
      shown.map(([, level]) => level),
      span,
    ),
    [19, 1],
  );
  return h(
    "svg.sparkline",
    { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path", { d: line(shown.map(([at, level]) => [x(at), y(level)])) }),
  );
}
