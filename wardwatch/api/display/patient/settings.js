// The settings that change how one patient is scored and alerted on. Each change is audited.

import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { redraw } from "../core/redraw.js";

const SETTINGS = [
  {
    field: "spo2_scale",
    on: 2,
    off: 1,
    label: "SpO₂ scale 2",
    effect: "A prescribed target of 88–92%",
  },
  {
    field: "known_sepsis",
    on: true,
    off: false,
    label: "Known sepsis",
    effect: "No sepsis alerts",
  },
  { field: "comfort_care", on: true, off: false, label: "Comfort care", effect: "No alerts" },
];

/** A stray touch must not silence a patient, so a change waits in `visit.draft` until it is saved. */
export function settings(bed, visit) {
  const draft = (visit.draft ??= {});
  for (const field of Object.keys(draft)) if (draft[field] === bed[field]) delete draft[field];
  const finish = (error) => {
    Object.assign(visit, { draft: {}, settingsError: error?.message });
    redraw();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    visit.settingsError = null;
    api.update(bed.stay, draft).catch(finish);
  };
  const toggle = ({ field, on, off, label, effect }) => {
    const onchange = (event) => {
      draft[field] = event.target.checked ? on : off;
      redraw();
    };
    return h(
      "label.option",
      null,
      h("input", { type: "checkbox", checked: (draft[field] ?? bed[field]) === on, onchange }),
      h("span", null, h("strong", null, label), h("span.quiet", null, effect)),
    );
  };
  return h(
    "form.panel.settings",
    { onsubmit },
    h("h2", null, "For this patient"),
    SETTINGS.map(toggle),
    visit.settingsError &&
      h("p.error", { role: "alert" }, `Not saved. ${sentence(visit.settingsError)}`),
    Object.keys(draft).length > 0 &&
      h(
        "div.buttons",
        null,
        h("button.primary", null, "Save"),
        h("button", { type: "button", onclick: () => finish() }, "Cancel"),
      ),
  );
}
