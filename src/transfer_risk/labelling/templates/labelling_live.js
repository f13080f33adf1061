// Keep labels on the server, and show what its model makes of them.
const POLL_MILLISECONDS = 500;
const CARDS_AT_ONCE = 120;
const FREEZE_MILLISECONDS = 500; // in which a key was still meant for the example before
const decks = { one: page.deck, audit: newDeck(), given: newDeck(), grid: newDeck() };
let state = null;
let view = "one";

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : {};
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server has stopped, so nothing more can be saved. Start it again.");
  });
  if (response.status === 404) throw new Error("This tab is from before a restart. Open the new address that the terminal shows.");
  const found = await response.json().catch(() => ({ error: "The server refused that." }));
  if (!response.ok) throw Object.assign(new Error(found.error), { places: found.places });
  return found;
}

// What has been seen stays in place. Only the examples still to come follow the model.
function refill(deck, queue) {
  const last = deck.examples.findLastIndex((example) => deck.labels.has(example.id));
  const seen = deck.examples.slice(0, Math.max(deck.place, last) + 1);
  const ids = new Set(seen.map((example) => example.id));
  deck.examples = [...seen, ...queue.filter((example) => !ids.has(example.id))];
  const next = deck.examples[deck.place + 1];
  if (next?.image) new Image().src = next.image;
}

// A spreadsheet, another tab or another view may have changed a label that a deck holds.
function syncLabels(deck, changed) {
  const ids = new Set(deck.examples.map((example) => example.id));
  for (const [id, label] of changed.filter(([id]) => ids.has(id) || deck.labels.has(id))) {
    if (label === null) deck.labels.delete(id);
    else deck.labels.set(id, label);
  }
}

// What was answered elsewhere is offered no more.
function dropTaken(deck, changed) {
  const isElsewhere = ([id, label, isAudit]) => label && (!deck.tried.has(id) || isAudit !== (deck === decks.audit));
  const taken = new Map(changed.filter(isElsewhere).map(([id, label]) => [id, label]));
  const example = deck.examples[deck.place];
  if (deck === page.deck && taken.has(example?.id)) {
    byId("last").textContent = `${example.place} was answered elsewhere: ${taken.get(example.id)}`;
    page.frozenUntil = performance.now() + FREEZE_MILLISECONDS;
  }
  const isLeft = (one) => !taken.has(one.id);
  deck.place = deck.examples.slice(0, deck.place).filter(isLeft).length;
  deck.examples = deck.examples.filter(isLeft);
  for (const id of taken.keys()) deck.labels.delete(id);
}

function take(found) {
  if (found.version < state?.version) return; // a slow poll, from before the last save
  const kept = state ? keys : found.keys;
  state = found;
  Object.assign(data, { numbers: state.numbers, undecided: state.undecided });
  if (setClasses(state.classes, kept)) ask("keys", { keys }).catch(() => {}); // the next poll says so
  for (const deck of Object.values(decks)) syncLabels(deck, state.changed);
  for (const [deck, queue] of [[decks.one, state.queue], [decks.audit, state.audit]]) {
    dropTaken(deck, state.changed);
    refill(deck, queue);
  }
}

async function write(changes) {
  const audit = view === "audit" || (view === "given" && current()?.audit);
  try {
    take(await ask("answer", { changes, audit }));
  } catch (error) {
    for (const example of page.deck.examples) example.place = error.places?.[example.id] ?? example.place;
    await ask("state").then(take, () => {});
    throw error;
  }
}

async function decide(outcome) {
  take(await ask("decide", { outcome }));
}

async function restore(wanted) {
  take(await ask("restore", { wanted }));
  byId("last").textContent = wanted ? "They are back in the file." : "";
}

function drawCurve() {
  const points = state.curve;
  byId("curve").style.display = points.length ? "" : "none";
  if (!points.length) return;
  const ends = points.flatMap((point) => point.interval);
  const low = data.numbers ? 0 : Math.floor(10 * Math.min(...ends)) / 10;
  const high = data.numbers ? Math.max(...ends) || 1 : 1;
  const [first, latest] = [points[0].labels, points.at(-1).labels];
  const x = (point) => 44 + (364 * (point.labels - first)) / (latest - first || 1);
  const at = (point, value) => `${x(point)},${148 - (140 * (value - low)) / (high - low || 1)}`;
  const line = points.map((point) => at(point, point.value));
  const band = [0, 1].map((side) => points.map((point) => at(point, point.interval[side])));
  byId("line").setAttribute("points", [line[0], ...line].join(" "));
  byId("band").setAttribute("points", [...band[0], ...band[1].reverse()].join(" "));
  const tick = (value) => (data.numbers ? +value.toPrecision(2) : `${Math.round(100 * value)}%`);
  const texts = { top: tick(high), bottom: tick(low), first, latest: `${latest} labels` };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
}

