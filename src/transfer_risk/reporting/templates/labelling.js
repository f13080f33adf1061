"use strict";
const element = (id) => document.getElementById(id);
const { key, columns, examples, classes: given } = JSON.parse(element("data").textContent);
// The digits come first. A class that is one character keeps that character as its key.
const KEYS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
let state = { at: 0, labels: examples.map(() => ""), history: [] };
let kept = true;
try {
  state = JSON.parse(localStorage.getItem(key)) ?? state;
} catch {
  kept = false;
}

function classesByKey() {
  const names = [...new Set([...given, ...state.labels.filter(Boolean)])];
  const free = KEYS.filter((letter) => !names.includes(letter));
  return names.map((name) => [KEYS.includes(name) ? name : free.shift(), name]);
}

function classButton([shortcut, name]) {
  const button = document.createElement("button");
  if (shortcut) {
    button.append(Object.assign(document.createElement("kbd"), { textContent: shortcut }));
  }
  button.append(name);
  button.setAttribute("aria-pressed", name === state.labels[state.at]);
  button.onclick = () => label(name);
  return button;
}

function show() {
  try {
    localStorage.setItem(key, JSON.stringify(state));
  } catch {
    kept = false;
  }
  const example = examples[state.at];
  const done = state.labels.filter(Boolean).length;
  Object.assign(element("bar"), { max: examples.length, value: done });
  element("status").textContent =
    `This is example ${state.at + 1} of ${examples.length}, and ${done} are labelled.` +
    (done === examples.length ? " Save the CSV." : "") +
    (kept ? "" : " This browser does not keep your work, so save before you leave.");
  element("picture").hidden = !example.address;
  element("text").hidden = Boolean(example.address);
  if (example.address) element("picture").src = example.address;
  element("text").textContent = example.text ?? `Row ${example.name}`;
  element("caption").textContent =
    (example.address ? `${example.name}. ` : "") +
    (example.suggested ? `The suggestion is ${example.suggested}.` : "There is no suggestion.");
  element("classes").replaceChildren(...classesByKey().map(classButton));
  element("names").replaceChildren(...classesByKey().map(([, name]) => new Option(name)));
}

function move(step) {
  state.at = Math.max(0, Math.min(examples.length - 1, state.at + step));
  show();
}

function label(name) {
  if (!name) return;
  state.history.push([state.at, state.labels[state.at]]);
  state.labels[state.at] = name;
  move(1);
}

function undo() {
  if (!state.history.length) return;
  const [at, before] = state.history.pop();
  state.labels[at] = before;
  state.at = at;
  show();
}

// As in the library, an apostrophe keeps a spreadsheet from running a label as a formula.
function inert(text) {
  return /^'*\s*[=+\-@]/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text) ? `'${text}` : text;
}

function save() {
  const rows = examples.map((example, row) =>
    columns.map((name, at) => (name === "label" ? inert(state.labels[row]) : example.cells[at])),
  );
  const quoted = (cell) => `"${String(cell ?? "").replaceAll('"', '""')}"`;
  const text = [columns, ...rows].map((row) => row.map(quoted).join(",") + "\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = `labels-${key.slice(-8)}.csv`;
  link.click();
}

element("undo").onclick = undo;
element("save").onclick = save;
element("typed").onsubmit = (event) => {
  event.preventDefault();
  label(element("name").value.trim());
  element("name").value = "";
  element("name").blur();
};
document.onkeydown = (event) => {
  const command = event.ctrlKey || event.metaKey;
  if (event.target === element("name") || event.altKey) return;
  if (event.key === "Enter" && event.target.tagName === "BUTTON") return;
  const actions = new Map(
    command
      ? [["s", save], ["z", undo]]
      : [
          ...classesByKey().map(([shortcut, name]) => [shortcut, () => label(name)]),
          ["Enter", () => label(examples[state.at].suggested)],
          ["Backspace", undo],
          ["ArrowLeft", () => move(-1)],
          ["ArrowRight", () => move(1)],
          ["/", () => element("name").focus()],
        ],
  );
  if (actions.has(event.key)) {
    event.preventDefault();
    if (!event.repeat) actions.get(event.key)();
  }
};
show();
