// Any module may ask for the page to be drawn again. Requests are merged.

const ROUTINE_MS = 250;
let draw = () => {};
let frame = 0;
let timer = 0;

export function onRedraw(callback) {
  draw = callback;
}

/** Before the next paint: for alerts and for what the user did. */
export function redraw() {
  frame ||= requestAnimationFrame(() => {
    clearTimeout(timer);
    frame = timer = 0;
    draw();
  });
}

/** Shortly: for the steady stream of readings. */
export function redrawSoon() {
  timer ||= setTimeout(redraw, ROUTINE_MS);
}
