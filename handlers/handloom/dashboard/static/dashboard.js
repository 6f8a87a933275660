// The server draws every page. This script keeps the page fresh, sends its actions to the
// JSON API and adds keyboard shortcuts.

const REFRESH_MS = 2000;
const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];

// The token is in a cookie by now. Keep it out of the history and of copied links, and move
// under the path that the cookie is sent to.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  const root = $(".brand").pathname;
  if (!address.pathname.startsWith(root)) address.pathname = root + address.pathname.slice(1);
  history.replaceState(null, "", address);
}

// Live updates

/** Make `old` look like `fresh` in place, so that focus, scrolling and open details survive. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.static !== undefined) return;
  // A row is replaced, never rewritten: a focused button must not come to mean another job.
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id || old.dataset?.post !== fresh.dataset?.post) {
    return old.replaceWith(fresh);
  }
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((node, index) => (olds[index] ? patch(olds[index], node) : old.append(node)));
  olds.slice(freshes.length).forEach((node) => node.remove());
}

let latestRefresh = 0;

async function refresh() {
  const thisRefresh = ++latestRefresh;
  const response = await fetch(location.href).catch(() => null);
  const text = await response?.text().catch(() => "");
  if (thisRefresh !== latestRefresh) return;
  const main = new DOMParser().parseFromString(text, "text/html").querySelector("#main");
  showStatus(main ? "" : "Offline");
  if (!main) return;
  const focused = document.activeElement;
  const row = focused.closest("tr[id]")?.id;
  patch($("#main"), main);
  if (!focused.isConnected) (document.getElementById(row)?.querySelector("a") ?? $("#main")).focus({ preventScroll: true });
}

const isLive = () => $("#live").getAttribute("aria-pressed") === "true";

function showStatus(trouble) {
  $("#live").classList.toggle("offline", Boolean(trouble));
  $("#live span").textContent = trouble || (isLive() ? "Live" : "Paused");
}

// Rows must not move under a pointer that is on its way to one of them.
let aimedAt = 0;
document.addEventListener("pointermove", ({ target }) => {
  if (target.closest?.("tbody")) aimedAt = Date.now();
});

async function keepFresh() {
  const busy = $("dialog[open]") || !getSelection().isCollapsed || Date.now() - aimedAt < REFRESH_MS;
  if (isLive() && !document.hidden && !busy) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

setTimeout(keepFresh, REFRESH_MS);

// Actions

function confirmed(question, verb) {
  const dialog = $("#confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

let toastTimer;

function toast(message, ok) {
  $("#toast").textContent = message;
  $("#toast").className = ok ? "shown" : "shown bad";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").className = ""), 5000);
}

async function act(button) {
  const { post, confirm, then } = button.dataset;
  if (button.ariaBusy || (confirm && !(await confirmed(confirm, button.textContent.trim())))) return;
  button.ariaBusy = "true";
  const response = await fetch(post, { method: "POST", headers: { "X-Handloom-Action": "1" } }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  button.ariaBusy = null;
  toast(reply?.message ?? reply?.error ?? "The dashboard did not accept that. Reload the page.", response?.ok);
  if (response?.ok && then) location.assign(then);
  else await refresh();
}

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("handloom-theme", root.dataset.theme);
}

function toggleLive() {
  $("#live").setAttribute("aria-pressed", String(!isLive()));
  showStatus("");
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-post]");
  if (button) act(button);
});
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
