// What happened to the patient's alerts and settings, the latest first.

import { ANSWERS } from "../clinical/alerts.js";
import { h } from "../core/dom.js";
import { dayAndClock, joined, seconds } from "../core/format.js";

const MOST_ENTRIES = 100;
const CHANGES = { worsened: "got worse", woke: "snooze over", moved: "moved with the patient" };

function ofAlert({ time, title, change, actor, answer, note }) {
  const answered = change === "acknowledged" || change === "snoozed";
  const ended = change === "resolved" || change === "withdrawn";
  const detail = answered ? joined(actor, ANSWERS[answer], note) : ended && note;
  return { time, text: `${title}: ${CHANGES[change] ?? change}`, detail };
}

const ofAudit = ({ time, actor, action, detail, accepted, refusal }) => ({
  time,
  text: accepted ? "Settings changed" : `Refused: ${action}`,
  detail: joined(actor, accepted ? detail : refusal),
});

export function activity(record) {
  // An accepted answer is already among the alert's changes.
  const audits = record?.audit.filter(({ accepted, alert }) => !(accepted && alert)) ?? [];
  const entries = [...(record?.changes.map(ofAlert) ?? []), ...audits.map(ofAudit)]
    .sort((a, b) => seconds(a.time) - seconds(b.time))
    .slice(-MOST_ENTRIES)
    .reverse();
  const row = ({ time, text, detail }) =>
    h(
      "li",
      null,
      h("time", null, dayAndClock(seconds(time))),
      h("span", null, text, detail && h("span.quiet", null, detail)),
    );
  return h(
    "section.panel.activity",
    null,
    h("h2", null, "Activity"),
    entries.length ? h("ol", null, entries.map(row)) : h("p.quiet", null, "Nothing yet"),
  );
}
