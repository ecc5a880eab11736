// Brings the page up to date by asking the relay to render it again.

import { call, fetchFromRelay } from "./api.js";
import { localTimes, on, one } from "./dom.js";
import { morph } from "./morph.js";

const RETRY = 5_000;
const CLICK_GUARD = 700; // how long clicks are ignored after the decision buttons change

let loads = Promise.resolve(); // the chain of page loads, which run one at a time
let queued = false;
let actionsInFlight = 0;
let retry = 0;

/** Refreshes the page after a change elsewhere. Calls made while a refresh is queued are merged into it. */
export function refresh() {
  if (queued) return;
  queued = true;
  loads = loads.then(() => {
    queued = false;
    return actionsInFlight ? undefined : load();
  });
}

/**
 * Runs an action of the user's, and then refreshes the page. Other refreshes are skipped meanwhile, so that the push
 * caused by the user's own change is not mistaken for someone else's change.
 * @param {() => Promise<void>} action
 */
export async function changeAndRefresh(action) {
  actionsInFlight++;
  try {
    await action();
    loads = loads.then(load);
    await loads;
  } catch (error) {
    setTimeout(refresh);
    throw error;
  } finally {
    actionsInFlight--;
  }
}

async function load() {
  clearTimeout(retry);
  try {
    const address = location.href;
    const response = await fetchFromRelay(address);
    if (response.status >= 500 || response.status === 429) throw new Error(response.statusText);
    const signedOut = response.redirected && new URL(response.url).pathname === "/signin";
    one("#signed-out").hidden = !signedOut;
    one("#offline").hidden = true;
    if (response.redirected) return signedOut ? undefined : location.assign(response.url);
    const html = await response.text();
    document.dispatchEvent(new Event("beforerefresh"));
    // A channel's address changes when its reader scrolls back. The old address would drop what they are reading.
    if (location.href !== address) return load();
    show(new DOMParser().parseFromString(html, "text/html"));
  } catch {
    one("#offline").hidden = false;
    retry = setTimeout(refresh, RETRY);
  }
}

/** @param {Document} page */
function show(page) {
  const [shown, fresh] = [one("main"), one("main", page)];
  const [was, is] = [shown.dataset.proposal, fresh.dataset.proposal];
  // A new version of a proposal is never shown automatically, because a click meant for the old one would approve it.
  // A proposal starts with the request's state. In a new state the page has other buttons, and simply moves on.
  const changed = Boolean(was && is && was !== is && was.split(" ")[0] === is.split(" ")[0]);
  one("#changed").hidden = !changed;
  for (const decision of shown.querySelectorAll("[data-decides]")) decision.toggleAttribute("inert", changed);
  if (changed) return;

  const status = () => shown.querySelector("[data-announce]")?.textContent ?? "";
  const previousStatus = status();
  const focused = document.activeElement;
  const offered = decisions();
  localTimes(fresh);
  morph(shown, fresh, rescueDrafts);
  if (offered && offered !== decisions()) ignoreClicksBriefly();
  document.title = page.title;
  one("meta[name=csrf-token]").replaceWith(one("meta[name=csrf-token]", page));
  if (status() !== previousStatus) one("#said").textContent = status();
  if (!focused?.isConnected) shown.focus({ preventScroll: true });
  reportSeen();
}

const decisions = () => Array.from(document.querySelectorAll("[data-decides]"), ({ id }) => id).join();

/** Ignores clicks briefly, because a decision button may have moved under a finger that was aimed at another. */
export function ignoreClicksBriefly() {
  document.body.toggleAttribute("data-settling", true);
  setTimeout(() => document.body.removeAttribute("data-settling"), CLICK_GUARD);
}

/**
 * Copies unsent text out of an element that a refresh is about to remove.
 * @param {Element} gone
 */
function rescueDrafts(gone) {
  const drafts = [...gone.querySelectorAll("textarea")]
    .filter((field) => field.value.trim() && field.value !== field.defaultValue);
  if (!drafts.length) return;
  /** @type {HTMLTextAreaElement} */
  const kept = one("#rescued textarea");
  kept.value = [kept.value, ...drafts.map((field) => field.value)].filter(Boolean).join("\n\n");
  one("#rescued").hidden = false;
  setTimeout(() => kept.scrollIntoView({ block: "nearest" })); // after the refresh has changed the layout
}

/** Tells the relay that the user has seen the page's content, but only while the tab is visible. */
export function reportSeen() {
  if (document.hidden) return;
  for (const seen of document.querySelectorAll("[data-seen]")) {
    call(seen.getAttribute("data-seen") ?? "").catch(() => {}); // the next refresh tries again
  }
}

on("click", "#show-changed", () => {
  one("main").dataset.proposal = "";
  one("main").focus();
  refresh();
});
