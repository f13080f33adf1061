// Label one example at a time. The script that follows this one says where labels are kept.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const MOST_BUTTONS = 16;
const MOST_MATCHES = 8;
const TYPING_MILLISECONDS = 600; // nobody reads a new example and starts on its name this soon

// A deck is a row of examples with their labels. `store.write` must keep changes, or throw.
const newDeck = () => ({ examples: [], place: 0, labels: new Map(), tried: new Set(), done: [], undone: [] });
const page = { deck: newDeck(), matches: [], match: 0, store: null, working: 0, frozenUntil: 0 };
let shown;
let pending = Promise.resolve();
let burst = { text: "", done: 0, time: -Infinity };

const current = () => page.deck.examples[page.deck.place];

function make(tag, text = "", more = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, more);
}

// Actions run one after another. A key during one would land on an example not yet shown.
function act(action, mayWait = false) {
  if ((page.working || performance.now() < page.frozenUntil) && !mayWait) return;
  page.working += 1;
  pending = pending
    .then(action)
    .then(() => (byId("problem").hidden = true))
    .catch((error) => Object.assign(byId("problem"), { hidden: false, textContent: error.message }))
    .then(() => (page.working -= 1))
    .then(draw);
}

function onPress(element, action, mayWait = false) {
  element.addEventListener("click", (event) => {
    if (event.detail) element.blur(); // or Enter would press it again
    if (event.detail < 2) act(action, mayWait);
  });
  return element;
}

// Nothing tells the first few prices from the names of classes, so the person is asked.
async function askOutcome() {
  const dialog = byId("question");
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) throw new Error("Nothing was saved. Say first what the answers are.");
  await page.store.decide(dialog.returnValue);
}

// The store refuses a change unless the example still has the label that was `seen`.
async function apply(changes, seen) {
  const deck = page.deck;
  const placeOf = (id) => deck.examples.findLast((example) => example.id === id)?.place;
  for (const [id] of changes) deck.tried.add(id);
  await page.store.write(changes.map(([id, label], n) => [id, label, seen[n][1], placeOf(id)]));
  for (const [id, label] of changes) {
    if (label === null) deck.labels.delete(id);
    else deck.labels.set(id, label);
  }
}

async function change(changes, more = {}) {
  const deck = page.deck;
  const before = changes.map(([id]) => [id, deck.labels.get(id) ?? null]);
  await apply(changes, before);
  deck.done.push({ before, changes, example: current(), ...more });
  deck.undone = [];
}

async function answer(label) {
  const example = current();
  if (!example) return;
  if (data.undecided && NUMBER.test(label ?? "")) await askOutcome();
  await change([[example.id, label]]);
  byId("last").textContent = `${example.place}: ${label ?? "cleared"}`;
  if (label !== null) move(1);
}

// A step whose labels were changed elsewhere can never be taken, and must not bar the others.
async function travel(from, to, backwards) {
  const step = from.at(-1);
  if (!step) return void (byId("last").textContent = `There is nothing to ${backwards ? "undo" : "redo"} here.`);
  const [wanted, seen] = backwards ? [step.before, step.changes] : [step.changes, step.before];
  try {
    await apply(wanted, seen);
  } catch (error) {
    if (seen.some(([id, label]) => (page.deck.labels.get(id) ?? null) !== label)) from.pop();
    throw error;
  }
  to.push(from.pop());
  page.deck.place = Math.max(0, page.deck.examples.indexOf(step.example));
  if (!backwards) move(1);
  byId("last").textContent = `${backwards ? "Undone" : "Redone"}${step.words ? `: ${step.words}` : ""}.`;
  await step.show?.(backwards);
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
  const keyed = DIGITS.filter(classOfKey).map((key) => [classOfKey(key), key]);
  const others = classes.length > MOST_BUTTONS ? [] : classes.filter((name) => !keyed.some(([one]) => one === name));
  const buttons = [...keyed, ...others.map((name) => [name, ""])];
  const holder = byId("classes");
  if (holder.dataset.buttons !== JSON.stringify(buttons)) {
    holder.dataset.buttons = JSON.stringify(buttons);
    holder.replaceChildren();
    for (const [name, key] of buttons) {
      const button = onPress(make("button", name, { value: name }), () => answer(name));
      if (key) button.prepend(make("kbd", key));
      holder.append(button);
    }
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
  byId("none").hidden = data.numbers;
  byId("name").placeholder = data.numbers ? "Type the number" : "Type a class";
  page.store.draw();
}

// Half a name never makes a new class, and a new name is never taken for a class that holds it.
function findMatches() {
  const typed = byId("name").value.trim();
  const found = classes.filter((name) => typed && fold(name).includes(fold(typed)));
  found.sort((a, b) => a.length - b.length);
  const begun = found.filter((name) => fold(name).startsWith(fold(typed)));
  const inside = found.filter((name) => !begun.includes(name));
  const isKnown = begun.some((name) => fold(name) === fold(typed));
  const itself = typed && !isKnown ? [typed] : [];
  const first = NUMBER.test(typed) ? [...itself, ...begun] : [...begun.slice(0, MOST_MATCHES - 1), ...itself];
  page.matches = [...first, ...inside].slice(0, MOST_MATCHES);
  page.match = 0;
  drawMatches();
}

function drawMatches() {
  const items = page.matches.map((name, place) => {
    const isNew = !data.numbers && !classes.includes(name) && fold(name) !== data.none;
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
  if (classOfKey(key)) return () => answer(classOfKey(key));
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

function onQuestionKey(event) {
  const outcome = { a: "number", c: "classes" }[event.key.toLowerCase()];
  if (!outcome || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  byId("question").close(outcome);
}

function onKey(event) {
  const pressesButton = event.target.tagName === "BUTTON" && ["Enter", " "].includes(event.key);
  if (pressesButton) return event.repeat && event.preventDefault();
  if (byId("question").open) return onQuestionKey(event);
  if (event.target === byId("name")) return onTyping(event);
  const action = actionOf(event);
  const travels = [actions.undo, actions.redo].includes(action) && byId("grid")?.hidden === false;
  if ((byId("one").hidden && !travels) || event.altKey) return;
  const isQuick = event.timeStamp - burst.time < TYPING_MILLISECONDS;
  if (action) {
    const isClassKey = Boolean(classOfKey(event.key));
    if (isClassKey && !isQuick) burst = { text: "", done: page.deck.done.length };
    const mayBeName = isClassKey || (isQuick && event.key === " ");
    burst = { ...burst, text: burst.text + event.key, time: mayBeName ? event.timeStamp : -Infinity };
    event.preventDefault();
    if (!event.repeat || event.key.startsWith("Arrow")) act(action);
  } else if (event.key.length === 1 && !event.ctrlKey && !event.metaKey) {
    if (event.key === "/" || event.repeat) event.preventDefault();
    else if (isQuick) retractBurst();
    if (!event.repeat) byId("name").focus();
  }
}

function start(store) {
  page.store = store;
  for (const name of Object.keys(actions)) onPress(byId(name), actions[name]);
  byId("name").addEventListener("input", findMatches);
  for (const button of byId("question").querySelectorAll("button")) {
    button.addEventListener("click", () => byId("question").close(button.value));
  }
  byId("picture").addEventListener("click", (event) => event.target.classList.toggle("zoomed"));
  document.addEventListener("keydown", onKey);
}
