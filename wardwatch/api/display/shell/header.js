// The bar above every page. It counts the whole ward's unanswered alerts, also on a patient's page.

import { PRIORITIES, isUnanswered } from "../clinical/alerts.js";
import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { clockWithSeconds } from "../core/format.js";
import { Resource } from "../core/resource.js";
import { BOARD_LINK, MODELS_LINK, chosenWards, showWard } from "../core/routes.js";
import { forgetToken, prefer } from "../core/session.js";
import { icon, priorityMark } from "./marks.js";
import { allowSound, soundState } from "./sound.js";
import { isDark, toggleTheme } from "./theme.js";

const SOUND_LABELS = { on: "Sound on", off: "Sound off", blocked: "Touch for sound" };
const wards = new Resource(api.wards);

export const brand = () =>
  h(
    "span.brand",
    null,
    h("img", { src: "display/icon.svg", alt: "" }),
    h("span", null, "Wardwatch"),
  );

export function header({ ward, me }) {
  return h(
    "header.bar",
    null,
    brand(),
    wardChooser(ward),
    h("a.counts", { href: BOARD_LINK }, counts(ward)),
    me.role === "admin" && h("a.quiet", { href: MODELS_LINK }, "Model health"),
    soundButton(),
    h(
      "button.plain",
      { "aria-label": "Dark theme", "aria-pressed": String(isDark()), onclick: toggleTheme },
      icon("theme"),
    ),
    h("button.plain", { onclick: signOut }, h("span.me", null, me.name), "Sign out"),
    h("time.clock", null, clockWithSeconds(ward.serverTime)),
  );
}

function wardChooser(ward) {
  const chosen = chosenWards().join(", ");
  const known = wards.at(`${ward.snapshots} ${Math.floor(ward.serverTime / 60)}`) ?? [];
  const names = new Set([...known.map((row) => row.ward), chosen].filter(Boolean));
  return h(
    "select",
    { "aria-label": "Ward", value: chosen, onchange: (event) => showWard(event.target.value) },
    h("option", { value: "" }, "All wards"),
    [...names].map((name) => h("option", { key: name, value: name }, name)),
  );
}

function counts(ward) {
  const waiting = ward.alerts.filter(isUnanswered);
  if (!waiting.length) return ward.current ? "No unanswered alerts" : "Alerts unknown";
  return Object.keys(PRIORITIES).map((priority) => {
    const alerts = waiting.filter((alert) => alert.priority === priority);
    return (
      alerts.length > 0 &&
      h("span.count", null, priorityMark(alerts[0]), `${alerts.length} ${priority}`)
    );
  });
}

function soundButton() {
  const state = soundState();
  // The touch that unblocks sound must not also turn it off.
  const onclick = () => {
    prefer("sound", state === "on" ? "off" : "on");
    allowSound();
  };
  return h(
    "button.plain.sound",
    { onclick },
    icon(state === "on" ? "sound" : "muted"),
    SOUND_LABELS[state],
  );
}

function signOut() {
  forgetToken();
  location.reload();
}
