// Signs in, follows the ward, and draws the page that the address names.

import { answerDialog } from "./alerts/dialog.js";
import { board } from "./board/board.js";
import { PRIORITIES, byUrgency, isUnanswered } from "./clinical/alerts.js";
import { place } from "./clinical/beds.js";
import { concepts } from "./clinical/readings.js";
import { Ward } from "./clinical/ward.js";
import { api } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { follow } from "./core/feed.js";
import { onRedraw, redraw, redrawSoon } from "./core/redraw.js";
import { chosenStay, chosenWards, showsModels } from "./core/routes.js";
import { forgetToken, keepToken, takeTokenFromLink, token } from "./core/session.js";
import { modelsPage } from "./models/page.js";
import { patientPage } from "./patient/page.js";
import { banner, outage, outageBanner } from "./shell/banner.js";
import { header } from "./shell/header.js";
import { signIn } from "./shell/sign-in.js";
import { allowSound, sound } from "./shell/sound.js";
import { applyTheme } from "./shell/theme.js";

const root = document.getElementById("app");
const app = { ward: new Ward(), me: null, mayAct: false, refusal: null, announcement: "" };

function page() {
  if (!token() || app.refusal) return signIn(app.refusal);
  if (!app.me) return banner(app.ward);
  const stay = chosenStay();
  return [
    header(app),
    banner(app.ward),
    stay ? patientPage(app, stay) : showsModels() ? modelsPage(app) : board(app),
    answerDialog(app),
    h("div.spoken", { "aria-live": "assertive" }, app.announcement),
    h("footer", null, "Research software, not a certified medical device."),
  ];
}

function draw() {
  applyTheme();
  root.toggleAttribute("data-outage", Boolean(outage(app.ward)));
  try {
    render(root, page());
  } catch (error) {
    // A page that froze would go on looking healthy.
    render(root, outageBanner(["The display has failed", "Reload this page."]));
    throw error;
  }
}

/** The title and the tones, which must work in a hidden tab, where nothing is drawn. */
function callForAttention(fresh = false) {
  const fault = app.refusal ? "Not connected" : outage(app.ward)?.[0];
  const waiting = app.refusal ? [] : app.ward.alerts.filter(isUnanswered).sort(byUrgency);
  const priority = waiting[0]?.priority;
  const summary =
    fault ?? (priority && `${PRIORITIES[priority].mark} ${waiting.length} unanswered`);
  document.title = summary ? `${summary} · Wardwatch` : "Wardwatch";
  if (priority || fault) sound(fault && priority !== "high" ? "medium" : priority, fresh);
}

function onFrame(frame) {
  const [calling] = app.ward.apply(frame).sort(byUrgency);
  if (calling)
    app.announcement = `${place(calling)}: ${calling.title}, ${calling.priority} priority`;
  if (calling || frame.type === "heartbeat") callForAttention(Boolean(calling));
  if (frame.type === "changes" && !frame.alerts.length) redrawSoon();
  else redraw();
}

function onLost() {
  app.ward.link = "lost";
  callForAttention();
  redraw();
}

function onRefused(reason) {
  app.refusal = reason;
  redraw();
}

async function connect() {
  try {
    const [me, table] = await Promise.all([api.me(), api.concepts()]);
    Object.assign(concepts, table);
    Object.assign(app, { me, mayAct: me.role !== "display" });
  } catch (error) {
    if (error.status === 401) forgetToken();
    if (error.status === 401 || error.status === 403) return onRefused(error.message);
    setTimeout(connect, 2000);
    return onLost();
  }
  if (!app.mayAct) keepToken();
  follow(chosenWards(), { onFrame, onLost, onRefused });
}

onRedraw(draw);
addEventListener("hashchange", () => (takeTokenFromLink() ? location.reload() : redraw()));
addEventListener("click", allowSound);
setInterval(() => {
  callForAttention();
  redrawSoon();
}, 1000);
takeTokenFromLink();
if (token()) connect();
redraw();
