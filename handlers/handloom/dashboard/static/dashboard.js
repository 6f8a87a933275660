// The server draws every page. These scripts keep it fresh, send its actions and add shortcuts.

import { startActions } from "./actions.js";
import { $, $$, showTimes, wantsAbsoluteTimes } from "./dom.js";
import { startLiveUpdates, toggleLive } from "./live.js";

// The token is in a cookie by now. Keep it out of the history and of copied links, and move
// under the path that the cookie is sent to.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  const root = $(".brand").pathname;
  if (!address.pathname.startsWith(root)) address.pathname = root + address.pathname.slice(1);
  history.replaceState(null, "", address);
  localStorage.setItem("handloom-root", root);
}

// After Back, a browser fills a form with what was typed in it, not with the filters that apply.
addEventListener("pageshow", ({ persisted }) => persisted && $$("form.filters").forEach((form) => form.reset()));

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("handloom-theme", root.dataset.theme);
}

function toggleTimes() {
  localStorage.setItem("handloom-times", wantsAbsoluteTimes() ? "relative" : "absolute");
  applyTimes();
}

function applyTimes() {
  $("#times").setAttribute("aria-pressed", String(wantsAbsoluteTimes()));
  showTimes(document);
}

applyTimes();
startLiveUpdates();
startActions();
$("#reload").addEventListener("click", () => location.reload());
$("#times").addEventListener("click", toggleTimes);
$("#theme").addEventListener("click", toggleTheme);
$("#live").addEventListener("click", toggleLive);
$("#help").addEventListener("click", () => $("#keys").showModal());

// Keyboard

function moveRow(step) {
  const links = $$("main tbody tr").flatMap((row) => row.querySelector("a") ?? []);
  const here = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, here + step))]?.focus();
}

const SHORTCUTS = {
  "/": () => $("#search").focus(),
  "?": () => $("#keys").showModal(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  t: toggleTheme,
  p: toggleLive,
  a: toggleTimes,
};

let previousKey;

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
  const page = previousKey === "g" && $$("nav a[data-key]").find((link) => link.dataset.key === event.key);
  const shortcut = page ? () => page.click() : SHORTCUTS[event.key];
  previousKey = event.key;
  if (!shortcut) return;
  event.preventDefault();
  shortcut();
});
