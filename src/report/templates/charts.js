// Each chart returns its drawing and its legend. `table` can `reveal` a row or `filter` its rows.

const CHART_WIDTH = 1200;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function errorChart(rows, table) {
  const [left, right, top, bottom] = [56, CHART_WIDTH - 12, 14, 216];
  const [OWN, ACCUMULATED] = ["own.tolerance_used", "accumulated.tolerance_used"];
  const used = rows.flatMap((row) => [row[OWN], row[ACCUMULATED]]).filter((value) => value > 0);
  const high = Math.min(Math.ceil(used.reduce((most, value) => Math.max(most, Math.log10(value)), 1)), 8);
  const low = Math.max(Math.floor(used.reduce((least, value) => Math.min(least, Math.log10(value)), -1)), -6);
  // A logarithmic axis has no place for "no error", so that gets a line of its own below the others.
  const level = (power) => bottom - ((power - low + 1) / (high - low + 1)) * (bottom - top);
  const y = (value) => (value === 0 ? bottom : level(Math.min(Math.max(Math.log10(asNumber(value)), low), high)));
  const x = (i) => left + ((i + 0.5) / rows.length) * (right - left);

  const svg = shape("svg", { viewBox: `0 0 ${CHART_WIDTH} ${bottom + 26}`, role: "img" });
  const rule = (at, label, style) =>
    svg.append(
      shape("line", { x1: left, x2: right, y1: at, y2: at, class: style }),
      shape("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, label),
    );
  rule(bottom, "exact", "grid");
  for (let power = low; power <= high; power++) {
    rule(level(power), Math.abs(power) > 3 ? `1e${power}` : String(10 ** power), power === 0 ? "limit" : "grid");
  }
  svg.append(shape("text", { x: right, y: bottom + 22, "text-anchor": "end" }, `${rows.length} nodes, in running order`));

  const points = rows.flatMap((row, i) => (row[ACCUMULATED] === undefined ? [] : `${x(i)},${y(row[ACCUMULATED])}`));
  svg.append(shape("polyline", { points: points.join(" "), class: "curve" }));
  const addMark = (row, i) => {
    const at = { cx: x(i), cy: y(row[OWN] ?? "inf") };
    const size = row.flagged ? 5 : rows.length > 150 ? 2 : 3.5;
    const tip = shape("title", {}, `${row.op} ${row.node || row.index}: ${formatted(row[OWN], "number")}`);
    const mark = shape("circle", { ...at, r: size, class: row.flagged ? "mark flagged" : "mark" }, tip);
    mark.onclick = () => table.reveal(row);
    svg.append(mark);
    if (row.status !== "first") return;
    const place = { x: at.cx, y: at.cy + (at.cy < top + 20 ? 20 : -10), class: "flagged" };
    svg.append(shape("text", { ...place, "text-anchor": at.cx > CHART_WIDTH / 2 ? "end" : "start" }, `first: ${row.op}`));
  };
  rows.forEach((row, i) => !row.flagged && row[OWN] !== undefined && addMark(row, i));
  rows.forEach((row, i) => row.flagged && addMark(row, i));
  return { svg, legend: { "": "own error", second: "accumulated, with all values exposed", flagged: "at fault" } };
}

// The axis runs downwards, so that the segment which does most harm stands highest.
function harmChart(rows, table) {
  const [left, right, top, bottom] = [56, CHART_WIDTH - 12, 26, 226];
  const [HARM, OWN, STEP] = ["output_sqnr_db", "own_sqnr_db", 10];
  const finite = rows.flatMap((row) => [row[HARM], row[OWN]]).filter(Number.isFinite);
  const worst = STEP * Math.max(Math.floor(finite.reduce((least, value) => Math.min(least, value), 30) / STEP), -2);
  const best = STEP * Math.min(Math.ceil(finite.reduce((most, value) => Math.max(most, value + 1), 40) / STEP), 10);
  const y = (value) => top + ((Math.min(Math.max(asNumber(value), worst), best) - worst) / (best - worst)) * (bottom - top);
  const room = (right - left) / rows.length;
  const x = (i) => left + (i + 0.5) * room;

  const svg = shape("svg", { viewBox: `0 0 ${CHART_WIDTH} ${bottom + 26}`, role: "img" });
  for (let level = worst; level <= best; level += STEP) {
    svg.append(
      shape("line", { x1: left, x2: right, y1: y(level), y2: y(level), class: "grid" }),
      shape("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, `${level} dB`),
    );
  }
  const caption = `${rows.length} segments with an error, in running order`;
  svg.append(shape("text", { x: right, y: bottom + 22, "text-anchor": "end" }, caption));

  const width = Math.min(Math.max(0.7 * room, 1), 24);
  const addMark = (row, tag, attributes, key) => {
    const tip = shape("title", {}, `${row.nodes.join(", ")}: ${formatted(row[key], "number")} dB`);
    const mark = shape(tag, attributes, tip);
    mark.onclick = () => table.reveal(row);
    svg.append(mark);
  };
  rows.forEach((row, i) => {
    if (row[HARM] !== undefined && row[HARM] !== null) {
      const box = { x: x(i) - width / 2, y: y(row[HARM]), width, height: bottom + 1 - y(row[HARM]) };
      addMark(row, "rect", { ...box, class: row.flagged ? "mark flagged" : "mark" }, HARM);
    }
    if (row[OWN] !== undefined && row[OWN] !== null) {
      addMark(row, "circle", { cx: x(i), cy: y(row[OWN]), r: rows.length > 150 ? 1.5 : 3, class: "mark second" }, OWN);
    }
    if (row.rank !== 1) return;
    const place = { x: x(i), y: top - 10, "text-anchor": x(i) > CHART_WIDTH / 2 ? "end" : "start" };
    svg.append(shape("text", { ...place, class: "flagged" }, `worst: ${row.nodes.at(-1)}`));
  });
  return { svg, legend: { "": "of the outputs", second: "of its own results", flagged: "most harmful" } };
}

function timeChart(rows, table) {
  const MOST_BARS = 12;
  const byOp = new Map();
  for (const row of rows.filter((row) => row.total_seconds !== undefined)) {
    const sums = byOp.get(row.op) ?? [0, 0];
    const ofReference = row.lost_seconds == null ? 0 : Math.max(row.total_seconds - row.lost_seconds, 0);
    byOp.set(row.op, [sums[0] + row.total_seconds, sums[1] + ofReference]);
  }
  const bars = [...byOp].sort((a, b) => b[1][0] - a[1][0]).slice(0, MOST_BARS);
  const paired = bars.some(([, sums]) => sums[1] > 0);
  const longest = Math.max(...bars.flatMap(([, sums]) => sums)) || 1;  // No piece may take longer than a call.
  const [left, room, thickness] = [200, CHART_WIDTH - 290, paired ? 12 : 16];
  const step = (paired ? 2 : 1) * thickness + 8;

  const svg = shape("svg", { viewBox: `0 0 ${CHART_WIDTH} ${bars.length * step}`, role: "img" });
  bars.forEach(([op, sums], i) => {
    svg.append(shape("text", { x: left - 10, y: i * step + step / 2, "text-anchor": "end" }, op));
    sums.slice(0, paired ? 2 : 1).forEach((seconds, side) => {
      const box = { x: left, y: i * step + side * thickness, width: 1 + (seconds / longest) * room, height: thickness - 1 };
      const bar = shape("rect", { ...box, rx: 2, class: side ? "mark second" : "mark" });
      bar.onclick = () => table.filter(op);
      const label = { x: left + box.width + 6, y: box.y + thickness / 2 + 4 };
      svg.append(bar, shape("text", label, formatted(seconds, "seconds")));
    });
  });
  return { svg, legend: paired ? { "": "runner", second: "reference" } : {} };
}
