// Sorts the comparison and names its leaders. The glossary says what each column means and which end of it is best.
const byId = (id) => document.getElementById(id);
const bodies = [...document.querySelectorAll("tbody")];
// A row is one optimizer: its line in each table, and the cells of all those lines.
const rows = [...bodies[0].rows].map((_, index) => {
  const lines = bodies.map((body) => body.rows[index]);
  return { lines, cells: lines.flatMap((line) => [...line.cells]) };
});
const nameOf = (row) => row.cells[0].textContent;
let shown = rows;

function show(order) {
  shown = order;
  bodies.forEach((body, table) => body.append(...order.map(({ lines }) => lines[table])));
}

function termsOf(title) {
  const whole = [...document.querySelectorAll("dt")].filter((term) => term.textContent === title);
  const words = title.split(" ");
  return whole.length > 0 ? whole : [...document.querySelectorAll("#check-terms dt")].filter((term) => words.includes(term.textContent));
}

const columns = [...document.querySelectorAll("th")].map((head, index) => {
  const terms = termsOf(head.textContent);
  const { ascending, lead } = terms[0]?.dataset ?? {};
  return {
    head, index, lead,
    title: head.textContent,
    meaning: terms.map((term) => term.nextElementSibling.textContent).join(" "),
    bestFirst: ascending === undefined ? -1 : 1,
    text: (row) => row.cells[index].firstChild?.textContent,
    rate: (row) => row.cells[index].querySelector("small")?.textContent ?? "",
    value: (row) => Number(row.cells[index].dataset.value),
  };
});

// Rows without a value come last in either direction.
function sorted({ head, value }, direction) {
  if (head.cellIndex === 0) return [...rows].sort((a, b) => direction * nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }));
  const isMissing = (row) => Number.isNaN(value(row));
  return [...rows].sort((a, b) => isMissing(a) - isMissing(b) || direction * (value(a) - value(b)) || 0);
}

let order = { column: null, direction: 0 };

function sortBy(column) {
  const direction = column === order.column ? -order.direction : column.bestFirst;
  order.column?.head.removeAttribute("aria-sort");
  order = { column, direction };
  column.head.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  show(sorted(column, direction));
  byId("order").value = column.index;
  byId("meaning").textContent = `Sorted by ${column.title}. ${column.meaning}`;
}

function listed(leaders, rate = () => "") {
  if (leaders.length === rows.length) return "all are level";
  const names = leaders.map((row) => (rate(row) ? `${nameOf(row)} (measured${rate(row)})` : nameOf(row)));
  return new Intl.ListFormat("en-GB").format(names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names);
}

function addLine(list, title, words) {
  const line = list.appendChild(document.createElement("li"));
  line.append(Object.assign(document.createElement("b"), { textContent: `${title}:` }), ` ${words}`);
}

function showLeaders() {
  const [overall, byCheck] = byId("leaders").querySelectorAll("ul");
  for (const column of columns.filter(({ lead }) => lead)) {
    const { lead, bestFirst, text, rate, value } = column;
    const measured = sorted(column, bestFirst).filter((row) => !Number.isNaN(value(row)));
    if (measured.length < 2) continue;
    // Rates are rounded to three figures, so ranges of one width differ in the third.
    const [first] = measured;
    const isRange = text(first).includes(" to ");
    const leaders = measured.filter((row) => (isRange ? value(row) > 0.99 * value(first) : text(row) === text(first)));
    const figure = isRange ? `a factor of ${Number(value(first).toPrecision(2))}` : text(first);
    addLine(overall, lead, `${listed(leaders, rate)}, with ${figure}`);
  }

  const shared = columns.filter(({ index }) => rows.every((row) => row.cells[index].querySelector(".badge")));
  const fails = (row, { index }) => row.cells[index].querySelector(".badge.red") !== null;
  const failures = rows.map((row) => shared.filter((check) => fails(row, check)).length);
  const fewest = Math.min(...failures);
  if (shared.length > 0) {
    const leaders = rows.filter((_, index) => failures[index] === fewest);
    addLine(overall, "Fails the fewest searches", `${listed(leaders)}, with ${fewest} of the ${shared.length} in the tables that were run on all`);
  }
  for (const check of shared) {
    const survivors = rows.filter((row) => !fails(row, check));
    const failing = rows.filter((row) => fails(row, check));
    if (survivors.length === 0 || failing.length === 0) continue;
    addLine(byCheck, check.title, failing.length < survivors.length ? `found only for ${listed(failing)}` : `found for all but ${listed(survivors)}`);
  }
  byCheck.parentElement.hidden = byCheck.children.length === 0;
  byId("leaders").hidden = overall.children.length === 0;
}

for (const column of columns) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: column.title, title: column.meaning });
  button.addEventListener("click", () => sortBy(column));
  column.head.replaceChildren(button);
  if (column.index === 0 || column.head.cellIndex > 0) byId("order").add(new Option(column.title, column.index));
}
byId("order").add(Object.assign(new Option("as given", "", true, true), { disabled: true }), 0);
byId("order").addEventListener("change", ({ target }) => sortBy(columns[target.value]));
byId("reverse").addEventListener("click", () => (order.column ? sortBy(order.column) : show([...shown].reverse())));
document.querySelector(".controls").hidden = false;
if (rows.length > 1) showLeaders();
