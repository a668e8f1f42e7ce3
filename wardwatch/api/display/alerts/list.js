// The alerts beside the board: a card for each patient who has any.

import { isUnanswered, tone } from "../clinical/alerts.js";
import { place, who } from "../clinical/beds.js";
import { h } from "../core/dom.js";
import { clock, counted, joined, seconds } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { stayLink } from "../core/routes.js";
import { priorityMark } from "../shell/marks.js";
import { alertGroups, answerButtons } from "./card.js";

const MOST_CARDS = 30;

export function alertList({ ward, mayAct }, patients, { showWard }) {
  const alerted = patients.filter(({ alerts }) => alerts.length);
  const open = ward.alerts;
  return h(
    "section.alerts",
    { "aria-label": "Alerts" },
    h(
      "div.heading",
      null,
      h("h2", null, "Alerts"),
      open.length > 0 &&
        h("span.quiet", null, `${open.filter(isUnanswered).length} unanswered of ${open.length}`),
    ),
    h(
      "div.cards",
      null,
      ward.missed.size > 0 && missed(ward.missed),
      alerted.length === 0 &&
        h("p.empty", null, ward.current ? "No open alerts" : "Alerts unknown"),
      alerted.slice(0, MOST_CARDS).map((patient) => card(patient, mayAct, showWard)),
      alerted.length > MOST_CARDS &&
        h(
          "p.empty",
          null,
          `${counted(alerted.length - MOST_CARDS, "more bed")} with alerts on the board`,
        ),
    ),
  );
}

function card(patient, mayAct, showWard) {
  const { bed, alerts } = patient;
  return h(
    "article.card",
    { key: bed.stay, ...tone(alerts[0]) },
    h(
      "h3",
      null,
      h("a", { href: stayLink(bed.stay) }, place(bed)),
      h("span.name", null, joined(showWard && bed.ward, who(bed))),
      bed.simulated && h("span.tag", null, "Simulated"),
    ),
    alertGroups(patient, { reasons: 1 }),
    mayAct && alerts.some(isUnanswered) && answerButtons(patient),
  );
}

function missed(alerts) {
  const dismiss = () => {
    alerts.clear();
    redraw();
  };
  const row = (alert) =>
    h(
      "div.alert",
      { key: alert.id },
      priorityMark(alert),
      h("a.title", { href: stayLink(alert.stay) }, `${place(alert)}: ${alert.title}`),
      h(
        "p.standing",
        null,
        `Raised ${clock(seconds(alert.raised))}, ${alert.state} ${clock(seconds(alert.time))}`,
      ),
    );
  return h(
    "article.card.missed",
    null,
    h("h3", null, "Came and went while disconnected"),
    [...alerts.values()].map(row),
    h("div.buttons", null, h("button", { onclick: dismiss }, "Dismiss")),
  );
}
