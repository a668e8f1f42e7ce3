import { h } from "../core/dom.js";

/** The first cell of each row is its heading. */
export const table = (headings, rows) =>
  h(
    "table",
    null,
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        headings.map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    h(
      "tbody",
      null,
      rows.map(([first, ...cells]) =>
        h(
          "tr",
          null,
          h("th", { scope: "row" }, first),
          cells.map((cell) => h("td", null, cell)),
        ),
      ),
    ),
  );
