// Sends a button's action to the JSON API: once for each gesture, and only to what was confirmed.

import { $, plural } from "./dom.js";
import { SIGN_IN, isSignedOut, refresh } from "./live.js";

const DOUBLE_CLICK_MS = 600;
const DOUBLE_CLICK_PIXELS = 12;
const TIMEOUT_MS = 60_000;
const SECOND_TRY_MS = 10 * 60_000;
const UNANSWERED = "handloom-unanswered";

class Refusal extends Error {}

let toastTimer;

function toast(message, kind = "") {
  $("#toast").textContent = message[0].toUpperCase() + message.slice(1);
  $("#toast").className = `shown ${kind}`;
  clearTimeout(toastTimer);
  if (kind !== "busy") toastTimer = setTimeout(() => ($("#toast").className = ""), kind ? 15_000 : 5000);
}

function confirmed(question, verb) {
  const dialog = $("#confirm");
  $("p", dialog).textContent = question;
  $("[value=yes]", dialog).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Return the reply. Only a `Refusal` means for certain that nothing was done. */
async function call(url, options = {}) {
  const response = await fetch(url, { ...options, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  if (response.ok || response.status >= 500) throw new Error(reply?.error);
  throw new Refusal(reply?.error ?? (isSignedOut(response) ? SIGN_IN : `The server refused (${response.status}).`));
}

/** What a press of this button is to do. If its last press got no reply, that is the same again. */
async function plan({ post, confirm, counts }) {
  const earlier = JSON.parse(sessionStorage.getItem(UNANSWERED));
  if (earlier?.button === post && Date.now() - earlier.at < SECOND_TRY_MS) return { ...earlier, isSecondTry: true };
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return { button: post, at: Date.now(), key, post, message: confirm, ...(counts && (await call(counts))) };
}

async function send({ post, key, chunks }, totals) {
  const request = { method: "POST", headers: { "X-Handloom-Action": "1", "Idempotency-Key": key } };
  if (!chunks) return (await call(post, request)).message;
  for (const [index, ids] of chunks.entries()) {
    if (index) toast(`${inWords(totals)} Keep this page open…`, "busy");
    const { outcomes } = await call(post, { ...request, body: JSON.stringify(ids) });
    for (const [outcome, count] of Object.entries(outcomes)) totals[outcome] = (totals[outcome] ?? 0) + count;
  }
  return inWords(totals);
}

function inWords(totals) {
  const met = Object.entries(totals).filter(([, count]) => count);
  return met.map(([outcome, count]) => `${plural(count, "job")} ${outcome}.`).join(" ");
}

async function act(button) {
  const totals = {};
  let gesture, isSent;
  try {
    gesture = await plan(button.dataset);
    if (gesture.chunks?.length === 0) throw new Refusal(gesture.message);
    if (gesture.message && !(await confirmed(gesture.message, button.textContent.trim()))) {
      return sessionStorage.removeItem(UNANSWERED);
    }
    sessionStorage.removeItem(UNANSWERED);
    isSent = true;
    toast((await send(gesture, totals)) + (gesture.isSecondTry ? " Your two tries counted as one." : ""));
    if (button.dataset.then) return location.assign(button.dataset.then);
  } catch (error) {
    let message = error.message;
    if (!(error instanceof Refusal)) {
      if (isSent) sessionStorage.setItem(UNANSWERED, JSON.stringify(gesture));
      message = isSent
        ? "No reply came, so this may or may not have been done. Pressing the button again will not do it twice."
        : "The jobs could not be counted, so nothing was changed.";
    }
    toast(`${inWords(totals)} ${message}`.trim(), "bad");
  }
  await refresh();
}

// After a press, whatever is then under the pointer was not aimed at: the next row, the opposite
// button, or the dialog's. So a second click in the same place counts for nothing.
let lastPress = null;

const isNear = (event) => Math.hypot(event.clientX - lastPress.x, event.clientY - lastPress.y) < DOUBLE_CLICK_PIXELS;
const isRepeat = (event) => lastPress && isNear(event) && (event.detail > 1 || event.timeStamp - lastPress.at < DOUBLE_CLICK_MS);

const underWay = new Set();

async function onClick(event) {
  if (isRepeat(event)) return event.preventDefault();
  const button = event.target.closest("button[data-post], #confirm button");
  lastPress = button && { x: event.clientX, y: event.clientY, at: event.timeStamp };
  const post = button?.dataset.post;
  if (!post || underWay.has(post)) return;
  underWay.add(post);
  button.ariaBusy = "true";
  await act(button);
  button.ariaBusy = null;
  underWay.delete(post);
}

export function startActions() {
  document.addEventListener("click", onClick);
  document.addEventListener("pointermove", (event) => {
    if (lastPress && !isNear(event)) lastPress = null;
  });
  // Nor may a double click select text, which would hold the page.
  document.addEventListener("mousedown", (event) => isRepeat(event) && event.preventDefault());
  document.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key)) lastPress = null;
    else if (event.repeat && !event.target.closest("input")) event.preventDefault();
  });
}
