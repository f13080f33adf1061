// Label one example at a time. The script that follows this one says where labels are kept.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const DIGITS = [..."1234567890"];
const MOST_BUTTONS = 16;
const MOST_MATCHES = 8;
const TYPING_MILLISECONDS = 600; // nobody reads a new example and starts on its name this soon

// A deck is a row of examples with their labels. `store.write` must keep changes, or throw.
const newDeck = () => ({ examples: [], place: 0, labels: new Map(), done: [], undone: [] });
const page = { deck: newDeck(), classes: [], keys: new Map(), matches: [], match: 0, store: null };
let shown;
let pending = Promise.resolve();
let burst = { text: "", done: 0, time: -Infinity };

const fold = (name) => name.normalize("NFC").trim().toLowerCase();
const current = () => page.deck.examples[page.deck.place];

function make(tag, text = "", more = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, more);
}

// Actions run one after another. A key during a save would land on an example not yet shown.
function act(action, evenWhileSaving = false) {
  if (page.saving && !evenWhileSaving) return;
  pending = pending
    .then(action)
    .then(() => (byId("problem").hidden = true))
    .catch((error) => Object.assign(byId("problem"), { hidden: false, textContent: error.message }))
    .then(draw);
}

function onPress(element, action) {
  element.addEventListener("click", (event) => {
    if (event.detail) element.blur(); // or Enter would press it again
    if (event.detail < 2) act(action);
  });
  return element;
}

// A key never changes its meaning. Where many classes are numbered, digits are typed instead.
function addClasses(names) {
  const fresh = names.filter((name) => !page.classes.some((known) => fold(known) === fold(name)));
  page.numbered ??= fresh.length > DIGITS.length && fresh.some((name) => /^\d/.test(name));
  for (const name of fresh) page.classes.push(name);
  if (page.numbered) return;
  const free = (key) => !page.keys.has(key);
  for (const name of fresh) if (DIGITS.includes(name) && free(name)) page.keys.set(name, name);
  for (const name of fresh) {
    const key = DIGITS.find(free);
    if (key && ![...page.keys.values()].includes(name)) page.keys.set(key, name);
  }
}

async function apply(changes) {
  page.saving = true;
  try {
    await page.store.write(changes.map(([id, label]) => [id, label, page.deck.labels.get(id) ?? null]));
  } finally {
    page.saving = false;
  }
  for (const [id, label] of changes) {
    if (label === null) page.deck.labels.delete(id);
    else page.deck.labels.set(id, label);
  }
}

async function change(changes) {
  const deck = page.deck;
  const before = changes.map(([id]) => [id, deck.labels.get(id) ?? null]);
  await apply(changes);
  deck.done.push({ before, changes, place: deck.place });
  deck.undone = [];
}

async function answer(label) {
  const example = current();
  if (!example) return;
  await change([[example.id, label]]);
  byId("last").textContent = `${example.place}: ${label ?? "cleared"}`;
  if (label !== null) move(1);
}

async function travel(from, to, backwards) {
  const step = from.at(-1);
  if (!step) return;
  await apply(backwards ? step.before : step.changes);
  to.push(from.pop());
  page.deck.place = step.place;
  if (!backwards) move(1);
  byId("last").textContent = backwards ? "Undone." : "Redone.";
}

function move(step) {
  page.deck.place = Math.max(0, Math.min(page.deck.examples.length, page.deck.place + step));
}

const actions = {
  accept() {
    const example = current();
    if (page.deck.labels.has(example?.id)) return move(1);
    return example?.suggested ? answer(example.suggested) : null;
  },
  skip: () => (page.deck.labels.has(current()?.id) ? move(1) : answer(data.skipped)),
  none: () => (data.numbers ? null : answer(data.none)),
  clear: () => answer(null),
  undo: () => travel(page.deck.done, page.deck.undone, true),
  redo: () => travel(page.deck.undone, page.deck.done, false),
};

function drawExample(example, label) {
  const picture = byId("picture");
  picture.hidden = !example?.image;
  byId("text").hidden = !example?.text;
  if (example && example !== shown) {
    if (example.image) Object.assign(picture, { src: example.image, alt: example.name });
    byId("text").textContent = example.text ?? "";
    byId("text").scrollTop = 0;
  }
  shown = example;
  const caption = example && example.place + (label ? `: ${label}` : "");
  byId("caption").textContent = caption ?? "No example is left.";
}

