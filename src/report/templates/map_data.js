// The benchmark's results, and which of them a filter chooses.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cells = new TextEncoder().encode(byId("cells").textContent);
const ZERO = "0".charCodeAt(0);

const colourAt = (setup, test) => cells[test * data.setups.length + setup] - ZERO;
const membersOf = (groups) => groups.flatMap(({ members }) => members);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const narrowed = (groups, isChosen) =>
  groups.map(({ label, members }) => ({ label, members: members.filter(isChosen) })).filter(({ members }) => members.length > 0);

const setupFilter = filterOf(data.setups.map((name, setup) => `${name}:${data.values[setup] ?? ""}`), data.rows);
const testFilter = filterOf(data.tests, data.columns.flat());
const chosenRows = (pattern) => narrowed(data.rows, setupFilter.matcher(pattern));

function chosenColumns(pattern, figure, property) {
  const matches = testFilter.matcher(pattern);
  const isInFigure = (test) => !figure || Boolean(data.stationary[test]) === (figure === "stationary");
  return narrowed(data.columns[property], (test) => isInFigure(test) && matches(test));
}
