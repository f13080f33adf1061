// Keep labels on the server, and show what its model makes of them.
const POLL_MILLISECONDS = 500;
const CARDS_AT_ONCE = 120;
const decks = { one: page.deck, audit: newDeck(), given: newDeck() };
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
  if (!response.ok) throw new Error(found.error);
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

// Another tab, or another view of this one, may have changed a label that a deck holds.
function syncLabels(deck, changed) {
  const ids = new Set(deck.examples.slice(0, deck === decks.given ? undefined : deck.place + 1).map((one) => one.id));
  for (const [id, label] of changed.filter(([id]) => ids.has(id) || deck.labels.has(id))) {
    if (label === null) deck.labels.delete(id);
    else deck.labels.set(id, label);
  }
}

function take(found) {
  if (found.version < state?.version) return; // a slow poll, from before the last save
  state = found;
  addClasses(state.classes);
  for (const deck of Object.values(decks)) syncLabels(deck, state.changed);
  refill(decks.one, state.queue);
  refill(decks.audit, state.audit);
}

async function write(changes) {
  const audit = view === "audit" || (view === "given" && current()?.audit);
  try {
    take(await ask("answer", { changes, audit }));
  } catch (error) {
    await ask("state").then(take, () => {});
    throw error;
  }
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
  drawCurve();
  drawCounts();
}

function card(example, caption) {
  const button = make("button");
  if (example.image) button.append(make("img", "", { src: example.image, alt: example.name, loading: "lazy" }));
  else button.append(make("div", (example.text ?? example.place).slice(0, 200)));
  button.append(make("strong", caption));
  return button;
}

async function showGrid() {
  const menu = byId("gridClass");
  for (const name of page.classes.slice(menu.length)) menu.append(make("option", name, { value: name }));
  const examples = await ask(`grid?class=${encodeURIComponent(menu.value)}`);
  const cards = examples.map((example) => {
    const button = Object.assign(card(example, ""), { value: example.id, ariaPressed: "false" });
    button.addEventListener("click", () => (button.ariaPressed = button.ariaPressed !== "true"));
    return button;
  });
  byId("gridCards").replaceChildren(...(cards.length ? cards : ["The model has none to offer yet."]));
}

async function acceptGrid() {
  const kept = [...byId("gridCards").children].filter((button) => button.ariaPressed !== "true");
  const menu = byId("gridClass");
  if (kept.length) await change(kept.map((button) => [+button.value, menu.value]));
  const deck = decks.one;
  while (deck.labels.has(deck.examples[deck.place]?.id)) deck.place += 1;
  menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
  await showGrid();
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
  for (const button of document.querySelectorAll("[data-view]")) {
    button.ariaPressed = button.dataset.view === name;
  }
  document.activeElement.blur();
  if (name === "grid") await showGrid();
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

function poll() {
  ask("state")
    .then((found) => page.saving || (take(found), draw()))
    .catch((error) => say("status", `${error.message} Every confirmed label is saved.`))
    .then(() => void setTimeout(poll, POLL_MILLISECONDS));
}

start({ write, draw: drawState });
for (const button of document.querySelectorAll("[data-view]")) {
  onPress(button, () => show(button.dataset.view));
}
document.querySelector("[data-view=grid]").hidden = data.numbers;
onPress(byId("gridAccept"), acceptGrid);
onPress(byId("gridUndo"), async () => {
  await actions.undo();
  await showGrid();
});
onPress(byId("more"), showMoreGiven);
onPress(byId("promise"), () => report("promise"));
onPress(byId("finish"), () => report("finish"));
byId("gridClass").addEventListener("change", () => act(showGrid));
poll();
act(() => show("one"));
