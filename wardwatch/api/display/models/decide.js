// An admin's buttons. Each says what it will do, and waits to be confirmed.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";

let asked = null; // { key, error }
let made = 0;

/** Changes once a decision has been sent. */
export const revision = () => made;

function ask(question) {
  asked = question;
  redraw();
}

async function confirm(key, send) {
  ask(null);
  await send().catch((error) => ask({ key, error: error.message }));
  made += 1;
  redraw();
}

/** `key` names what is being decided on, so a question lapses when that changes. */
export const decisions = (me) => (key, label, consequence, send) => {
  if (me.role !== "admin") return null;
  if (asked?.key !== key) return h("button", { key, onclick: () => ask({ key }) }, label);
  return h(
    "div.confirm",
    { key, role: "alert" },
    h("span", null, asked.error ? `Not confirmed: ${asked.error}` : consequence),
    !asked.error && h("button.primary", { onclick: () => confirm(key, send) }, "Confirm"),
    h("button", { onclick: () => ask(null), mounted: (button) => button.focus() }, "Cancel"),
  );
};
