// Says, across the whole screen, when what is shown cannot be trusted.

import { h } from "../core/dom.js";
import { clockWithSeconds, sentence } from "../core/format.js";
import { icon } from "./marks.js";

/** `[headline, detail]` while the ward is not current. */
export function outage({ link, heartbeat, heardAt }) {
  if (link === "connecting") return null;
  if (link === "lost") {
    const since = heardAt ? `Nothing has arrived since ${clockWithSeconds(heardAt)}. ` : "";
    return ["Connection lost", `${since}New alerts cannot be shown. Reconnecting…`];
  }
  return heartbeat.live
    ? null
    : ["Monitoring has stopped", "Values are not current, and no new alerts are raised."];
}

export const outageBanner = ([headline, detail]) =>
  h(
    "div.outage",
    { role: "alert" },
    icon("warning"),
    h("strong", null, headline),
    h("span", null, detail),
  );

export function banner(ward) {
  const fault = outage(ward);
  const problems = ward.link === "up" ? ward.heartbeat.problems : [];
  return h(
    "div.banners",
    null,
    fault && outageBanner(fault),
    problems.map((text) => h("p.problem", { role: "status" }, icon("warning"), sentence(text))),
  );
}