function drawCounts() {
  const most = Math.max(1, ...state.counts.map(([, count]) => count));
  const cells = state.counts.flatMap(([name, count]) => {
    const track = make("span", "", { className: "track" });
    track.append(make("span", "", { className: "range", style: `width: ${(100 * count) / most}%` }));
    return [make("span", name), track, make("span", count)];
  });
  byId("counts").replaceChildren(...cells);
}

// A screen reader would repeat a text that is set again.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function drawState() {
  if (!state) return;
  const [encoded, total] = state.encoded;
  Object.assign(byId("bar"), { max: total, value: encoded, hidden: encoded >= total });
  const encoding = encoded < total ? ` Encoded ${encoded} of ${total}.` : "";
  const learning = state.busy ? " Learning…" : "";
  say("status", `${state.labelled} labelled, ${state.audited} audited.${encoding}${learning}`);
  say("outlook", state.sentences.join(" ") || "There is no forecast yet.");
  say("notes", state.notes.join(" "));
  say("lostText", state.lost);
  say("figure", data.numbers ? "Expected error" : "Expected accuracy");
  byId("notes").hidden = !state.notes.length;
  byId("lost").hidden = !state.lost;
  byId("byClass").hidden = document.querySelector("[data-view=grid]").hidden = data.numbers;
  drawCurve();
  drawCounts();
  drawGrid();
}

function showMoreGiven() {
  const holder = byId("givenCards");
  const start = holder.children.length;
  decks.given.examples.slice(start, start + CARDS_AT_ONCE).forEach((example, place) => {
    const doubt = example.suggested ? `, perhaps ${example.suggested}` : "";
    const button = card(example, example.label + doubt + (example.audit ? " (audit)" : ""));
    button.classList.toggle("doubted", Boolean(doubt));
    onPress(button, () => {
      decks.given.place = start + place;
      byId("one").hidden = false;
      byId("given").hidden = true;
    });
    holder.append(button);
  });
  byId("more").hidden = holder.children.length >= decks.given.examples.length;
}

async function showGiven() {
  const examples = await ask("given");
  const labels = new Map(examples.map((example) => [example.id, example.label]));
  page.deck = decks.given = { ...newDeck(), examples, labels };
  byId("givenCards").replaceChildren();
  showMoreGiven();
}

async function show(name) {
  view = name;
  page.deck = decks[name] ?? decks.one;
  byId("one").hidden = !["one", "audit"].includes(name);
  for (const id of ["grid", "given"]) byId(id).hidden = id !== name;
  byId("auditing").hidden = name !== "audit";
  byId("result").hidden = true;
  byId("last").textContent = "";
  for (const button of document.querySelectorAll("[data-view]")) {
    button.ariaPressed = button.dataset.view === name;
  }
  document.activeElement.blur();
  if (name === "grid") await showGrid(grid.name);
  if (name === "given") await showGiven();
}

async function report(path) {
  Object.assign(byId("result"), { hidden: false, textContent: "Working…" });
  try {
    byId("result").textContent = (await ask(path, {})).text;
  } catch (error) {
    byId("result").hidden = true;
    throw error;
  }
}

// The example must stay while its label is being typed or saved.
function takeWhenIdle(found) {
  if (state && (page.working || byId("name").value)) return;
  const isFirst = !state;
  take(found);
  draw();
  if (isFirst && data.undecided && classes.length) act(askOutcome, true);
}

function poll() {
  ask("state")
    .then(takeWhenIdle)
    .catch((error) => say("status", `${error.message} Every confirmed label is saved.`))
    .then(() => void setTimeout(poll, POLL_MILLISECONDS));
}

start({ write, decide, draw: drawState });
for (const button of document.querySelectorAll("[data-view]")) {
  onPress(button, () => show(button.dataset.view), true);
}
onPress(byId("gridAccept"), acceptGrid);
onPress(byId("gridUndo"), actions.undo);
onPress(byId("restore"), () => restore(true), true);
onPress(byId("forget"), () => restore(false), true);
onPress(byId("more"), showMoreGiven);
onPress(byId("promise"), () => report("promise"));
onPress(byId("finish"), () => report("finish"));
byId("gridClass").addEventListener("change", (event) => act(() => showGrid(event.target.value), true));
poll();
act(() => show("one"));
