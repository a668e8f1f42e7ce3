// Why a forecast stands where it does: each input's push on the log-odds, as a bar.

import { percent, reading } from "../clinical/figures.js";
import { h } from "../core/dom.js";
import { clock, counted, seconds, sentence } from "../core/format.js";
import { spoken } from "../shell/marks.js";
import { workings } from "./workings.js";

const MOST_BARS = 6;
const LEAST_SCALE = 0.5; // log-odds, so that slight pushes look slight

export function reasons(patient, visit, row) {
  const { unknown } = reading(row, patient.current);
  const explained = !unknown && visit.explained.at(visit.version);
  const explanation = explained?.explanations?.find(({ name }) => name === row.name);
  const absent = unknown
    ? `No forecast: ${unknown.toLowerCase()}.`
    : (visit.explained.error?.message ?? "Working out the reasons…");
  return h(
    "div.reasons",
    null,
    h(
      "div.heading",
      null,
      h("h2", null, "Why"),
      explanation &&
        h("span.quiet", null, `${percent(explanation.value)} at ${clock(seconds(explained.time))}`),
      explanation && h("span.axis", null, h("span", null, "lowers"), h("span", null, "raises")),
    ),
    explanation ? bars(explanation.reasons) : h("p.quiet", null, absent),
    explanation && workings(explanation),
  );
}

function bars(all) {
  const strongest = all.toSorted((a, b) => Math.abs(b.weight) - Math.abs(a.weight));
  const shown = strongest.slice(0, MOST_BARS).sort((a, b) => b.weight - a.weight);
  const rest = strongest.slice(MOST_BARS);
  if (rest.length) {
    shown.push({
      text: counted(rest.length, "other input"),
      weight: rest.reduce((sum, { weight }) => sum + weight, 0),
    });
  }
  const longest = Math.max(LEAST_SCALE, ...shown.map(({ weight }) => Math.abs(weight)));
  const bar = ({ text, weight }) => {
    const width = (Math.abs(weight) / longest) * 50;
    return h(
      "li",
      null,
      h("span", null, sentence(text), spoken(weight > 0 ? "raises the risk" : "lowers the risk")),
      h(
        "svg",
        { viewBox: "0 0 100 10", preserveAspectRatio: "none", "aria-hidden": "true" },
        h("rect", {
          "data-raises": weight > 0,
          x: weight > 0 ? 50 : 50 - width,
          y: 2,
          width,
          height: 6,
        }),
        h("path", { d: "M50 0V10" }),
      ),
    );
  };
  return h("ol", null, shown.map(bar));
}
