// The arithmetic of charts.

export const scale =
  ([low, high], [from, to]) =>
  (value) =>
    from + ((value - low) / (high - low)) * (to - from);

/** The range of the values, widened about its middle to at least `span`. */
export function range(values, span) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const spare = Math.max(0, span - (high - low)) / 2;
  return [low - spare, high + spare];
}

/** A few round numbers that enclose the range. */
export function roundTicks([low, high], most = 5) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.floor(low / step + 1e-9);
  const count = Math.ceil(high / step - 1e-9) - first + 1;
  return Array.from({ length: count }, (_, index) =>
    Number(((first + index) * step).toPrecision(10)),
  );
}

/** Unbroken runs of items. A null ends a run, so a gap in the data is a gap in the line. */
export function runs(items) {
  const found = [[]];
  for (const item of items) {
    if (item) found.at(-1).push(item);
    else found.push([]);
  }
  return found.filter((run) => run.length);
}

export const line = (points) =>
  points.map(([x, y], index) => `${index ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

/** Dots as one path, to be stroked with round caps. */
export const dots = (points) => points.map((point) => `${line([point])}h0`).join("");
