// Laboratory results as a flowsheet: the latest of each, then the hours in which any were drawn.

import { concepts, latest, number } from "../clinical/readings.js";
import { h } from "../core/dom.js";
import { ago, clock, day, sentence } from "../core/format.js";
import { readingValue } from "../shell/marks.js";
import { sparkline } from "../shell/sparkline.js";
import { hoursShown } from "./chart.js";

export function labs(patient, visit) {
  const codes = Object.keys(concepts).filter(
    (code) => concepts[code].kind === "lab" && patient.bed.readings[code],
  );
  const drawn = hoursShown(patient, visit)
    .filter((hour) => codes.some((code) => code in hour.values))
    .reverse();
  const column = (...content) => h("th", { scope: "col" }, content);
  const row = (code) => {
    const reading = latest(patient, code);
    const points = drawn.map(({ at, values }) => [at, values[code]]);
    return h(
      "tr",
      { key: code },
      h(
        "th",
        { scope: "row" },
        sentence(concepts[code].label),
        h("span.quiet", null, concepts[code].unit),
      ),
      h("td", null, readingValue(reading)),
      h("td.quiet", null, ago(reading.elapsed)),
      h("td.trend", null, sparkline(points, visit.window, Math.abs(reading.value) / 5 || 1)),
      drawn.map(({ values }) => h("td", null, code in values && number(code, values[code]))),
    );
  };
  const heads = [
    column("Test"),
    column("Latest"),
    column("Drawn"),
    column("Trend"),
    drawn.map(({ at }) => column(`${day(at)}, by ${clock(at)}`)),
  ];
  return h(
    "section.panel",
    null,
    h("div.heading", null, h("h2", null, "Laboratory")),
    codes.length === 0
      ? h("p.quiet", null, "No results yet")
      : h(
          "div.flowsheet",
          { tabindex: 0, role: "group", "aria-label": "Laboratory results" },
          h(
            "table",
            null,
            h("thead", null, h("tr", null, heads)),
            h("tbody", null, codes.map(row)),
          ),
        ),
  );
}
