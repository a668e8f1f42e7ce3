// The ward board: every bed as a tile, beside the list of alerts.

import { alertList } from "../alerts/list.js";
import { byPlace, inOrderOfUrgency } from "../clinical/beds.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { prefer, preference } from "../core/session.js";
import { choices } from "../shell/choices.js";
import { tile } from "./tile.js";

const MOST_LARGE_TILES = 12;

export function board(app) {
  const { ward } = app;
  if (!ward.snapshots) return h("main.empty", null, "Connecting…");
  const patients = inOrderOfUrgency([...ward.beds.values()].map((bed) => ward.patient(bed)));
  const wards = new Set(patients.map(({ bed }) => bed.ward));
  const order = preference("order") ?? "urgency";
  const layout = { large: patients.length <= MOST_LARGE_TILES, showWard: wards.size > 1 };
  const title = layout.showWard ? counted(wards.size, "ward") : ([...wards][0] ?? "Beds");
  return h(
    "main.board",
    null,
    alertList(app, patients, layout),
    h(
      "section.beds",
      { "aria-label": "Beds" },
      h(
        "div.heading",
        null,
        h("h1", null, title),
        h("span.quiet", null, counted(patients.length, "bed")),
        choices("Order of beds", { urgency: "By urgency", place: "By bed" }, order, (value) =>
          prefer("order", value),
        ),
      ),
      patients.length === 0 && h("p.empty", null, "No patients are admitted."),
      h(
        "div.tiles",
        { "data-large": layout.large },
        (order === "place" ? patients.toSorted(byPlace) : patients).map((patient) =>
          tile(patient, layout),
        ),
      ),
    ),
  );
}
