// What an alert's fields mean to the reader.

import { clock, joined, seconds } from "../core/format.js";

/** The marks are those of bedside monitors, so that colour never stands alone. */
export const PRIORITIES = {
  high: { rank: 3, mark: "***", label: "High" },
  medium: { rank: 2, mark: "**", label: "Medium" },
  low: { rank: 1, mark: "*", label: "Low" },
};

export const ANSWERS = {
  assessing: "Assessing the patient",
  treating: "Treatment under way",
  doctor_informed: "Doctor informed",
  expected_for_patient: "Expected for this patient",
  artefact: "Artefact",
  other: "Other",
};

export const hasEnded = ({ state }) => state === "resolved" || state === "withdrawn";
export const isUnanswered = ({ state }) => state === "raised" || state === "escalated";

/** Any unanswered alert comes before any answered one; then priority; then escalation. */
export function urgency(alert) {
  if (!alert) return 0;
  const escalated = alert.state === "escalated" ? 0.5 : 0;
  return (isUnanswered(alert) ? 10 : 0) + PRIORITIES[alert.priority].rank + escalated;
}

export const byUrgency = (a, b) => urgency(b) - urgency(a) || seconds(a.raised) - seconds(b.raised);

/** Related alerts together, keeping their order. */
export function grouped(alerts) {
  const groups = new Map();
  for (const alert of alerts) groups.set(alert.group, [...(groups.get(alert.group) ?? []), alert]);
  return groups;
}

/** The attributes that give an element an alert's colour and emphasis. */
export const tone = (alert) => ({
  "data-priority": alert?.priority,
  "data-unanswered": alert && isUnanswered(alert),
});

export function standing({ state, change, actor, answer, until }) {
  if (state === "acknowledged") return joined(`Acknowledged by ${actor}`, ANSWERS[answer]);
  if (state === "snoozed")
    return joined(`Snoozed until ${clock(seconds(until))} by ${actor}`, ANSWERS[answer]);
  if (state === "escalated") return "Escalated: nobody has answered";
  return { worsened: "Got worse", woke: "Snooze over" }[change] ?? "Not yet answered";
}
