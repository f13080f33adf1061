// Keep labels in the browser, and save them as a CSV.
let memory = { labels: {}, classes: [] };

// Each change starts from what is stored now, so that a stale tab wipes nothing.
function load() {
  try {
    memory = JSON.parse(localStorage.getItem(data.key)) ?? memory;
  } catch {
    // A private window may have no storage, and then the work lasts until the tab closes.
  }
  page.deck.labels = new Map(Object.entries(memory.labels).map(([id, label]) => [+id, label]));
  for (const name of memory.classes) addClasses([name]);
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
    if (isClass && !data.numbers && !page.classes.includes(label)) {
      memory.classes.push(label);
      addClasses([label]);
    }
    if (label === null) delete memory.labels[id];
    else memory.labels[id] = label;
  }
  try {
    localStorage.setItem(data.key, JSON.stringify(memory));
  } catch {
    // As above.
  }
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

start({ write, draw: drawProgress });
addClasses(data.classes);
load();
page.deck.examples = data.examples;
const firstOpen = data.examples.findIndex((example) => !page.deck.labels.has(example.id));
page.deck.place = firstOpen < 0 ? data.examples.length : firstOpen;
addEventListener("storage", () => act(load));
draw();
