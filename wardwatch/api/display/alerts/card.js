// One patient's open alerts, the related ones together, and the buttons that answer them.

import { grouped, isUnanswered, standing } from "../clinical/alerts.js";
import { place } from "../clinical/beds.js";
import { h } from "../core/dom.js";
import { ago, seconds, sentence } from "../core/format.js";
import { priorityMark } from "../shell/marks.js";
import { askForAnswer } from "./dialog.js";

/** `reasons` is how many of each alert's reasons to give. */
export function alertGroups({ alerts, now }, { reasons }) {
  const row = (alert) =>
    h(
      "div.alert",
      { key: alert.id, "data-kind": alert.kind, "data-state": alert.state },
      priorityMark(alert),
      h("strong.title", null, alert.title),
      h("time.quiet", null, ago(now - seconds(alert.raised))),
      alert.reasons.slice(0, reasons).map(({ text }) => h("p.reason", null, sentence(text))),
      h("p.standing", null, standing(alert)),
      alert.note && h("p.note", null, alert.note),
    );
  return [...grouped(alerts)].map(([group, members]) =>
    h(
      "div.group",
      { key: group, role: "group", "aria-label": group },
      members.length > 1 && h("p.label", null, sentence(group)),
      members.map(row),
    ),
  );
}

export function answerButtons(patient) {
  const button = (selector, action, text) =>
    h(
      selector,
      {
        "aria-label": `${text}: ${place(patient.bed)}`,
        onclick: () => askForAnswer(patient, action),
      },
      text,
    );
  return h(
    "div.buttons",
    null,
    patient.alerts.some(isUnanswered) && button("button.primary", "acknowledge", "Acknowledge"),
    button("button", "snooze", "Snooze"),
  );
}
