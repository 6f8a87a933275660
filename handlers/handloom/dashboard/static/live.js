// Keeps the page fresh, says how old it is when it is not, and carries a search on to its end.

import { $, $$, patch, showTimes } from "./dom.js";

const REFRESH_MS = 2000;
const STALE_MS = 5000;
const TIMEOUT_MS = 30_000;
const FULL_PAGE = 50;

export const SIGN_IN = "Your sign-in has ended. Reload the page to sign in again.";
const TROUBLES = {
  "Offline": "The dashboard cannot be reached.",
  "Store unavailable": "The store is unavailable.",
  "Signed out": SIGN_IN,
};

/** A login page in front of the dashboard answers with a redirect. */
export const isSignedOut = (response) => response.type === "opaqueredirect" || [401, 403].includes(response.status);

let loadedAt = Date.now();
let trouble = document.body.dataset.status === "503" ? "Store unavailable" : "";
let isHeld = false;
let isExtended = false;

const isLive = () => $("#live").getAttribute("aria-pressed") === "true";

function showStatus() {
  const age = Date.now() - loadedAt;
  const isStale = age >= STALE_MS;
  const status = trouble || (!isLive() ? "Paused" : !isStale ? "Live" : isHeld ? "Held" : "No reply");
  const seconds = Math.floor(age / 1000);
  const old = seconds < 120 ? `${seconds}s old` : `${Math.floor(seconds / 60)}m old`;
  $("#live").dataset.status = trouble || status === "No reply" ? "bad" : status.toLowerCase();
  $("#live span").textContent = isStale ? `${status} · ${old}` : status;
  $("#trouble").hidden = !trouble;
  $("#trouble span").textContent = trouble && `${TROUBLES[trouble]} What is shown here may be out of date.`;
}

/** Return the main part of a page, or else note what went wrong. */
async function load(url) {
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => null);
  const text = await response?.text().catch(() => "");
  const main = $("#main", new DOMParser().parseFromString(text, "text/html"));
  if (response && isSignedOut(response)) trouble = "Signed out";
  else trouble = !main ? "Offline" : response.status === 503 ? "Store unavailable" : "";
  showStatus();
  return trouble ? null : showTimes(main);
}

// Rows must not move under a pointer that is on its way to one of them.
let aimedAt = 0;
document.addEventListener("pointermove", ({ target }) => {
  if (target.closest?.("tbody")) aimedAt = Date.now();
});

const isInUse = () => isExtended || $("dialog[open]") || !getSelection().isCollapsed || Date.now() - aimedAt < REFRESH_MS;

/** Whether another button would take the place of the one that the pointer rests on. */
function wouldSwapButton(fresh) {
  const aimed = matchMedia("(hover: hover)").matches && $("tbody [data-post]:hover");
  const place = $$("tbody [data-post]").indexOf(aimed);
  return aimed && $$("tbody [data-post]", fresh)[place]?.dataset.post !== aimed.dataset.post;
}

let latestRefresh = 0;

export async function refresh({ unlessInUse = false } = {}) {
  isHeld = unlessInUse && isInUse();
  if (isHeld) return;
  const thisRefresh = ++latestRefresh;
  const main = await load(location.href);
  if (!main || thisRefresh !== latestRefresh) return;
  isHeld = unlessInUse && (isInUse() || wouldSwapButton(main));
  if (isHeld) return;
  const focused = document.activeElement;
  const row = focused.closest("tr[id]")?.id;
  patch($("#main"), main);
  if (!focused.isConnected) (document.getElementById(row)?.querySelector("a") ?? $("#main")).focus({ preventScroll: true });
  loadedAt = Date.now();
  showStatus();
  scanOn();
}

/** While a filtered list is short only because the server stopped looking, ask for the rest. */
async function scanOn() {
  const thisRefresh = latestRefresh;
  let scanned = 0;
  // A list that took several requests is too costly to fetch again every two seconds.
  isExtended = Boolean($("#scan"));
  for (let scan = $("#scan"); scan; scan = $("#scan")) {
    if ($$("#results tbody tr").length >= FULL_PAGE) return scan.remove();
    scanned += Number(scan.dataset.scanned);
    $("span", scan).textContent = `Looked through ${scanned.toLocaleString("en")} ${scan.dataset.nouns} so far…`;
    let main;
    while (!(main = await load($("[rel=next]").href))) await new Promise((wake) => setTimeout(wake, REFRESH_MS));
    if (thisRefresh !== latestRefresh) return;
    if ($("#results tbody")) $("#results tbody").append(...$$("#results tbody tr", main));
    else $("#results").replaceWith($("#results", main));
    $("#first-page", main)?.remove();
    $("#pager").replaceWith($("#pager", main));
  }
}

async function keepFresh() {
  if (isLive() && !document.hidden) await refresh({ unlessInUse: true });
  else isHeld = true;
  setTimeout(keepFresh, REFRESH_MS);
}

export function toggleLive() {
  if ($("#live").dataset.status === "held") return void refresh();
  $("#live").setAttribute("aria-pressed", String(!isLive()));
  showStatus();
}

export function startLiveUpdates() {
  setTimeout(keepFresh, REFRESH_MS);
  setInterval(showStatus, 1000);
  showStatus();
  scanOn();
}
