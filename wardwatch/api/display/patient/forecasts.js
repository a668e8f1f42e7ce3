// Every forecast and score that the patient has. Choosing one shows its history and its reasons.

import { PRIORITIES } from "../clinical/alerts.js";
import { figuresOf, reading } from "../clinical/figures.js";
import { words } from "../clinical/readings.js";
import { h } from "../core/dom.js";
import { clock, seconds } from "../core/format.js";
import { dots, line, runs } from "../core/plot.js";
import { redraw } from "../core/redraw.js";
import { figureValue } from "../shell/marks.js";
import { chart, hoursShown, pointedAt } from "./chart.js";
import { outlook } from "./outlook.js";
import { reasons } from "./reasons.js";

const LEAST_TOP = { points: 4, probability: 0.05 }; // so that a low, steady line looks it

export function forecasts(patient, visit) {
  const all = figuresOf(patient.bed);
  const rows = [...all.filter((row) => !row.points), ...all.filter((row) => row.points)];
  if (!rows.length) return h("p.panel.empty", null, "No forecasts or scores yet");
  const chosen = rows.find((row) => row.name === visit.figure) ?? rows[0];
  const button = (row) => {
    const onclick = () => {
      visit.figure = row.name;
      redraw();
    };
    return h(
      "button.figure",
      {
        key: row.name,
        "data-figure": row.name,
        "data-points": row.points,
        "aria-pressed": String(row === chosen),
        onclick,
      },
      h("span.label", null, row.label, row.horizon && ` ${row.horizon}`),
      figureValue(reading(row, patient.current)),
    );
  };
  return h(
    "section.panel.forecasts",
    { "aria-label": "Forecasts and scores" },
    h("div.figures", null, rows.map(button)),
    history(patient, visit, chosen),
    chosen.points ? missingParts(chosen) : reasons(patient, visit, chosen),
    outlook(patient, visit, chosen),
  );
}

function history(patient, visit, row) {
  const hours = hoursShown(patient, visit);
  const known = (name, { at, figures }) =>
    !reading({ ...row, figure: figures[name] }).unknown && [
      at,
      figures[name].value,
      figures[name].flagged,
    ];
  const present = { at: patient.now, figures: patient.current ? patient.bed.figures : {} };
  const given = runs([...hours, present].map((hour) => known(row.name, hour)));
  const landmarks = hours
    .map((hour) => ({ hour: hour.hour, point: known(row.landmarks, hour) }))
    .filter(({ point }) => point);
  const alerts = patient.changes.filter(
    (alert) =>
      alert.kind === row.alert &&
      ["raised", "worsened"].includes(alert.change) &&
      seconds(alert.time) >= visit.window[0],
  );
  const values = [...given.flat(), ...landmarks.map(({ point }) => point)].map(
    ([, value]) => value,
  );
  const pointed = pointedAt(hours, visit);
  const then = pointed && reading({ ...row, figure: pointed.figures[row.name] });
  const label = `${row.label} ${row.points ? "score" : "risk"} over time`;
  const draw = (x, y, box) => {
    const placed = ([time, value]) => [x(time), y(value)];
    const area = (run) => `${line([[run[0][0], 0], ...run, [run.at(-1)[0], 0]].map(placed))}Z`;
    return [
      h("path.band", { d: given.map(area).join("") }),
      h("path.estimate", { d: given.map((run) => line([run[0], ...run].map(placed))).join("") }),
      h("path.last", {
        d: dots(
          given
            .flat()
            .filter(([, , flagged]) => flagged)
            .map(placed),
        ),
      }),
      landmarks.map(({ hour, point }) => landmark(hour, placed(point), box)),
      alerts.map((alert) => alertFlag(alert, x(seconds(alert.time)), box)),
    ];
  };
  return h(
    "figure.history",
    null,
    h(
      "figcaption.heading",
      null,
      h("h2", null, label),
      h(
        "span.quiet",
        { "aria-live": "polite" },
        pointed && `${then.number ?? then.unknown} at ${clock(pointed.at)}`,
      ),
      h("span.key", { "data-key": "dots" }, "Flagged"),
      row.landmarks && h("span.key", { "data-key": "landmark" }, "Landmark"),
      row.alert && h("span.key", { "data-key": "alert" }, "Alert"),
    ),
    chart(visit, {
      name: "history",
      label,
      hours,
      extent: [0, Math.max(row.points ? LEAST_TOP.points : LEAST_TOP.probability, ...values)],
      format: row.points ? String : (value) => `${Math.round(value * 100)}%`,
      draw,
    }),
  );
}

const landmark = (hour, [x, y], { em }) =>
  h(
    "g.landmark",
    { transform: `translate(${x} ${y})` },
    h("path", { d: `M0 ${-em / 2}L${em / 2} 0 0 ${em / 2} ${-em / 2} 0Z` }),
    h("text", { y: -em, "text-anchor": "middle" }, `${hour} h`),
  );

const alertFlag = (alert, x, { top, bottom, em }) =>
  h(
    "g.flag",
    { "data-priority": alert.priority, transform: `translate(${x} 0)` },
    h("title", null, `${alert.title}, ${clock(seconds(alert.time))}`),
    h("path", { d: `M0 ${top}V${bottom}` }),
    h("rect", { x: -em, y: 0, width: 2 * em, height: 1.3 * em, rx: em / 4 }),
    h("text", { y: 1.15 * em, "text-anchor": "middle" }, PRIORITIES[alert.priority].mark),
  );

const missingParts = ({ figure: { missing = [] } }) =>
  missing.length > 0 &&
  h(
    "p.quiet",
    null,
    `No current reading of ${missing.map(words).join(", ")}: the true score may be higher.`,
  );
