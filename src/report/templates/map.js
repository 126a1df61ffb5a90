// Keeps the controls, the address, the map and the chosen cell in step.
const [form, palette, tip, answer] = ["controls", "colour-blind", "tip", "answer"].map(byId);
const fields = [...form.elements];
const defaults = new Map(fields.map((field) => [field, field.value]));
let rowGroups, columnGroups, chosen, pressed;

const paint = () => paintMap(form.colour.value, chosen);

function offered(filter, text) {
  const choices = filter.choices(text).slice(0, 12);
  return choices.length > 0 ? `Try: ${choices.join("; ")}.` : "";
}

function status() {
  if (rows.order.length === 0) return `No setup matches “${form.setups.value}”. ${offered(setupFilter, form.setups.value)}`;
  if (data.columns[0].length === 0) return "No test is scorable, so there is no map.";
  if (columns.order.length === 0) {
    const among = form.figure.value ? ` among “${form.figure.selectedOptions[0].text}”` : "";
    if (!form.tests.value.trim()) return `No scorable test is${among}.`;
    return `No scorable test matches “${form.tests.value}”${among}. ${offered(testFilter, form.tests.value)}`;
  }
  const isThinned = [rows, columns].some(({ thickness }) => thickness * devicePixelRatio < 1);
  return (
    `Setups shown: ${rows.order.length.toLocaleString("en")}. Tests shown: ${columns.order.length.toLocaleString("en")}.` +
    (isThinned ? " There are more cells than pixels, so zoom in or filter to see every one." : "")
  );
}

function arrange() {
  byId("chart").hidden = rowGroups.length === 0 || columnGroups.length === 0;
  layOutMap(rowGroups, columnGroups, form.zoom.valueAsNumber);
  if (chosen && !(rows.order.includes(chosen.setup) && columns.order.includes(chosen.test))) chosen = null;
  if (chosen) scrollMapTo(chosen);
  byId("shown").textContent = status();
  showAnswer();
  paint();
}

function filter() {
  rowGroups = chosenRows(form.setups.value);
  columnGroups = chosenColumns(form.tests.value, form.figure.value, form.property.selectedIndex);
  showRankings(rowGroups, membersOf(columnGroups));
  suggest();
  arrange();
}

// The query holds the state, since the page's own links replace the fragment.
function writeAddress() {
  const changed = fields.filter((field) => field.value !== defaults.get(field));
  const query = new URLSearchParams(changed.map(({ name, value }) => [name, value]));
  if (palette.checked) query.set("palette", palette.id);
  if (chosen) query.set("setup", data.setups[chosen.setup]);
  if (chosen) query.set("test", data.tests[chosen.test]);
  const address = Object.assign(new URL(location), { search: query });
  if (address.href !== location.href) history.replaceState(null, "", address);
}

function readAddress() {
  const query = new URLSearchParams(location.search);
  for (const [field, usual] of defaults) {
    field.value = query.get(field.name);
    const isRefused = field.value !== query.get(field.name);
    if (isRefused) field.value = usual;
  }
  palette.checked = query.get("palette") === palette.id;
  chosen = { setup: data.setups.indexOf(query.get("setup")), test: data.tests.indexOf(query.get("test")) };
  filter();
}

function resultOf({ setup, test }) {
  const [, meaning] = data.colours[colourAt(setup, test)];
  return `${meaning[0].toUpperCase()}${meaning.slice(1)}. SGD does best at lr=${data.rates[test]}.`;
}

function showTip(event) {
  const cell = event.pointerType === "touch" ? null : cellUnder(event);
  tip.hidden = !cell;
  if (!cell) return;
  [data.setups[cell.setup], data.tests[cell.test], resultOf(cell)].forEach((line, index) => (tip.children[index].textContent = line));
  tip.style.left = 0;
  const { clientX: x, clientY: y } = event;
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + tip.offsetHeight + 16 < innerHeight ? y + 16 : y - tip.offsetHeight - 10}px`;
}

const quoted = (word) => (/^[\w@+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function showAnswer() {
  answer.hidden = !chosen;
  if (!chosen) return;
  const names = [data.setups[chosen.setup], data.tests[chosen.test]];
  answer.querySelectorAll("code").forEach((code, index) => (code.textContent = names[index]));
  const [colour] = data.colours[colourAt(chosen.setup, chosen.test)];
  answer.querySelector(".swatch").className = `swatch ${colour}`;
  // These colours are earned by the worst runs, and the first run may be healthy.
  const options = [...data.options, ...(["violet", "yellow"].includes(colour) ? ["--worst"] : [])];
  byId("result").textContent = resultOf(chosen);
  const words = names.some((name) => name.startsWith("-")) ? [...options, "--", ...names] : [...names, ...options];
  byId("command").textContent = ["optgauntlet", "run", ...words].map(quoted).join(" ");
}

// The answer sticks to the foot of the window, where it could cover its own cell.
function scrollWindowTo(cell) {
  const { top, bottom } = boxOf(cell);
  const offset = canvas.getBoundingClientRect().top;
  scrollBy(0, Math.min(offset + top - LABEL, 0) + Math.max(offset + bottom + LABEL + answer.offsetHeight - innerHeight, 0));
}

function choose(cell) {
  chosen = cell;
  tip.hidden = true;
  showAnswer();
  if (cell) scrollMapTo(cell);
  if (cell) scrollWindowTo(cell);
  paint();
}

// Rows down and columns across.
const MOVES = {
  ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
  PageUp: [-10, 0], PageDown: [10, 0], Home: [0, -Infinity], End: [0, Infinity], Enter: [0, 0],
};

function move(event) {
  if (event.key === "Escape") choose(null);
  if (!(event.key in MOVES) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const [down, across] = MOVES[event.key];
  const moved = ({ order }, from, by) => order[Math.max(0, Math.min(order.indexOf(from) + by, order.length - 1))];
  const firstInView = ({ order, under }) => under.find((member) => member >= 0) ?? order[0];
  if (chosen) choose({ setup: moved(rows, chosen.setup, down), test: moved(columns, chosen.test, across) });
  else choose({ setup: firstInView(rows), test: firstInView(columns) });
}

function suggest() {
  for (const [field, filter] of [[form.setups, setupFilter], [form.tests, testFilter]]) {
    field.list.replaceChildren(...filter.choices(field.value).map((value) => element("option", { value })));
  }
}

palette.autocomplete = "off";

form.addEventListener("input", ({ target }) => (target === form.zoom ? arrange() : filter()));
form.addEventListener("submit", (event) => event.preventDefault());
viewport.addEventListener("scroll", paint);
addEventListener("scroll", () => (tip.hidden = true), { capture: true });
viewport.addEventListener("keydown", move);
canvas.addEventListener("pointermove", showTip);
canvas.addEventListener("pointerleave", () => (tip.hidden = true));
// A click's own position is rounded to whole pixels, and a cell may be narrower.
canvas.addEventListener("pointerdown", (event) => (pressed = cellUnder(event)));
canvas.addEventListener("click", () => choose(pressed ?? chosen));
answer.querySelector("button").addEventListener("click", () => choose(null));
palette.addEventListener("change", paint);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
for (const event of ["resize", "beforeprint", "afterprint"]) addEventListener(event, arrange);

// Browsers ration changes of address, so a drag of the slider or a held key is written once, at its end.
form.addEventListener("input", ({ target }) => target !== form.zoom && writeAddress());
for (const control of [form, palette]) control.addEventListener("change", writeAddress);
for (const event of ["click", "keyup"]) byId("chart").addEventListener(event, writeAddress);
addEventListener("popstate", readAddress);
readAddress();
