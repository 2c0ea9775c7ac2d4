// Builds the page from its data. Names only ever become text nodes, never markup.

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function asNumber(value) {
  return typeof value === "string" ? Number(value.replace("inf", "Infinity")) : value;
}

function isText(kind) {
  return kind === "text" || kind === "status";
}

function formatted(value, kind) {
  if (kind === "flag") return value ? "yes" : "";
  if (value === undefined || value === null) return kind === "text" ? "" : "–";
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value !== "number") return kind === "text" ? String(value) : String(value).replace("inf", "∞");
  if (kind === "integer") return String(value);
  if (kind === "cosine") return value.toFixed(6);
  const size = Math.abs(value);
  if (kind === "bytes") return `${Number((value / 1e6).toPrecision(3))} MB`;
  if (kind === "seconds") {
    const [factor, unit] = size >= 1 ? [1, "s"] : size >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
    return `${Number((value * factor).toPrecision(3))} ${unit}`;
  }
  return size !== 0 && (size < 1e-3 || size >= 1e6) ? value.toExponential(2) : String(Number(value.toPrecision(3)));
}

function definitions(pairs) {
  return element("dl", "", ...pairs.flatMap(([term, text]) => [element("dt", "", term), element("dd", "", text)]));
}

function kindOfField(key, value) {
  if (typeof value !== "number") return "text";
  if (key.endsWith("seconds")) return "seconds";
  if (key.endsWith("peak_bytes")) return "bytes";
  if (key.endsWith("cosine")) return "cosine";
  return Number.isInteger(value) ? "integer" : "number";
}

class TableView {
  constructor({ name, title, columns, rows }) {
    this.rows = rows;
    this.columns = columns.filter(({ key }) => rows.some((row) => ![undefined, null, "", false].includes(row[key])));
    this.lines = new Map(rows.map((row) => [row, this.line(row)]));
    this.body = element("tbody");
    this.count = element("span", "faint");
    this.search = Object.assign(element("input"), { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
    this.search.oninput = () => this.update();
    this.head = element("tr", "", ...this.columns.map((column) => this.heading(column)));

    const controls = rows.length > 2 ? [this.count, this.search] : [];
    const table = element("table", "", element("thead", "", this.head), this.body);
    const header = element("header", "", element("h2", "", title), ...controls);
    this.section = Object.assign(element("section", "", header, element("div", "scroll", table)), { id: name });
    this.update();
  }

  heading(column) {
    const cell = element("th", column.kind, element("button", "", column.label));
    cell.onclick = () => {
      const descending = cell.ariaSort ? cell.ariaSort === "ascending" : !isText(column.kind);
      for (const other of this.head.children) other.ariaSort = null;
      cell.ariaSort = descending ? "descending" : "ascending";
      this.sort(column, descending ? -1 : 1);
    };
    return cell;
  }

  line(row) {
    const cells = this.columns.map(({ key, kind }) => element("td", kind, formatted(row[key], kind)));
    for (const cell of cells.filter(({ className }) => className === "status")) {
      cell.dataset.status = cell.textContent.split(/\W/)[0];
      cell.classList.toggle("new", cell.textContent.endsWith("new"));
    }
    const line = Object.assign(element("tr", row.flagged ? "row flagged" : "row", ...cells), { tabIndex: 0 });
    line.onclick = () => this.toggleDetails(row);
    line.onkeydown = (event) => event.key === "Enter" && this.toggleDetails(row);
    return line;
  }

  toggleDetails(row) {
    const line = this.lines.get(row);
    if (line.nextSibling?.className === "details") return line.nextSibling.remove();
    const fields = Object.entries(row).filter(([key, value]) => key !== "flagged" && value !== "");
    const list = definitions(fields.map(([key, value]) => [key, formatted(value, kindOfField(key, value))]));
    line.after(element("tr", "details", Object.assign(element("td", "", list), { colSpan: this.columns.length })));
  }

  // Rows without a figure stay last in both directions.
  sort({ key, kind }, direction) {
    const missing = (row) => (row[key] ?? "") === "";
    const order = (a, b) =>
      isText(kind) ? String(a).localeCompare(String(b), "en", { numeric: true }) : asNumber(a) - asNumber(b);
    this.rows = this.rows.toSorted((a, b) =>
      missing(a) || missing(b) ? missing(a) - missing(b) : direction * order(a[key], b[key]) || 0,
    );
    this.update();
  }

  update() {
    const words = this.search.value.toLowerCase().split(/\s+/);
    const shown = this.rows.filter((row) => {
      const text = [row.op, row.nodes, ...this.columns.filter(({ kind }) => isText(kind)).map(({ key }) => row[key])];
      return words.every((word) => text.join(" ").toLowerCase().includes(word));
    });
    this.body.replaceChildren();
    for (const row of shown) this.body.append(this.lines.get(row));
    this.count.textContent = `${shown.length} of ${this.rows.length}`;
  }

  filter(text) {
    this.search.value = text;
    this.update();
  }

  reveal(row) {
    this.filter("");
    this.toggleDetails(row);
    this.lines.get(row).scrollIntoView({ block: "center" });
  }

  // Scrolls the table alone, and leaves a few rows above for context.
  scrollTo(row) {
    const line = this.lines.get(row);
    this.section.querySelector(".scroll").scrollTop = line.offsetTop - 5 * line.offsetHeight;
  }
}

function chartSection({ kind, title }, table) {
  const { svg, legend } = { error: errorChart, time: timeChart, harm: harmChart }[kind](table.rows, table);
  const keys = Object.entries(legend).map(([style, label]) => element("span", `key ${style}`, label));
  svg.ariaLabel = title;
  return element("section", "", element("header", "", element("h2", "", title), ...keys), svg);
}

function show(page) {
  document.title = page.title;
  const findings = element(
    "section",
    page.negative ? "findings negative" : "findings",
    ...page.findings.map((finding) => element("p", "", finding)),
    ...page.warnings.map((warning) => element("p", "warning", `Warning: ${warning}`)),
    definitions(page.facts),
  );
  const tables = page.tables.filter(({ rows }) => rows.length > 0).map((table) => new TableView(table));
  const sections = tables.map((table) => table.section);
  if (page.chart.kind !== "none" && page.tables.at(-1).rows.length > 0) {
    sections.splice(-1, 0, chartSection(page.chart, tables.at(-1)));
  }
  document.querySelector("main").append(element("h1", "", page.title), findings, ...sections);
  const first = tables.at(-1)?.rows.find((row) => row.status === "first" || row.rank === 1);
  if (first) tables.at(-1).scrollTo(first);
}

show(JSON.parse(document.getElementById("data").textContent));
