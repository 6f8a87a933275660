export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Make `old` look like `fresh` in place, so that focus, scrolling and open details survive. */
export function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.static !== undefined) return;
  // A row is replaced, never rewritten: a focused button must not come to mean another job.
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id || old.dataset?.post !== fresh.dataset?.post) {
    return old.replaceWith(fresh);
  }
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((node, index) => (olds[index] ? patch(olds[index], node) : old.append(node)));
  olds.slice(freshes.length).forEach((node) => node.remove());
}

export const wantsAbsoluteTimes = () => localStorage.getItem("handloom-times") === "absolute";

/** Write each time as the user chose: as "5m ago", or as a date and a time of day. */
export function showTimes(within) {
  for (const time of $$("time[title]", within)) {
    time.dataset.relative ??= time.textContent;
    time.textContent = wantsAbsoluteTimes() ? time.title : time.dataset.relative;
  }
  return within;
}
