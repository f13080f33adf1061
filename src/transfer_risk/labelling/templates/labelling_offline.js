// Keep labels in the browser, and save them as a CSV.
const MAY_BE_AMOUNTS = data.undecided;
let memory = { labels: {} };

// A class whose labels were all changed goes at the next load.
function findClasses() {
  const given = Object.values(memory.labels).filter((label) => ![data.none, data.skipped].includes(label));
  const names = new Map([...data.classes, ...classes, ...given].map((name) => [fold(name), name]));
  setClasses(data.numbers ? [] : [...names.values()], memory.keys ?? {});
  memory.keys = keys;
  data.undecided = MAY_BE_AMOUNTS && !memory.outcome && given.every((label) => NUMBER.test(label));
}

function keep() {
  findClasses();
  try {
    localStorage.setItem(data.key, JSON.stringify(memory));
  } catch {
    // A private window may have no storage, and then the work lasts until the tab closes.
  }
}

function decide(outcome) {
  load();
  memory.outcome = outcome;
  data.numbers = outcome === "number";
  keep();
}

// Each change starts from what is stored now, so that a stale tab wipes nothing.
function load() {
  try {
    memory = JSON.parse(localStorage.getItem(data.key)) ?? memory;
  } catch {
    // As in `keep`.
  }
  page.deck.labels = new Map(Object.entries(memory.labels).map(([id, label]) => [+id, label]));
  data.numbers ||= memory.outcome === "number";
  findClasses();
}

function write(changes) {
  load();
  for (const [id, label] of changes) {
    const isClass = ![null, data.none, data.skipped].includes(label);
    if (isClass && data.numbers && !/^[-+]?[\d.,]*\d(e[-+]?\d+)?$/i.test(label)) {
      throw new Error(`${label} is no number.`);
    }
    const spelt = [label, ...Object.values(memory.labels)];
    const hasMark = (mark) => spelt.some((text) => new RegExp(`[${mark}](\\d\\d?|\\d{4,})$`).test(text));
    if (isClass && data.numbers && hasMark(",") && hasMark(".")) {
      throw new Error(`${label} is not spelt as the other numbers are. Type it again.`);
    }
    if (label === null) delete memory.labels[id];
    else memory.labels[id] = label;
  }
  keep();
}

function csvCell(cell) {
  return `"${String(cell ?? "").replaceAll('"', '""')}"`;
}

// A spreadsheet would run such text as a formula.
function asText(label) {
  const risky = /^'*\s*[=+\-@]/.test(label) && !/^[+-]?\d+(\.\d+)?$/.test(label);
  return risky ? `'${label}` : label;
}

actions.save = () => {
  load();
  const column = data.columns.indexOf("label");
  const rows = data.examples.map((example) =>
    example.cells.with(column, asText(page.deck.labels.get(example.id) ?? "")),
  );
  const text = [data.columns, ...rows].map((row) => row.map(csvCell).join(",") + "\n").join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  make("a", "", { href, download: `labels-${data.key.slice(-6)}.csv` }).click();
};

function drawProgress() {
  const total = data.examples.length;
  Object.assign(byId("bar"), { max: total, value: page.deck.labels.size });
  byId("status").textContent = `${page.deck.labels.size} of ${total} done.`;
}

start({ write, decide, draw: drawProgress });
load();
page.deck.examples = data.examples;
const firstOpen = data.examples.findIndex((example) => !page.deck.labels.has(example.id));
page.deck.place = firstOpen < 0 ? data.examples.length : firstOpen;
addEventListener("storage", () => act(load, true));
draw();
if (data.undecided && classes.length) act(askOutcome);
