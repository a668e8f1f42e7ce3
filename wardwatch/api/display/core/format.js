// Times and durations as a nurse reads them. Times are Unix seconds, shown in the browser's zone.

export const HOUR = 3600;

const formatter = (options) => {
  const { format } = new Intl.DateTimeFormat("en-GB", { hourCycle: "h23", ...options });
  return (time) => format(time * 1000);
};

export const seconds = (iso) => Date.parse(iso) / 1000;
export const clock = formatter({ hour: "2-digit", minute: "2-digit" });
export const clockWithSeconds = formatter({ timeStyle: "medium" });
export const day = formatter({ day: "numeric", month: "short" });
export const dayAndClock = (time) => `${day(time)} ${clock(time)}`;

export function duration(elapsed) {
  if (elapsed < HOUR) return `${Math.max(0, Math.floor(elapsed / 60))} min`;
  if (elapsed < 48 * HOUR) return `${Math.floor(elapsed / HOUR)} h`;
  return `${Math.floor(elapsed / (24 * HOUR))} d`;
}

export function age(elapsed) {
  if (elapsed === null) return "stale";
  return elapsed < 60 ? "now" : duration(elapsed);
}

export function ago(elapsed) {
  if (elapsed === null) return "stale";
  return elapsed < 60 ? "just now" : `${duration(elapsed)} ago`;
}

export const sentence = (text) => text.replace(/^[a-z](?![A-Z])/, (first) => first.toUpperCase());
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
