// A vital's last 12 hours, in a strip below its value.

import { hoursClosed } from "../clinical/beds.js";
import { api } from "../core/api.js";
import { HOUR, seconds } from "../core/format.js";
import { Resource } from "../core/resource.js";
import { sparkline } from "../shell/sparkline.js";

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

export function trend({ bed, now }, { code, span }, hours) {
  const points = hours.map((hour) => [seconds(hour.time) - HOUR / 2, hour.values[code]]);
  const [value, time] = bed.readings[code] ?? [];
  if (time > points.at(-1)?.[0]) points.push([time, value]);
  return sparkline(points, [now - HOURS * HOUR, now], span);
}
