// What this browser remembers: its token and its preferences.

import { redraw } from "./redraw.js";

const TOKEN = "wardwatch.token";

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function useToken(secret) {
  localStorage.removeItem(TOKEN);
  sessionStorage.setItem(TOKEN, secret);
}

/** For a wall screen, which must come back by itself. A person's token goes with the tab. */
export function keepToken() {
  localStorage.setItem(TOKEN, token());
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** Takes the token out of a `#token=` link, and so out of the address bar. */
export function takeTokenFromLink() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!secret) return false;
  useToken(secret);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export const preference = (name) => localStorage.getItem(`wardwatch.${name}`);

export function prefer(name, value) {
  localStorage.setItem(`wardwatch.${name}`, value);
  redraw();
}