function drawClasses(example, label) {
  const keyOf = new Map([...page.keys].map(([key, name]) => [name, key]));
  const names = page.classes.length > MOST_BUTTONS ? [...keyOf.keys()] : page.classes;
  const holder = byId("classes");
  for (const name of names.slice(holder.children.length)) {
    const button = onPress(make("button", name, { value: name }), () => answer(name));
    if (keyOf.has(name)) button.prepend(make("kbd", keyOf.get(name)));
    holder.append(button);
  }
  for (const button of holder.children) {
    button.setAttribute("aria-pressed", button.value === label);
    button.classList.toggle("suggested", !label && button.value === example?.suggested);
  }
}

function draw() {
  const example = current();
  const label = page.deck.labels.get(example?.id);
  drawExample(example, label);
  drawClasses(example, label);
  const offer = label ? `Keep ${label}` : example?.suggested && `Accept ${example.suggested}`;
  byId("accept").replaceChildren(make("kbd", "Enter"), offer || "No suggestion");
  byId("accept").disabled = !offer;
  page.store.draw();
}

// The closest classes come first, so that half a name never makes a new class by accident.
function findMatches() {
  const typed = byId("name").value.trim();
  const rank = (name) => (fold(name) === fold(typed) ? -1 : fold(name).indexOf(fold(typed)));
  const found = page.classes.filter((name) => typed && fold(name).includes(fold(typed)));
  found.sort((a, b) => rank(a) - rank(b) || a.length - b.length);
  page.matches = found.slice(0, MOST_MATCHES);
  if (typed && !found.some((name) => rank(name) < 0)) page.matches.push(typed);
  page.match = 0;
  drawMatches();
}

function drawMatches() {
  const items = page.matches.map((name, place) => {
    const isNew = !data.numbers && !page.classes.includes(name) && fold(name) !== data.none;
    const item = make("li", isNew ? `New class: ${name}` : name, { role: "option" });
    item.setAttribute("aria-selected", place === page.match);
    item.addEventListener("mousedown", () => takeTyped(name));
    return item;
  });
  byId("matches").replaceChildren(...items);
}

function takeTyped(name) {
  byId("name").value = "";
  byId("name").blur();
  findMatches();
  const special = name && [data.none, data.skipped].find((word) => word === fold(name));
  if (name) act(() => answer(special ?? name), true);
}

function onTyping(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || ["Enter", "Escape"].includes(event.key))) return;
  event.preventDefault();
  if (!step) return takeTyped(event.key === "Enter" && page.matches[page.match]);
  page.match = Math.max(0, Math.min(page.matches.length - 1, page.match + step));
  drawMatches();
}

function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey) {
    return { z: event.shiftKey ? actions.redo : actions.undo, y: actions.redo, s: actions.save }[key];
  }
  if (page.keys.has(key)) return () => answer(page.keys.get(key));
  const zoom = () => byId("picture").classList.toggle("zoomed");
  return {
    Enter: actions.accept,
    " ": actions.skip,
    "?": actions.none,
    "+": zoom,
    Escape: () => byId("picture").classList.remove("zoomed"),
    Delete: actions.clear,
    Backspace: event.shiftKey ? actions.redo : actions.undo,
    ArrowRight: () => move(1),
    ArrowLeft: () => move(-1),
  }[key];
}

// The digits that began a name such as "2nd party" were taken as keys, so take those back.
function retractBurst() {
  const { text, done } = burst;
  burst.time = -Infinity;
  byId("name").value = text;
  act(async () => {
    while (page.deck.done.length > done) await actions.undo();
  }, true);
}

function onKey(event) {
  if (event.target === byId("name")) return onTyping(event);
  const pressesButton = event.target.tagName === "BUTTON" && ["Enter", " "].includes(event.key);
  if (byId("one").hidden || pressesButton || event.altKey) return;
  const action = actionOf(event);
  const isQuick = event.timeStamp - burst.time < TYPING_MILLISECONDS;
  if (action) {
    if (page.keys.has(event.key) && !isQuick) burst = { text: "", done: page.deck.done.length };
    const mayBeName = page.keys.has(event.key) || (isQuick && event.key === " ");
    burst = { ...burst, text: burst.text + event.key, time: mayBeName ? event.timeStamp : -Infinity };
    event.preventDefault();
    if (!event.repeat || event.key.startsWith("Arrow")) act(action);
  } else if (event.key.length === 1 && !event.ctrlKey && !event.metaKey) {
    if (event.key === "/") event.preventDefault();
    else if (isQuick) retractBurst();
    byId("name").focus();
  }
}

function start(store) {
  page.store = store;
  for (const name of Object.keys(actions)) onPress(byId(name), actions[name]);
  byId("none").hidden = data.numbers;
  byId("name").placeholder = data.numbers ? "Type the number" : "Type a class";
  byId("name").addEventListener("input", findMatches);
  byId("picture").addEventListener("click", (event) => event.target.classList.toggle("zoomed"));
  document.addEventListener("keydown", onKey);
}
