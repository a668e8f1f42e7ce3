// A row of buttons of which one is pressed.

import { h } from "../core/dom.js";

export const choices = (label, options, chosen, choose) =>
  h(
    "div.choices",
    { role: "group", "aria-label": label },
    Object.entries(options).map(([value, text]) =>
      h("button", { "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text),
    ),
  );
