// What a forecast tells of itself beyond its reasons: the risk of each part, and where it looked.

import { percent } from "../clinical/figures.js";
import { h } from "../core/dom.js";

const PARTS = {
  hypotension: "Low pressure",
  vasopressor: "Vasopressor started",
  hypoxaemia: "Low SpO₂",
  ventilation: "Ventilation started",
  consciousness: "GCS falls",
  death: "Death",
};

export const workings = ({ details = {} }) => [parts(details), attention(details.attention)];

function parts(details) {
  // A part that does not count for this patient has a risk of exactly 0.
  const counted = Object.entries(PARTS)
    .map(([part, label]) => ({ part, label, risk: details[`part.${part}`]?.[0] }))
    .filter(({ risk }) => risk > 0)
    .sort((a, b) => b.risk - a.risk);
  const item = ({ part, label, risk }) =>
    h("div", { key: part, "data-part": part }, h("dt", null, label), h("dd", null, percent(risk)));
  return counted.length > 0 && h("dl.parts", null, counted.map(item));
}

/** `shares` run from this hour backwards. */
function attention(shares) {
  if (!shares) return null;
  const most = Math.max(...shares);
  const when = (back) => (back ? `${back} h ago` : "this hour");
  const column = (share, back) => {
    const height = (10 * share) / most;
    return h(
      "rect",
      { x: shares.length - back - 0.9, y: 10 - height, width: 0.8, height },
      h("title", null, `${percent(share)} on ${when(back)}`),
    );
  };
  return h(
    "figure.attention",
    null,
    h(
      "svg",
      {
        viewBox: `0 0 ${shares.length} 10`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `Most attention, ${percent(most)}, went to ${when(shares.indexOf(most))}`,
      },
      shares.map(column),
    ),
    h(
      "figcaption.quiet",
      null,
      h("span", null, when(shares.length - 1)),
      h("span", null, "Hours that drew attention"),
      h("span", null, "now"),
    ),
  );
}
