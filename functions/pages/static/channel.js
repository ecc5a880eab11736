// Makes a channel's page behave as a chat: it follows new messages, unless the reader has scrolled back.

import { on, one } from "./dom.js";
import { refresh } from "./refresh.js";

const NEAR_END = 24; // in pixels

const list = one("#messages");

/**
 * The message that the reader has scrolled back to, and its distance from the top of the list. It is undefined while
 * the list follows new messages.
 * @type {{message: Element, offset: number} | undefined}
 */
let place;

/** @param {Element} message */
const offsetOf = (message) => message.getBoundingClientRect().top - list.getBoundingClientRect().top;

/**
 * Chooses where later refreshes start. With a cursor, they add new messages without dropping old ones.
 * @param {string} [cursor] omit it for the latest messages
 */
function startAfter(cursor) {
  const search = cursor ? `?after=${cursor}` : "";
  if (search !== location.search) history.replaceState(null, "", location.pathname + search);
  document.body.toggleAttribute("data-behind", Boolean(cursor));
}

/** @param {string | undefined} cursor */
function keepPlace(cursor) {
  const messages = [...list.querySelectorAll("article")];
  const message = messages.find((m) => offsetOf(m) + m.offsetHeight > 0);
  place = message && { message, offset: offsetOf(message) };
  startAfter(cursor);
}

function follow() {
  place = undefined;
  startAfter();
}

let knownScrollTop = 0;

/** Scrolls back to the reader's place, or to the newest message. */
function restore() {
  list.scrollTop += place?.message.isConnected ? offsetOf(place.message) - place.offset : list.scrollHeight;
  knownScrollTop = list.scrollTop;
}

function showLatest() {
  follow();
  restore();
  refresh();
}

/** If the reader has scrolled, keeps their new place, or follows new messages if they are at the end. */
function checkScroll() {
  if (list.scrollTop === knownScrollTop) return;
  knownScrollTop = list.scrollTop;
  const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < NEAR_END;
  if (atEnd && !list.querySelector("#later")) follow();
  else keepPlace(new URLSearchParams(location.search).get("after") ?? list.dataset.after);
}
list.addEventListener("scroll", checkScroll);
document.addEventListener("beforerefresh", checkScroll); // The scroll event may not come until the next frame.

on("click", "#earlier a", (link, event) => {
  event.preventDefault();
  keepPlace(new URL(link.href).searchParams.get("after") ?? undefined);
  refresh();
});
on("click", "#to-latest", showLatest);
document.addEventListener("answered", showLatest);

if (new URLSearchParams(location.search).has("after")) keepPlace(list.dataset.after);
restore();
new MutationObserver(restore).observe(list, { childList: true });
new ResizeObserver(restore).observe(list);
