// The file picker in forms, and the buttons that download a request's files. The upload, download and folder
// modules are loaded on first use.

import { Problem } from "./api.js";
import { make, on, one, size, showFeedback, showError } from "./dom.js";

/** @typedef {{file: File, path: string}} Attachment a file's path has slashes if it came with a folder */

/** @type {WeakMap<Element, {files: Attachment[], names: string[], upload?: string}>} */
const chosen = new WeakMap();

/**
 * The reading of each form's folders, which must end before the form's files are uploaded.
 * @type {WeakMap<Element, Promise<unknown>>}
 */
const reading = new WeakMap();

/**
 * @param {HTMLElement} picker
 * @param {Attachment[]} files
 * @param {string} [note] what to say below them
 */
function choose(picker, files, note) {
  showFeedback(picker, note);
  const taken = new Set();
  const names = files.map(({ path }) => uniqueName(path, taken));
  chosen.set(picker, { files, names });
  one("ul", picker).replaceChildren(...files.map((attachment, i) => {
    const onclick = () => choose(picker, files.filter((other) => other !== attachment), note);
    return make("li", {},
      make("bdi", { className: "grow" }, names[i]),
      make("span", { className: "muted" }, size(attachment.file.size)),
      make("button", { type: "button", className: "small", ariaLabel: `Remove ${names[i]}`, onclick }, "Remove"));
  }));
}

/**
 * Returns a file name that the relay accepts and that is not already taken. Phones call every photo image.jpg.
 * @param {string} path
 * @param {Set<string>} taken
 */
function uniqueName(path, taken) {
  const forbidden = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800\\]/gu;
  const valid = path.split("/").map((part) => part.replace(forbidden, "_").replace(/[. ]+$/, "") || "file").join("/");
  for (let n = 1; ; n++) {
    const free = n === 1 ? valid : valid.replace(/(\.[^./]*)?$/, ` (${n})$1`);
    const key = free.normalize().toLowerCase();
    if (taken.has(key)) continue;
    taken.add(key);
    return free;
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {Attachment[]} added
 * @param {string} [note] what to say once they are added
 */
function add(form, added, note) {
  const picker = one("[data-picker]", form);
  const [maxFiles, maxBytes] = [Number(picker.dataset.maxFiles), Number(picker.dataset.maxBytes)];
  const before = chosen.get(picker)?.files ?? [];
  /** @param {Attachment} attachment */
  const isNew = ({ file, path }) => !before.some((old) =>
    old.path === path && old.file.size === file.size && old.file.lastModified === file.lastModified);
  const files = [...before, ...added.filter(isNew)];
  const large = added.find(({ file }) => file.size > maxBytes);
  if (large) {
    const name = uniqueName(large.path, new Set());
    return showFeedback(form, `${name} is too large: a file can have at most ${size(maxBytes)}.`, "bad");
  }
  if (files.length > maxFiles) {
    return showFeedback(form, `You can attach at most ${maxFiles} files. Put them in an archive.`, "bad");
  }
  showFeedback(form);
  choose(picker, files, note);
}

/** @param {File} file */
const single = (file) => ({ file, path: file.name });

/**
 * @param {HTMLFormElement} form
 * @param {(module: typeof import("./folder.js")) => import("./folder.js").Item[]} folders
 */
function addFolders(form, folders) {
  const maxFiles = Number(one("[data-picker]", form).dataset.maxFiles);
  const read = import("./folder.js")
    .then((module) => module.readFolders(folders(module), maxFiles))
    .then(({ attachments, note }) => add(form, attachments, note));
  read.catch((error) => showError(form, error)).finally(() => reading.delete(form));
  reading.set(form, read);
}

on("change", "[data-picker] input", (input) => {
  const files = [...input.files];
  if (input.webkitdirectory) addFolders(input.form, ({ fromInput }) => fromInput(files));
  else add(input.form, files.map(single));
  input.value = "";
});

const DROP_TARGET = "form:has([data-picker])";

on("dragover", DROP_TARGET, (form, event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  form.classList.add("dropping");
});
on("dragleave", DROP_TARGET, (form) => form.classList.remove("dropping"));
on("drop", DROP_TARGET, (form, event) => {
  form.classList.remove("dropping");
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  /** @type {FileSystemEntry[]} */
  const folders = [];
  const files = [];
  for (const item of event.dataTransfer.items) {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) folders.push(entry);
    else if (file) files.push(single(file));
  }
  add(form, files);
  if (folders.length) addFolders(form, ({ fromEntry }) => folders.map(fromEntry));
});

/** @param {HTMLFormElement} form */
export function clearFiles(form) {
  for (const picker of form.querySelectorAll("[data-picker]")) choose(/** @type {HTMLElement} */ (picker), []);
}

/**
 * Uploads a form's files, unless an earlier attempt to send the form already has.
 * @param {HTMLFormElement} form
 * @returns {Promise<string | undefined>} the upload's ID, if there are files
 */
export async function uploadFiles(form) {
  await reading.get(form);
  const picker = form.querySelector("[data-picker]");
  const choice = picker && chosen.get(picker);
  if (!choice?.files.length) return undefined;
  // The fields were read at the click, so lock them: edits made during the upload would be lost.
  const fields = form.querySelectorAll(":scope > :not(.feedback)");
  for (const field of fields) field.toggleAttribute("inert", true);
  try {
    choice.upload ??= await transfer(form, "Uploading", async (job) => {
      const { upload } = await import("./upload.js");
      return upload(choice.files.map(({ file }) => file), choice.names, job);
    });
    return choice.upload;
  } finally {
    for (const field of fields) field.removeAttribute("inert");
  }
}

on("click", "[data-download]", async (button) => {
  if (button.hasAttribute("aria-busy")) return;
  const [row, source, name] = [button.parentElement, button.dataset.download, button.value];
  button.setAttribute("aria-busy", "true");
  try {
    await transfer(row, "Downloading", async (job) => (await import("./download.js")).download(source, name, job));
  } catch (error) {
    showError(row, error);
  }
  button.removeAttribute("aria-busy");
});

/**
 * @typedef {object} Job
 * @property {AbortSignal} signal
 * @property {(done: number, total: number) => void} report
 */

/**
 * Runs a transfer with a progress bar and a way to stop it, and warns before the page is left.
 * @template T
 * @param {Element} place
 * @param {string} verb
 * @param {(job: Job) => Promise<T>} run
 */
async function transfer(place, verb, run) {
  const stop = new AbortController();
  const bar = make("progress", { ariaLabel: verb });
  const figures = make("span", { className: "grow muted", ariaHidden: "true" }, `${verb}…`);
  const onclick = () => stop.abort(new Problem("stopped", `${verb} was stopped.`));
  const stopButton = make("button", { type: "button", className: "small", onclick }, "Stop");
  showFeedback(place, make("div", { className: "actions" }, bar, figures, stopButton));
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: stop.signal });
  try {
    return await run({
      signal: stop.signal,
      report(done, total) {
        bar.value = total ? done / total : 1;
        figures.textContent = `${verb} ${size(done)} of ${size(total)}`;
      },
    });
  } finally {
    stop.abort();
    showFeedback(place);
  }
}
