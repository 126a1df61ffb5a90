// The legend's shares and the rankings, for the chosen cells. With no filter they equal `Benchmark::rankings`.
const [GREEN, BLUE] = ["green", "blue"].map((wanted) => data.colours.findIndex(([name]) => name === wanted));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

function rank({ label, members }, tests) {
  const setups = [...members].sort((a, b) => a - b);
  const counts = setups.map(() => data.colours.map(() => 0));
  let [tuned, blue] = [0, 0];
  for (const test of tests) {
    let bestColour = 0;
    for (let row = 0; row < setups.length; row++) {
      const colour = colourAt(setups[row], test);
      counts[row][colour]++;
      bestColour = Math.max(bestColour, colour);
    }
    tuned += bestColour >= GREEN;
    blue += bestColour === BLUE;
  }
  const shares = counts.map((own) => (own[GREEN] + own[BLUE]) / tests.length);
  const sorted = [...shares].sort((a, b) => a - b);
  const best = sorted.at(-1);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  const leader = shares.indexOf(best);
  return {
    label, counts, best, median,
    bestSetup: data.setups[setups[leader]],
    ties: setups.filter((_, row) => row !== leader && shares[row] === best).map((setup) => data.setups[setup]),
    bestCounts: counts[leader],
    tuned: tuned / tests.length,
    blue: blue / tests.length,
    sensitivity: setups.length > 1 && best > 0 ? 1 - median / best : null,
  };
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fillTable(id, rows, whenEmpty) {
  const lines = rows.length > 0 ? rows : [[element("td", { colSpan: 5, className: "muted" }, whenEmpty)]];
  byId(id).replaceChildren(...lines.map((line) => element("tr", {}, ...line)));
  nameCells();
}

function tiesOf(own, rankings) {
  const level = rankings.filter((other) => other !== own && other.best === own.best);
  const ties = [...own.ties, ...level.map(({ bestSetup }) => bestSetup)];
  const more = ties.length > 3 ? ` and ${ties.length - 3} more` : "";
  return ties.length > 0 ? ` ties with ${ties.slice(0, 3).join("; ")}${more}` : "";
}

function showRankings(groups, tests) {
  const rankings = tests.length > 0 ? groups.map((group) => rank(group, tests)).sort((a, b) => b.best - a.best) : [];
  const name = (text, remark = "") => element("td", {}, element("code", {}, text), remark);
  const number = (text) => element("td", { className: "number" }, text);
  const shares = (...values) => values.map(percent).map(number);
  const part = (count, colour) =>
    element("span", { className: data.colours[colour][0], title: `${data.colours[colour][1]}: ${count}`, style: `flex: ${count}` });
  const bar = (counts) => element("td", {}, element("div", { className: "bar" }, ...counts.map(part)));

  fillTable(
    "by-best-setup",
    rankings.map((own) => [name(own.bestSetup, tiesOf(own, rankings)), bar(own.bestCounts), ...shares(own.best, own.tuned, own.blue)]),
    "There is nothing to rank.",
  );
  const sensitive = rankings.filter(({ sensitivity }) => sensitivity !== null).sort((a, b) => a.sensitivity - b.sensitivity);
  fillTable(
    "by-sensitivity",
    sensitive.map(({ label, counts, best, median, sensitivity }) => [name(label), number(counts.length), ...shares(best, median, sensitivity)]),
    "No optimizer shown has two setups and a pass.",
  );

  const counts = rankings.flatMap((ranking) => ranking.counts);
  document.querySelectorAll(".share").forEach((share, colour) => {
    share.textContent = counts.length > 0 ? percent(total(counts.map((own) => own[colour])) / (counts.length * tests.length)) : "";
  });
  for (const scope of document.querySelectorAll(".scope")) {
    scope.textContent = counts.length > 0 ? `This table covers the ${counted(counts.length, "setup")} and ${counted(tests.length, "test")} shown in the map.` : "";
  }
}
