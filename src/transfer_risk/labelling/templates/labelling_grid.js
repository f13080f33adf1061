// Label a cluster of one class at once. The grid has a history of its own.
let grid = { name: null, examples: [], struck: new Set() };
let drawnGrid = null;

function card(example, caption) {
  const button = make("button");
  if (example.image) button.append(make("img", "", { src: example.image, alt: example.name, loading: "lazy" }));
  else button.append(make("div", (example.text ?? example.place).slice(0, 200)));
  button.append(make("strong", caption));
  return button;
}

function gridCard(example) {
  const { struck } = grid;
  const button = Object.assign(card(example, ""), { value: example.id, ariaPressed: struck.has(example.id) });
  button.addEventListener("click", () => {
    if (!struck.delete(example.id)) struck.add(example.id);
    button.ariaPressed = struck.has(example.id);
  });
  return button;
}

function drawGrid() {
  const menu = byId("gridClass");
  if (menu.dataset.classes !== JSON.stringify(classes)) {
    menu.dataset.classes = JSON.stringify(classes);
    menu.replaceChildren(...classes.map((name) => make("option", name, { value: name })));
    menu.value = grid.name;
  }
  if (drawnGrid !== grid) {
    drawnGrid = grid;
    menu.value = grid.name;
    const cards = grid.examples.map(gridCard);
    byId("gridCards").replaceChildren(...(cards.length ? cards : ["The model has none to offer yet."]));
  }
  for (const button of byId("gridCards").children) button.hidden = decks.grid.labels.has(+button.value);
}

async function showGrid(wanted) {
  const name = classNamed(wanted) ?? classes[0];
  const examples = name ? await ask(`grid?class=${encodeURIComponent(name)}`) : [];
  decks.grid.examples.push(...examples);
  for (const { id } of examples) decks.grid.labels.delete(id);
  grid = { name, examples, struck: new Set() };
}

// An undo shows the very cards whose labels it has taken back.
async function acceptGrid() {
  const accepted = grid;
  const kept = grid.examples.filter(({ id }) => !grid.struck.has(id) && !decks.grid.labels.has(id));
  const showNext = () => showGrid(classes[(classes.indexOf(accepted.name) + 1) % classes.length]);
  const words = `${kept.length} labelled as ${accepted.name}`;
  const show = (backwards) => (backwards ? (grid = accepted) : showNext());
  if (kept.length) await change(kept.map(({ id }) => [id, accepted.name]), { words, show });
  byId("last").textContent = `${words}.`;
  await showNext();
}
