// The benchmark's results, and which of them a filter chooses.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cells = new TextEncoder().encode(byId("cells").textContent);
const ZERO = "0".charCodeAt(0);

const colourAt = (setup, test) => cells[test * data.setups.length + setup] - ZERO;
const membersOf = (groups) => groups.flatMap(({ members }) => members);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Each part of a pattern must begin the label of one of a member's groups, or come next in its name.
// Labels match from their start so that "curl" does not choose "no curl".
function matcher(pattern, names, groups) {
  const parts = pattern.toLowerCase().split("*").map((part) => part.trim()).filter(Boolean);
  const labelled = parts.map((part) => new Set(membersOf(groups.filter(({ label }) => label.toLowerCase().startsWith(part)))));
  return (member) => {
    let from = 0;
    return parts.every((part, index) => {
      const found = names[member].toLowerCase().indexOf(part, from);
      if (found >= 0) from = found + part.length;
      return found >= 0 || labelled[index].has(member);
    });
  };
}

const narrowed = (groups, isChosen) =>
  groups.map(({ label, members }) => ({ label, members: members.filter(isChosen) })).filter(({ members }) => members.length > 0);

const chosenRows = (pattern) => narrowed(data.rows, matcher(pattern, data.setups, data.rows));

function chosenColumns(pattern, figure, property) {
  const matches = matcher(pattern, data.tests, data.columns.flat());
  const isInFigure = (test) => !figure || Boolean(data.stationary[test]) === (figure === "stationary");
  return narrowed(data.columns[property], (test) => isInFigure(test) && matches(test));
}
