// Shows a live session's terminal: the lines that have scrolled off, and the screen under them.

import { make, one } from "./dom.js";
import { visible } from "./visible.js";

/**
 * @typedef {object} Span
 * @property {string} text
 * @property {string} [fg]
 * @property {string} [bg]
 * @property {boolean} [bold]
 * @property {boolean} [faint]
 * @property {boolean} [italic]
 * @property {boolean} [underline]
 * @property {boolean} [reverse]
 * @property {boolean} [strike]
 * @property {boolean} [cursor]
 *
 * @typedef {object} Screen
 * @property {Span[]} [lines]
 * @property {boolean} [last]
 * @property {number} [columns]
 * @property {number} [height]
 * @property {boolean} [alternate]
 * @property {boolean} [full]
 * @property {{y: number, spans?: Span[]}[]} [rows]
 *
 * @typedef {import("./events.js").LiveEvent} LiveEvent
 */

const MOST_CHARACTERS = 500_000; // of scrollback; older lines are dropped while the viewer follows the output
const AT_END = 24; // pixels
const ATTRIBUTES = /** @type {const} */ (["bold", "faint", "italic", "underline", "strike", "cursor"]);
/** The first sixteen colours, chosen to be readable on the terminal's background. */
const PALETTE = [
  "#000000", "#ff7b72", "#56d364", "#e3b341", "#79b8ff", "#d2a8ff", "#56d4dd", "#d0d7de",
  "#8b949e", "#ffa198", "#7ee787", "#f2cc60", "#a5d6ff", "#e2c5ff", "#b3f0ff", "#ffffff",
];
/** Characters that take two columns. A font's own width for them is seldom exactly that. */
const WIDE = new RegExp(String.raw`(\p{RI}{2}|\p{Emoji_Presentation}(?:\p{EMod}|\ufe0f|\u200d\p{ExtPict})*|` +
  String.raw`[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60\u{20000}-\u{3fffd}])`, "u");

const [box, scrollback, screen] = ["#terminal", "#scrollback", "#screen"].map((selector) => one(selector));
let characters = 0;
let following = true; // until the viewer scrolls up
let knownScrollTop = 0;

function follow() {
  if (!following) return;
  box.scrollTop = box.scrollHeight;
  knownScrollTop = box.scrollTop;
}

/** If the viewer has scrolled, follows the output only if they are now at its end. */
function checkScroll() {
  if (box.scrollTop === knownScrollTop) return;
  knownScrollTop = box.scrollTop;
  following = box.scrollHeight - box.scrollTop - box.clientHeight < AT_END;
}
box.addEventListener("scroll", checkScroll);
new ResizeObserver(follow).observe(box); // as when a phone is turned

export const hasTerminal = () => !box.hidden;

export function clearTerminal() {
  scrollback.replaceChildren();
  screen.replaceChildren();
  characters = 0;
  following = true;
}

/**
 * Applies events that have a screen, and follows the output unless the viewer has scrolled up.
 * @param {LiveEvent[]} events
 * @returns {number} the number of the last event whose lines were dropped to make room, or 0
 */
export function addToTerminal(events) {
  if (!events.length) return 0;
  checkScroll(); // The scroll event may not come until the next frame.
  box.hidden = false;
  for (const event of events) {
    scrollback.append(...linesOf(event));
    if (event.screen?.columns) change(event.screen);
  }
  let dropped = 0;
  while (following && characters > MOST_CHARACTERS) {
    const oldest = one("div", scrollback);
    characters -= oldest.textContent.length;
    dropped = Number(oldest.dataset.seq);
    oldest.remove();
  }
  follow();
  return dropped;
}

/**
 * Adds the lines of earlier events above those that are shown.
 * @param {LiveEvent[]} events
 */
export function prependToTerminal(events) {
  const first = Number(scrollback.querySelector("div")?.dataset.seq ?? Infinity);
  scrollback.prepend(...events.filter(({ seq }) => seq < first).flatMap(linesOf));
  box.hidden &&= !events.length;
  following = false;
  box.scrollTop = 0;
}

/** @param {LiveEvent} event */
function linesOf({ seq, text, screen: changes }) {
  if (!text || changes?.last) return [];
  const lines = make("div", {}, ...(changes?.lines ?? [{ text }]).map((span) => styled(span, [visible(span.text)])));
  lines.dataset.seq = String(seq);
  characters += lines.textContent.length;
  return [lines];
}

/** @param {Screen} changes */
function change({ columns, height = 0, alternate, full, rows = [] }) {
  box.style.setProperty("--columns", String(columns));
  box.classList.toggle("alternate", Boolean(alternate));
  if (full || screen.childElementCount !== height) {
    screen.replaceChildren(...Array.from({ length: height }, () => make("div", {})));
  }
  for (const { y, spans = [] } of rows) {
    screen.children[y].replaceChildren(...spans.map((span) => styled(span, cells(visible(span.text)))));
  }
}

/** @param {string} text */
function cells(text) {
  return text.split(WIDE).map((part, i) => i % 2 ? make("span", { className: "wide" }, part) : part);
}

/**
 * @param {Span} span
 * @param {(Node | string)[]} content
 */
function styled(span, content) {
  const element = make("span", { className: ATTRIBUTES.filter((name) => span[name]).join(" ") }, ...content);
  let [ink, fill] = [colour(span.fg), colour(span.bg)];
  if (span.reverse) [ink, fill] = [fill || "var(--terminal)", ink || "var(--terminal-ink)"];
  // The palette's colours are light, so text with no colour of its own is dark on them.
  else if (!ink && Number(span.bg) > 0 && Number(span.bg) < PALETTE.length) ink = "var(--terminal)";
  if (ink) element.style.color = ink;
  if (fill) element.style.backgroundColor = fill;
  return element;
}

/**
 * Returns the CSS for a colour: #rrggbb, or one of xterm's 16 named colours, 216 mixed ones and 24 greys.
 * @param {string} [name]
 */
function colour(name = "") {
  if (!/^\d+$/.test(name)) return /^#[\da-f]{6}$/.test(name) ? name : "";
  const index = Number(name);
  if (index < 16) return PALETTE[index];
  const level = (/** @type {number} */ place) => [0, 95, 135, 175, 215, 255][Math.floor((index - 16) / place) % 6];
  return `rgb(${index < 232 ? [36, 6, 1].map(level) : Array(3).fill(8 + 10 * (index - 232))})`;
}
