// Only the visible pixels are painted, so the cost of a frame does not grow with the map.
const [viewport, extent, canvas, tip, form] =
  ["viewport", "extent", "map", "tip", "controls"].map((id) => document.getElementById(id));
const data = JSON.parse(document.getElementById("data").textContent);
const cells = new TextEncoder().encode(document.getElementById("cells").textContent);
const pen = canvas.getContext("2d");

const [LEFT, TOP, GAP, LABEL, LARGEST_CELL, ZERO] = [84, 122, 3, 14, 18, 48];
let columns, rows;

const colourAt = (setup, test) => cells[test * data.setups.length + setup] - ZERO;
const variable = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);

// Matches a name that holds the pattern's parts in order.
function matcher(pattern) {
  const parts = pattern.trim().toLowerCase().split("*");
  return (name) => {
    let from = 0;
    return parts.every((part) => {
      const found = name.toLowerCase().indexOf(part, from);
      from = found + part.length;
      return found >= 0;
    });
  };
}

// Lays the chosen members of groups along one side, which just fills `room` at zoom 0.
function layOut(groups, isChosen, room, leastLength) {
  const spans = groups
    .map(({ label, members }) => ({ label, members: members.filter(isChosen) }))
    .filter(({ members }) => members.length > 0);
  const count = spans.reduce((sum, { members }) => sum + members.length, 0);
  const least = Math.min(leastLength, room / spans.length / 3);
  const stretch = spans.reduce((sum, { members }) => sum + Math.max(0, least - (members.length * room) / count / 1.5), 0);
  const fitted = Math.min(LARGEST_CELL, Math.max(room - spans.length * GAP - stretch, room / 4) / count);
  const thickness = fitted * (LARGEST_CELL / fitted) ** form.zoom.valueAsNumber;
  let length = 0;
  for (const span of spans) {
    span.start = length;
    span.length = Math.max(least, thickness * span.members.length);
    length += span.length + GAP;
  }
  return { spans, count, length };
}

// The member under each of `size` device pixels, or -1 where there is none.
function membersUnder({ spans }, scroll, size) {
  const under = new Int32Array(Math.max(size, 0)).fill(-1);
  for (const { start, length, members } of spans) {
    const [from, to] = [start, start + length].map((edge) => (edge - scroll) * devicePixelRatio);
    for (let pixel = Math.max(0, Math.ceil(from)); pixel < Math.min(size, to); pixel++) {
      under[pixel] = members[Math.floor(((pixel - from) / (to - from)) * members.length)];
    }
  }
  return under;
}

function pixelValue(name) {
  const rgb = variable(name).match(/\w\w/g).map((pair) => parseInt(pair, 16));
  return new Uint32Array(new Uint8Array([...rgb, 255]).buffer)[0];
}

function paintRow(pixels, tests, digits, stride, values) {
  for (let x = 0; x < tests.length; x++) {
    if (tests[x] >= 0) pixels[x] = values[digits[tests[x] * stride] - ZERO];
  }
}

function paintCells(left, top) {
  const [tests, setups] = [columns.under, rows.under];
  if (tests.length === 0 || setups.length === 0) return;
  const isShown = (index) => ["", String(index)].includes(form.colour.value);
  const values = new Uint32Array(data.colours.map(([name], index) => pixelValue(isShown(index) ? name : "panel")));
  const image = new ImageData(tests.length, setups.length);
  const pixels = new Uint32Array(image.data.buffer);
  const [width, stride] = [tests.length, data.setups.length];
  for (let y = 0; y < setups.length; y++) {
    const [setup, row] = [setups[y], y * width];
    if (y > 0 && setup === setups[y - 1]) pixels.copyWithin(row, row - width, row);
    else if (setup >= 0) paintRow(pixels.subarray(row, row + width), tests, cells.subarray(setup), stride, values);
  }
  pen.putImageData(image, left, top);
}

// Labels the middle of each group's visible part, where there is room.
function eachLabel({ spans }, scroll, room, write) {
  let last = -Infinity;
  for (const { label, start, length } of spans) {
    const [from, to] = [Math.max(start - scroll, 0), Math.min(start + length - scroll, room)];
    const middle = (from + to) / 2;
    if (to > from && middle - last >= LABEL - GAP) write(label, (last = middle));
  }
}

