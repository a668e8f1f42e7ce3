// The ward as the server last told it.

import { seconds } from "../core/format.js";
import { byUrgency, hasEnded, isUnanswered } from "./alerts.js";

const NONE = Object.freeze([]);
const SIMULATION_STOPPED_MS = 3 * 60_000;

const calls = (alert) => isUnanswered(alert) && !["moved", "amended"].includes(alert.change);

/** An alert can arrive ahead of its bed, and must be seen all the same. */
const bedFrom = ({ stay, time, raised, ward, bed, patient, simulated }) => ({
  ...{ stay, time, ward, bed, patient, simulated },
  ...{ admitted: raised, monitored: true, readings: {}, estimates: {}, figures: {} },
});

export class Ward {
  beds = new Map(); // by stay
  missed = new Map(); // by id: alerts that came and went while this screen was disconnected
  link = "connecting"; // then "up" or "lost"
  heartbeat = { live: true, problems: [] };
  heardAt = null; // on the server's clock
  snapshots = 0;
  #alerts = new Map(); // stay: its open alerts, the most urgent first
  #movedAt = new Map(); // stay: when its clock last moved, on this browser's clock
  #unseen = new Set(); // ids of alerts that called for someone while disconnected
  #skew = 0;

  /** Whether what is shown can be taken as the present. */
  get current() {
    return this.link === "up" && this.heartbeat.live;
  }

  get serverTime() {
    return Date.now() / 1000 + this.#skew;
  }

  get alerts() {
    return [...this.#alerts.values()].flat();
  }

  alertsOf(stay) {
    return this.#alerts.get(stay) ?? NONE;
  }

  /** A bed with what its views need: its alerts, the time on its own clock, and how fresh it is. */
  patient(bed) {
    const alerts = this.alertsOf(bed.stay);
    const stopped =
      bed.simulated && Date.now() - this.#movedAt.get(bed.stay) > SIMULATION_STOPPED_MS;
    const silent = alerts.some((alert) => alert.kind === "silence");
    return {
      bed,
      alerts,
      stopped,
      now: bed.simulated || bed.discharged ? seconds(bed.time) : this.serverTime,
      current: this.current && !stopped && !silent && !bed.discharged,
    };
  }

  /** Takes in a frame, and returns the alerts in it that newly call for someone. */
  apply(frame) {
    if (frame.time) this.#skew = frame.time - Date.now() / 1000;
    this.heardAt = this.serverTime;
    if (frame.type === "heartbeat") this.heartbeat = frame;
    if (frame.type === "missed") frame.alerts.forEach((alert) => this.#miss(alert));
    if (frame.type !== "snapshot" && frame.type !== "changes") return [];

    const calling = frame.alerts.filter(
      (alert) => calls(alert) && this.#held(alert)?.seq !== alert.seq,
    );
    if (frame.type === "snapshot") {
      const present = new Set(frame.beds.map((bed) => bed.stay));
      [...this.beds.keys()].filter((stay) => !present.has(stay)).forEach(this.#drop, this);
      this.#alerts.clear();
      this.#unseen.clear();
      this.link = "up";
      this.snapshots += 1;
    }
    frame.beds.forEach(this.#place, this);
    frame.alerts.forEach(this.#change, this);
    frame.gone?.forEach(this.#drop, this);
    return calling;
  }

  #held({ stay, id }) {
    return this.alertsOf(stay).find((alert) => alert.id === id);
  }

  #miss(alert) {
    if (calls(alert)) this.#unseen.add(alert.id);
    if (hasEnded(alert) && this.#unseen.has(alert.id)) this.missed.set(alert.id, alert);
  }

  #place(bed) {
    if (this.beds.get(bed.stay)?.time !== bed.time) this.#movedAt.set(bed.stay, Date.now());
    this.beds.set(bed.stay, bed);
  }

  #change(alert) {
    const open = this.alertsOf(alert.stay).filter(({ id }) => id !== alert.id);
    if (!hasEnded(alert)) open.push(alert);
    if (open.length && !this.beds.has(alert.stay)) this.#place(bedFrom(alert));
    this.#alerts.set(alert.stay, open.sort(byUrgency));
  }

  #drop(stay) {
    for (const held of [this.beds, this.#alerts, this.#movedAt]) held.delete(stay);
  }
}
