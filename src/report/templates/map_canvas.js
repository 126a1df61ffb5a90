// Lays out and paints the map. Only the visible pixels are painted, so a frame's cost does not grow with the map.
const [viewport, extent, canvas] = ["viewport", "extent", "map"].map(byId);
const pen = canvas.getContext("2d");

const [NARROWEST_MARGIN, TOP, GAP, LABEL, LARGEST_CELL] = [84, 122, 3, 14, 18];
const FONT = "12px system-ui, sans-serif";
let columns, rows, margin;

const variable = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);

// Lays groups along one side, which just fills `room` at zoom 0.
function layOut(groups, room, zoom) {
  const spans = groups.map((group) => ({ ...group }));
  const order = membersOf(groups);
  const least = Math.min(LABEL, room / spans.length / 3);
  const stretch = total(spans.map(({ members }) => Math.max(0, least - (members.length * room) / order.length / 1.5)));
  const fitted = Math.min(LARGEST_CELL, Math.max(room - spans.length * GAP - stretch, room / 4) / order.length);
  const thickness = fitted * (LARGEST_CELL / fitted) ** zoom;
  let length = 0;
  for (const span of spans) {
    span.start = length;
    span.length = Math.max(least, thickness * span.members.length);
    length += span.length + GAP;
  }
  return { spans, order, length, thickness };
}

// Where a member lies along its side.
function placeOf({ spans }, member) {
  const { start, length, members } = spans.find(({ members }) => members.includes(member));
  const size = length / members.length;
  return { start: start + size * members.indexOf(member), size };
}

// A cell's rectangle on the canvas.
function boxOf({ setup, test }) {
  const [across, down] = [placeOf(columns, test), placeOf(rows, setup)];
  return new DOMRect(margin + across.start - viewport.scrollLeft, TOP + down.start - viewport.scrollTop, across.size, down.size);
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

function paintCells(left, top, highlighted) {
  const [tests, setups] = [columns.under, rows.under];
  if (tests.length === 0 || setups.length === 0) return;
  const values = new Uint32Array(data.colours.map(([name, meaning]) => pixelValue(["", meaning].includes(highlighted) ? name : "panel")));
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

const rowsAreNamed = () => rows.thickness >= LABEL - GAP;

// Setups differ in their last values, so a name that cannot be squeezed into `room` loses its start.
function shortened(name, room) {
  let text = name;
  for (let cut = 1; cut < name.length && pen.measureText(text).width > 1.4 * room; cut++) text = `…${name.slice(cut)}`;
  return text;
}

function paintLabels(width, height) {
  Object.assign(pen, { font: FONT, fillStyle: variable("ink"), textBaseline: "middle", textAlign: "right" });
  const writeRow = (name, y) => pen.fillText(shortened(name, margin - 10), margin - 6, TOP + y, margin - 10);
  if (rowsAreNamed()) {
    for (const { start, length, members } of rows.spans) {
      members.forEach((setup, index) => {
        const y = start + ((index + 0.5) * length) / members.length - viewport.scrollTop;
        if (y >= 0 && y < height - TOP) writeRow(data.setups[setup], y);
      });
    }
  } else {
    eachLabel(rows, viewport.scrollTop, height - TOP, writeRow);
  }
  pen.save();
  pen.rotate(-Math.PI / 2);
  pen.textAlign = "left";
  eachLabel(columns, viewport.scrollLeft, width - margin, (label, x) => pen.fillText(label.slice(0, 28), 5 - TOP, margin + x, TOP - 8));
  pen.restore();
}

// A cell may be one pixel, so lines lead to it from both margins.
function paintMark(cell) {
  const { x, y, width, height } = boxOf(cell);
  if (x + width < margin || y + height < TOP) return;
  const mark = new Path2D();
  mark.rect(x - 2, y - 2, width + 4, height + 4);
  mark.moveTo(margin - 2, y + height / 2);
  mark.lineTo(x - 2, y + height / 2);
  mark.moveTo(x + width / 2, TOP - 2);
  mark.lineTo(x + width / 2, y - 2);
  for (const [colour, lineWidth] of [["paper", 3.5], ["ink", 1.5]]) {
    Object.assign(pen, { strokeStyle: variable(colour), lineWidth }).stroke(mark);
  }
}

function paintMap(highlighted, marked) {
  const [width, height] = [viewport.clientWidth, viewport.clientHeight];
  const [across, down, left, top] = [width, height, margin, TOP].map((size) => Math.round(size * devicePixelRatio));
  Object.assign(canvas, { width: across, height: down });
  Object.assign(canvas.style, { width: `${across / devicePixelRatio}px`, height: `${down / devicePixelRatio}px` });
  columns.under = membersUnder(columns, viewport.scrollLeft, across - left);
  rows.under = membersUnder(rows, viewport.scrollTop, down - top);
  paintCells(left, top, highlighted);
  pen.scale(devicePixelRatio, devicePixelRatio);
  paintLabels(width, height);
  if (marked) paintMark(marked);
}

function layOutMap(rowGroups, columnGroups, zoom) {
  const across = viewport.scrollLeft / (columns?.length || 1);
  const down = viewport.scrollTop / (rows?.length || 1);
  rows = layOut(rowGroups, Math.max(0.85 * innerHeight - TOP - 4, 200), zoom);
  pen.font = FONT;
  const names = rowsAreNamed() ? rows.order.map((setup) => data.setups[setup]) : rowGroups.map(({ label }) => label);
  const widest = names.reduce((most, name) => Math.max(most, pen.measureText(name).width), 0);
  margin = Math.round(Math.max(NARROWEST_MARGIN, Math.min(widest + 12, viewport.offsetWidth / 2)));
  columns = layOut(columnGroups, viewport.offsetWidth - margin - 20, zoom);
  Object.assign(extent.style, { width: `${margin + columns.length}px`, minWidth: "100%", height: `${TOP + rows.length}px` });
  Object.assign(canvas.style, { width: 0, height: 0 });
  viewport.scrollTo(across * columns.length, down * rows.length);
}

function scrollMapTo(cell) {
  const { left, right, top, bottom } = boxOf(cell);
  viewport.scrollBy(
    Math.min(left - margin, 0) + Math.max(right + GAP - viewport.clientWidth, 0),
    Math.min(top - TOP, 0) + Math.max(bottom + GAP - viewport.clientHeight, 0),
  );
}

// The gap after a group counts as its last member, so that no click on the map misses.
function memberAt({ under }, position, canvasEdge, inset) {
  // The browser paints the canvas from the nearest device pixel.
  const pixel = Math.floor(position * devicePixelRatio) - Math.round(canvasEdge * devicePixelRatio) - Math.round(inset * devicePixelRatio);
  if (pixel < 0) return -1;
  return under.subarray(Math.max(0, pixel - Math.ceil(GAP * devicePixelRatio)), pixel + 1).findLast((member) => member >= 0) ?? -1;
}

function cellUnder({ clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  const [test, setup] = [memberAt(columns, clientX, left, margin), memberAt(rows, clientY, top, TOP)];
  return test >= 0 && setup >= 0 ? { setup, test } : null;
}