function paint() {
  const [width, height] = [viewport.clientWidth, viewport.clientHeight];
  const [across, down, left, top] = [width, height, LEFT, TOP].map((size) => Math.round(size * devicePixelRatio));
  Object.assign(canvas, { width: across, height: down });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  columns.under = membersUnder(columns, viewport.scrollLeft, across - left);
  rows.under = membersUnder(rows, viewport.scrollTop, down - top);
  paintCells(left, top);

  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", fillStyle: variable("ink"), textBaseline: "middle", textAlign: "right" });
  eachLabel(rows, viewport.scrollTop, height - TOP, (label, y) => pen.fillText(label.slice(-20), LEFT - 6, TOP + y, LEFT - 10));
  pen.rotate(-Math.PI / 2);
  pen.textAlign = "left";
  eachLabel(columns, viewport.scrollLeft, width - LEFT, (label, x) => pen.fillText(label.slice(0, 28), 5 - TOP, LEFT + x, TOP - 8));
}

function arrange() {
  const [isTest, isSetup] = [matcher(form.tests.value), matcher(form.setups.value)];
  const inFigure = (test) => ["", String(data.stationary[test])].includes(form.figure.value);
  const across = viewport.scrollLeft / (columns?.length || 1);
  const down = viewport.scrollTop / (rows?.length || 1);
  columns = layOut(data.columns[form.property.value], (test) => inFigure(test) && isTest(data.tests[test]), viewport.offsetWidth - LEFT - 20, LABEL);
  rows = layOut(data.rows, (setup) => isSetup(data.setups[setup]), Math.max(0.85 * innerHeight - TOP - 4, 200), LABEL);
  Object.assign(extent.style, { width: `${LEFT + columns.length}px`, minWidth: "100%", height: `${TOP + rows.length}px` });
  Object.assign(canvas.style, { width: 0, height: 0 });
  viewport.scrollTo(across * columns.length, down * rows.length);
  paint();

  const isThinned = columns.length * devicePixelRatio < columns.count || rows.length * devicePixelRatio < rows.count;
  document.getElementById("shown").textContent =
    `Setups shown: ${rows.count.toLocaleString("en")}. Tests shown: ${columns.count.toLocaleString("en")}.` +
    (isThinned ? " There are more cells than pixels, so zoom in or filter to see every one." : "");
}

function cellUnder({ offsetX, offsetY }) {
  const test = columns.under[Math.floor((offsetX - LEFT) * devicePixelRatio)];
  const setup = rows.under[Math.floor((offsetY - TOP) * devicePixelRatio)];
  return test >= 0 && setup >= 0 ? { setup, test } : null;
}

function describe(event) {
  const cell = cellUnder(event);
  tip.hidden = !cell;
  if (!cell) return;
  const [name, meaning] = data.colours[colourAt(cell.setup, cell.test)];
  const lines = [data.setups[cell.setup], data.tests[cell.test], `${name}: ${meaning}. SGD does best at lr=${data.rates[cell.test]}.`];
  lines.forEach((line, index) => (tip.children[index].textContent = line));
  tip.style.left = 0;
  const { clientX: x, clientY: y } = event;
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + tip.offsetHeight + 16 < innerHeight ? y + 16 : y - tip.offsetHeight - 10}px`;
}

const quoted = (word) => (/^[\w@+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function giveCommand(event) {
  const cell = cellUnder(event);
  if (!cell) return;
  const names = [data.setups[cell.setup], data.tests[cell.test]];
  const words = names.some((name) => name.startsWith("-")) ? [...data.options, "--", ...names] : [...names, ...data.options];
  document.getElementById("command").textContent = ["optgauntlet", "run", ...words].map(quoted).join(" ");
  describe(event);
}

form.addEventListener("input", arrange);
form.addEventListener("submit", (event) => event.preventDefault());
viewport.addEventListener("scroll", paint);
canvas.addEventListener("pointermove", describe);
canvas.addEventListener("pointerleave", () => (tip.hidden = true));
canvas.addEventListener("click", giveCommand);
document.getElementById("colour-blind").addEventListener("change", paint);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
for (const event of ["resize", "beforeprint", "afterprint"]) addEventListener(event, arrange);
arrange();
