// One bed. Only tiles on the screen, or near it, get their values, so a long board costs little.

import { isUnanswered, tone } from "../clinical/alerts.js";
import { ageAndSex, place, who } from "../clinical/beds.js";
import { figuresOf, reading } from "../clinical/figures.js";
import { VITALS, latestVital, oxygen } from "../clinical/readings.js";
import { h } from "../core/dom.js";
import { age, joined, sentence } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { stayLink } from "../core/routes.js";
import {
  caveatTags,
  figureValue,
  icon,
  notMonitored,
  priorityMark,
  readingValue,
  spoken,
} from "../shell/marks.js";
import { recentHours, trend } from "./trend.js";

const inView = new Set(); // stays
const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      inView[isIntersecting ? "add" : "delete"](target.dataset.stay);
    }
    redraw();
  },
  { scrollMargin: "50%" },
);

function watch(element) {
  observer.observe(element);
  return () => {
    observer.unobserve(element);
    inView.delete(element.dataset.stay);
  };
}

export function tile(patient, { large, showWard }) {
  const { bed, alerts } = patient;
  const filled = large || inView.has(bed.stay);
  return h(
    "a.tile",
    {
      key: bed.stay,
      href: stayLink(bed.stay),
      "data-stay": bed.stay,
      mounted: watch,
      ...tone(alerts[0]),
    },
    h(
      "div.identity",
      null,
      h("h2", null, place(bed)),
      h("span.name", null, joined(showWard && bed.ward, who(bed)) || ageAndSex(bed)),
      h("span.tags", null, caveatTags(patient)),
    ),
    alarm(patient),
    !bed.monitored && notMonitored(),
    bed.monitored && filled && [vitals(patient, large), figures(patient)],
  );
}

function alarm({ alerts }) {
  const [first] = alerts;
  if (!first) return h("p.alarm", null);
  return h(
    "p.alarm",
    tone(first),
    priorityMark(first),
    h("strong", null, first.title),
    alerts.length > 1 && h("span", null, `+${alerts.length - 1}`, spoken("more")),
    first.state !== "raised" &&
      h("span.state", null, !isUnanswered(first) && icon("answered"), sentence(first.state)),
  );
}

function vitals(patient, large) {
  const hours = large ? recentHours(patient) : [];
  const cell = (label, value, below) =>
    h(
      "div.vital",
      null,
      h("span.label", null, label),
      readingValue(value),
      h("span.age", { "data-stale": value?.stale }, value && age(value.elapsed)),
      below,
    );
  return h(
    "div.vitals",
    null,
    VITALS.map((vital) =>
      cell(vital.short, latestVital(patient, vital), large && trend(patient, vital, hours)),
    ),
    large && cell("O₂", oxygen(patient)),
  );
}

function figures({ bed, current }) {
  const rows = figuresOf(bed).filter((row) => row.onBoard);
  return h(
    "div.figures",
    null,
    rows.map((row) =>
      h(
        "span.figure",
        { "data-figure": row.name },
        h("span.label", null, row.points ? row.label : `${row.label} risk`),
        figureValue(reading(row, current)),
      ),
    ),
  );
}
