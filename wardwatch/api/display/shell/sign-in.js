// Asks for a token. A wall screen that lost its own says plainly that it shows nothing.

import { h } from "../core/dom.js";
import { chosenWards } from "../core/routes.js";
import { useToken } from "../core/session.js";
import { outageBanner } from "./banner.js";
import { brand } from "./header.js";

export function signIn(refusal) {
  const onsubmit = (event) => {
    event.preventDefault();
    useToken(new FormData(event.target).get("token").trim());
    location.reload();
  };
  return [
    refusal && outageBanner(["Not connected", refusal]),
    h(
      "main.sign-in",
      null,
      h(
        "form.panel",
        { onsubmit },
        h("h1", null, brand()),
        h(
          "label.field",
          null,
          "Access token",
          h("input", {
            name: "token",
            type: "password",
            required: true,
            autocomplete: "off",
            autofocus: true,
          }),
        ),
        h("button.primary", null, "Sign in"),
        refusal &&
          chosenWards().length > 0 &&
          h("a", { href: location.pathname }, "Show this token’s own wards"),
        h(
          "p.quiet",
          null,
          "An administrator makes one with ",
          h("code", null, "wardwatch token create"),
          ".",
        ),
      ),
    ),
  ];
}
