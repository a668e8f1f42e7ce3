// Alarm tones: bursts of 10, 3 and 1 pulses for high, medium and low priority.

import { preference } from "../core/session.js";

const FIVE = [0, 0.2, 0.4, 0.85, 1.05];
const BURSTS = {
  high: { pulses: [...FIVE, ...FIVE.map((start) => start + 1.8)], pitch: 880, every: 10 },
  medium: { pulses: [0, 0.35, 0.7], pitch: 660, every: 25 },
  low: { pulses: [0], pitch: 520, every: 60 },
};

let audio = null;
let last = { at: -Infinity, pulses: 0 };

/** "off", "on", or "blocked" while the browser waits for a first touch. */
export function soundState() {
  if (preference("sound") !== "on") return "off";
  audio ??= new AudioContext();
  return audio.state === "running" ? "on" : "blocked";
}

export function allowSound() {
  if (soundState() === "blocked") audio.resume();
}

/** Sounds a burst if one is due. A `fresh` alarm cuts the wait short, but never overlaps its like. */
export function sound(priority, fresh = false) {
  if (soundState() !== "on") return;
  const { pulses, pitch, every } = BURSTS[priority];
  const wait = pulses.length > last.pulses ? 0 : fresh ? 4 : every;
  if (audio.currentTime - last.at < wait) return;
  last = { at: audio.currentTime, pulses: pulses.length };
  for (const start of pulses) pulse(audio.currentTime + start, pitch);
}

function pulse(start, frequency) {
  const tone = new OscillatorNode(audio, { type: "triangle", frequency });
  const volume = new GainNode(audio, { gain: 0 });
  volume.gain.setTargetAtTime(0.35, start, 0.008);
  volume.gain.setTargetAtTime(0, start + 0.11, 0.012);
  tone.connect(volume).connect(audio.destination);
  tone.start(start);
  tone.stop(start + 0.2);
}
