// Shows a patch as a highlighted diff. The relay's pages never hold a file's content, so the browser downloads and
// decrypts the patch itself. Until it has, or if it cannot, the element shows what the relay put in it.

import { make, showError, showFeedback } from "./dom.js";

const MAX_PATCH_BYTES = 4 << 20;
const OPEN_LINES = 1500; // files past this many lines start folded, so that a phone stays quick
const BLOCK_LINES = 100; // the browser lays out only the blocks that are near the screen
const MAX_COLOURED_LINE = 1000;

customElements.define("patch-view", class extends HTMLElement {
  async connectedCallback() {
    const { source = "", name = "", size = "" } = this.dataset;
    if (!source || this.querySelector(".diff")) return;
    if (Number(size) > MAX_PATCH_BYTES) return showFeedback(this, `${name} is too large to show here. Download it.`);
    try {
      const { readText } = await import("./download.js");
      let budget = OPEN_LINES;
      const sections = (await readText(source, name)).split(/\n(?=diff --git )/).map((text) => text.split("\n"));
      this.replaceChildren(...sections.map((lines) => fileView(lines, (budget -= lines.length) > 0)));
    } catch (error) {
      showError(this, error);
    }
  }
});

/**
 * @param {string[]} lines one file's part of the patch
 * @param {boolean} open
 */
function fileView(lines, open) {
  if (!lines.at(-1)) lines.pop();
  const firstHunk = lines.findIndex((line) => line.startsWith("@@ "));
  const [header, hunks] = firstHunk < 0 ? [lines, []] : [lines.slice(0, firstHunk), lines.slice(firstHunk)];
  const { path, notes } = readHeader(header);
  const count = (/** @type {string} */ sign) => hunks.filter((line) => line[0] === sign).length;
  const summary = make("summary", {}, make("bdi", {}, spellOut(path)),
    make("span", { className: "muted" }, spellOut(notes.join(", "))));
  if (hunks.length) {
    summary.append(make("span", { className: "hl-added" }, `+${count("+")}`),
      make("span", { className: "hl-removed" }, `-${count("-")}`));
  }
  const view = make("details", { className: "diff", open }, summary);
  const fill = () => view.append(...inBlocks(lineViews(hunks, path)));
  if (open) fill();
  else view.addEventListener("toggle", fill, { once: true });
  return view;
}

/**
 * Returns a file's path, and whatever its header says beyond the changed lines.
 * @param {string[]} header
 */
function readHeader(header) {
  const field = (/** @type {string} */ prefix) => header.find((line) => line.startsWith(prefix))?.slice(prefix.length);
  // Unless the file is renamed, the first line names it twice.
  const names = field("diff --git ") ?? "";
  const path = unquote(field("rename to ") ?? names.slice(0, names.length >> 1).replace(/^("?)a\//, "$1"));
  const [added, renamed, mode] = [field("new file mode "), field("rename from "), field("new mode ")];
  const notes = [
    added && "new",
    field("deleted file mode ") && "deleted",
    renamed && `was ${unquote(renamed)}`,
    (added ?? mode) === "100755" && "executable",
    mode === "100644" && "no longer executable",
    header.some((line) => /^(new file mode|index \S+) 120000$/.test(line)) && "link",
    header.includes("GIT binary patch") && "binary, not shown",
  ];
  return { path, notes: notes.filter(Boolean) };
}

/**
 * Decodes a name that git has put in quotes, in which it writes each byte outside ASCII as an octal escape.
 * @param {string} name
 */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  const bytes = name.slice(1, -1).replace(/\\([0-7]{3})|\\(["\\])/g,
    (_, octal, plain) => plain ?? String.fromCharCode(parseInt(octal, 8)));
  return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}

/** @param {HTMLElement[]} rows */
function* inBlocks(rows) {
  for (let i = 0; i < rows.length; i += BLOCK_LINES) {
    const block = make("div", { className: "lines", dir: "ltr" }, ...rows.slice(i, i + BLOCK_LINES));
    block.style.setProperty("--lines", String(block.childElementCount));
    yield block;
  }
}

/**
 * @param {string[]} lines
 * @param {string} path
 */
function lineViews(lines, path) {
  const tokens = tokensFor(path);
  let [oldLine, newLine] = [0, 0];
  return lines.map((line) => {
    const [sign, hunk] = [line[0], /^@@ -(\d+)\S* \+(\d+)/.exec(line)];
    if (hunk) [oldLine, newLine] = [Number(hunk[1]), Number(hunk[2])];
    if (!["+", "-", " "].includes(sign)) return make("div", { className: "hunk" }, spellOut(line));
    const row = make("div", { className: { "+": "added", "-": "removed" }[sign] ?? "" },
      make("span", {}, ...colour(spellOut(line.slice(1).replace(/\r$/, "")), tokens)));
    // The number and the sign are drawn by the style sheet, so that they are not copied with the code.
    row.dataset.margin = `${sign === "-" ? oldLine : newLine} ${sign}`;
    if (sign !== "+") oldLine++;
    if (sign !== "-") newLine++;
    return row;
  });
}

/**
 * Spells out the characters that could make code look like something that it is not.
 * @param {string} text
 */
function spellOut(text) {
  return text.replace(/(?!\t)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (hidden) => `<U+${hidden.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`);
}

const KEYWORDS = "async await break case catch class const continue def defer else enum except export extends false " +
  "fn for from func function go if impl import interface let match new nil null package private pub public raise " +
  "range return static struct switch throw true try type use var while None True False";

/**
 * Returns a pattern for the comments, strings, keywords and numbers of a file, or nothing if it is not code. A hunk
 * begins anywhere, so each line is coloured by itself.
 * @param {string} path
 */
function tokensFor(path) {
  const comment = (/\.(go|[cm]?[jt]sx?|rs|java|kt|swift|cs|c|h|cc|cpp|hpp|php|scala|dart)$/.test(path) && "//") ||
    (/\.(py|rb|sh|bash|ya?ml|toml|tf|ex|pl)$/.test(path) && "#");
  if (!comment) return undefined;
  return new RegExp(`(?<comment>${comment}.*)|(?<string>"(?:[^"\\\\]|\\\\.)*"|'(?:[^'\\\\]|\\\\.)*')|` +
    `\\b(?<keyword>${KEYWORDS.replaceAll(" ", "|")})\\b|\\b(?<number>\\d[\\w.]*)`, "g");
}

/**
 * @param {string} code
 * @param {RegExp} [tokens]
 */
function colour(code, tokens) {
  if (!tokens || code.length > MAX_COLOURED_LINE) return [code];
  const parts = [];
  let done = 0;
  for (const match of code.matchAll(tokens)) {
    const kind = Object.entries(match.groups ?? {}).find(([, text]) => text)?.[0];
    parts.push(code.slice(done, match.index), make("span", { className: `hl-${kind}` }, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, code.slice(done)];
}
