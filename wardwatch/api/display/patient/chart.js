// The frame of a chart over time: its axes, and a cursor that all of the page's charts share.

import { h } from "../core/dom.js";
import { HOUR, clock, day, seconds } from "../core/format.js";
import { roundTicks, scale } from "../core/plot.js";
import { redraw } from "../core/redraw.js";

const HOUR_STEPS = [1, 2, 3, 6, 12, 24, 48, 96, 168, 336];

/** The stay's hours that end within the time shown, each with that end as `at`. */
export const hoursShown = ({ hours }, { window: [start] }) =>
  hours.map((hour) => ({ ...hour, at: seconds(hour.time) })).filter(({ at }) => at > start);

/** The hour under the cursor. */
export const pointedAt = (hours, { cursor }) => hours.find(({ at }) => at === cursor);

/** `draw(x, y, box)` gives the marks; `extent` is the range of values that must fit. */
export function chart(visit, { name, label, hours, extent, format = String, draw }) {
  const measure = (element) => {
    const observer = new ResizeObserver(([{ contentRect }]) => {
      visit.sizes.set(name, {
        ...contentRect.toJSON(),
        em: parseFloat(getComputedStyle(element).fontSize),
      });
      redraw();
    });
    observer.observe(element);
    return () => observer.disconnect();
  };
  const { width, height, em } = visit.sizes.get(name) ?? { width: 300, height: 100, em: 12 };
  const box = { left: 3 * em, right: width - em, top: em, bottom: height - 1.9 * em, em };
  const ticks = roundTicks(extent);
  const x = scale(visit.window, [box.left, box.right]);
  const y = scale([ticks[0], ticks.at(-1)], [box.bottom, box.top]);

  const point = (time) => {
    visit.cursor = time;
    redraw();
  };
  const onpointermove = (event) => {
    const offset = event.clientX - event.currentTarget.getBoundingClientRect().left;
    const distance = ({ at }) => Math.abs(x(at) - offset);
    point(hours.toSorted((a, b) => distance(a) - distance(b))[0]?.at);
  };
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const place = hours.findIndex(({ at }) => at === visit.cursor);
    point(hours[Math.max(0, (place < 0 ? hours.length : place) + step)]?.at);
  };
  const leave = () => point(null);
  return h(
    "div.chart",
    {
      role: "img",
      "aria-label": `${label}. The left and right arrow keys step through the hours.`,
      tabindex: 0,
      mounted: measure,
      onpointermove,
      onkeydown,
      onpointerleave: leave,
      onblur: leave,
    },
    h(
      "svg",
      null,
      ticks.map((tick) => [
        h("path.grid", { d: `M${box.left} ${y(tick)}H${box.right}` }),
        h(
          "text",
          { x: box.left - em / 2, y: y(tick) + em / 3, "text-anchor": "end" },
          format(tick),
        ),
      ]),
      timeTicks(visit.window, (box.right - box.left) / (5 * em)).map((time) =>
        h(
          "text",
          { x: x(time), y: height - em / 3, "text-anchor": "middle" },
          clock(time) === "00:00" ? day(time) : clock(time),
        ),
      ),
      visit.cursor && h("path.cursor", { d: `M${x(visit.cursor)} ${box.top}V${box.bottom}` }),
      draw(x, y, box),
    ),
  );
}

/** Round local times, no more than `most` of them. */
function timeTicks([start, end], most) {
  const step =
    HOUR_STEPS.find((hours) => (end - start) / (hours * HOUR) <= most) ?? HOUR_STEPS.at(-1);
  const date = new Date(start * 1000);
  date.setHours(0, 0, 0, 0);
  const ticks = [];
  for (let hour = 0; ; hour += step) {
    const time = new Date(date).setHours(hour) / 1000;
    if (time > end) return ticks;
    if (time >= start) ticks.push(time);
  }
}
