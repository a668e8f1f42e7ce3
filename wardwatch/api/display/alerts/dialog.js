// Acknowledging and snoozing. The dialog answers alerts as they stood when it opened: the server
// refuses an answer to one that has since got worse, or that someone else answered first.

import { ANSWERS, isUnanswered } from "../clinical/alerts.js";
import { place, who } from "../clinical/beds.js";
import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { joined, sentence } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { priorityMark } from "../shell/marks.js";

const SNOOZES = { 15: "15 min", 30: "30 min", 60: "1 h", 120: "2 h", 240: "4 h" };

let asking = null;
let opened = 0;

export function askForAnswer({ bed, alerts }, action) {
  asking = { key: ++opened, bed, action, alerts: answerable(alerts), errors: [], busy: false };
  redraw();
}

const answerable = (alerts) => (alerts.some(isUnanswered) ? alerts.filter(isUnanswered) : alerts);

export function answerDialog({ ward, me }) {
  if (!asking) return null;
  const { key, bed, action, alerts, errors, busy } = asking;
  const onclose = () => {
    if (asking?.key === key) asking = null;
    redraw();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    if (!asking.busy) send(asking, event.target, ward);
  };
  return h(
    "dialog.answer",
    { key, "aria-labelledby": "answer-title", mounted: (dialog) => dialog.showModal(), onclose },
    h(
      "form",
      { onsubmit },
      h(
        "h2",
        { id: "answer-title" },
        sentence(action),
        h("span.name", null, joined(place(bed), who(bed))),
      ),
      h("fieldset.which", null, h("legend.spoken", null, "Alerts"), alerts.map(alertChoice)),
      options("Reason", "reason", ANSWERS),
      action === "snooze" &&
        options("For how long? Getting worse ends a snooze.", "minutes", SNOOZES),
      h(
        "label.field",
        null,
        "Note (optional)",
        h("input", { name: "note", maxlength: 500, autocomplete: "off" }),
      ),
      h(
        "label.field",
        null,
        `Your name, if you are not ${me.name}`,
        h("input", { name: "by", maxlength: 60, autocomplete: "off" }),
      ),
      h(
        "div",
        { role: "alert" },
        errors.map((text) => h("p.error", null, text)),
      ),
      h(
        "div.buttons",
        null,
        alerts.length > 0 &&
          h("button.primary", { "aria-disabled": String(busy) }, sentence(action)),
        h(
          "button",
          { type: "button", onclick: (event) => event.target.closest("dialog").close() },
          alerts.length ? "Cancel" : "Close",
        ),
      ),
    ),
  );
}

const alertChoice = (alert) =>
  h(
    "label.option",
    { key: alert.id },
    h("input", {
      type: "checkbox",
      name: "alert",
      value: alert.id,
      mounted: (box) => void (box.checked = true),
    }),
    priorityMark(alert),
    h(
      "span",
      null,
      h("strong", null, alert.title),
      h("span.quiet", null, sentence(alert.reasons[0]?.text ?? "")),
    ),
  );

const options = (legend, name, labels) =>
  h(
    "fieldset",
    { "data-name": name },
    h("legend", null, legend),
    Object.entries(labels).map(([value, text]) =>
      h("label.option", null, h("input", { type: "radio", name, value, required: true }), text),
    ),
  );

async function send(request, form, ward) {
  const fields = new FormData(form);
  const chosen = request.alerts.filter((alert) => fields.getAll("alert").includes(alert.id));
  const answer = {
    reason: fields.get("reason"),
    minutes: Number(fields.get("minutes")) || undefined,
    note: fields.get("note").trim() || undefined,
    by: fields.get("by").trim() || undefined,
  };
  Object.assign(request, {
    busy: true,
    errors: chosen.length ? [] : ["Choose at least one alert."],
  });
  redraw();
  const results = await Promise.allSettled(
    chosen.map((alert) => api.answer(alert, request.action, answer)),
  );
  const failed = new Set();
  results.forEach(({ status, reason }, index) => {
    if (status === "fulfilled") return;
    failed.add(chosen[index].id);
    request.errors.push(`${chosen[index].title}: not recorded. ${sentence(reason.message)}`);
  });
  request.busy = false;
  if (!request.errors.length) form.closest("dialog").close();
  // What failed is offered again as it now stands.
  else if (failed.size)
    request.alerts = ward.alertsOf(request.bed.stay).filter(({ id }) => failed.has(id));
  redraw();
}
