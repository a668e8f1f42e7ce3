// Light or dark: the system's choice, until this screen is given its own.

import { prefer, preference } from "../core/session.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const isDark = () =>
  (preference("theme") ?? (systemIsDark.matches ? "dark" : "")) === "dark";
export const toggleTheme = () => prefer("theme", isDark() ? "light" : "dark");

export function applyTheme() {
  const theme = isDark() ? "dark" : "light";
  if (document.documentElement.dataset.theme !== theme)
    document.documentElement.dataset.theme = theme;
}
