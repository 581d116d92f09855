// The plot and the paged tables of the inspection page. rows.py makes their rows.

const PLACE = { title: "#", field: "place", key: (row) => row.order, style: "dim" };
const NAME = { title: "Name", field: "name", style: "name" };
const TYPE = { title: "Type", field: "type" };
const SHAPE = { title: "Shape", field: "shape" };
const QUANTIZATION = {
  title: "Quantization",
  field: "encoding",
  show: (row) => row.encoding.replaceAll(", ", "\n"),
  style: "lines",
};
const SIZE = { title: "Size", field: "bytes", show: (row) => size(row.bytes), style: "number" };

function histogram({ bars, low, high, note }) {
  const box = html("div", { class: "histogram" });
  if (bars) {
    const columns = [...bars].map((digit, x) => {
      const height = parseInt(digit, 36);
      return height ? `M${x} 36h0.85v${-height - 1}h-0.85z` : "";
    });
    const label = `Histogram from ${short(low)} to ${short(high)}`;
    const frame = { viewBox: `0 0 ${bars.length} 36`, preserveAspectRatio: "none" };
    box.append(
      svg("svg", { ...frame, role: "img", "aria-label": label }, svg("path", { d: columns.join("") })),
      html("div", { class: "ends" }, dim(short(low)), dim(short(high))),
    );
  } else if (low !== null) {
    box.append(html("div", {}, dim(`all ${short(low)}`)));
  }
  if (note) box.append(html("div", { class: /NaN|unreadable/.test(note) ? "warning" : "dim" }, note));
  return box;
}

pagedTable(
  "boundary-table",
  records("boundary", ["side", "alias", "name", "type", "shape", "encoding"]),
  [
    { title: "Side", field: "side" },
    { title: "In the signature", field: "alias", style: "prose" },
    NAME,
    TYPE,
    SHAPE,
    QUANTIZATION,
  ],
  { noun: "inputs and outputs", pageSize: 10, empty: "No inputs or outputs." },
);

const layers = records("layers", ["place", "operator", "name", "type", "bytes"]);
const constantBytes = layers.reduce((sum, row) => sum + row.bytes, 0);

function share({ bytes }) {
  const bar = html("meter", { max: constantBytes, value: bytes, "aria-hidden": "true" });
  return html("span", { class: "share" }, bar, percent(bytes / constantBytes));
}

pagedTable(
  "layers-table",
  layers,
  [
    PLACE,
    { ...NAME, title: "Output" },
    SIZE,
    { title: "Share of constants", field: "bytes", show: share, style: "number" },
    { title: "Operator", field: "operator" },
    { ...TYPE, title: "Stored as" },
  ],
  { noun: "layers", pageSize: 10, sortBy: "Size", empty: "The model has no constants." },
);

const fullest = (rows) => rows.reduce((a, b) => (b.live > a.live ? b : a));

/** How to plot the bytes that are live during each operator. */
function memoryScale(rows) {
  const most = Math.max(fullest(rows).live, 4);
  const step = 2 ** Math.ceil(Math.log2(most / 6));
  const count = Math.ceil(most / step);
  const y = ({ live }) => PLOT.bottom - (live / (count * step)) * (PLOT.bottom - PLOT.top);
  const marks = Array.from({ length: count + 1 }, (_, i) => i * step);
  return {
    y,
    grid: marks.map((live) => [size(live).replace(".0 ", " "), y({ live })]),
    notable: fullest,
    describe: (row) => [
      html("b", {}, size(row.live)),
      ` live in ${row.operator} ${row.place}: `,
      html("span", { class: "name" }, row.name),
    ],
  };
}

function bytesColumn(title, field) {
  const show = (row) => (row[field] === null ? NOTHING : size(row[field]));
  return { title, field, show, style: "number" };
}

const costs = records("costs", ["place", "operator", "name", "macs", "live", "kept"]);
const plotHost = document.getElementById("plot");
if (plotHost) plot(plotHost, document.getElementById("readout"), costs, memoryScale(costs));

pagedTable(
  "costs-table",
  costs,
  [
    PLACE,
    { ...NAME, title: "Output" },
    { title: "Operator", field: "operator" },
    { title: "MACs", field: "macs", show: (row) => grouped(row.macs), style: "number" },
    bytesColumn("Live", "live"),
    bytesColumn("Persistent", "kept"),
  ],
  { noun: "operators", pageSize: 5, sortBy: "Live", empty: "The model has no operators." },
);

pagedTable(
  "tensors-table",
  records("tensors", "place name kind type shape bytes encoding bars low high note".split(" ")),
  [
    PLACE,
    NAME,
    { title: "Kind", field: "kind" },
    TYPE,
    SHAPE,
    SIZE,
    QUANTIZATION,
    {
      title: "Values",
      field: "note",
      show: histogram,
      key: (row) => (row.low === null ? null : Math.max(-row.low, row.high)),
      style: "number",
    },
  ],
  { noun: "tensors", pageSize: 50, sortBy: "#" },
);
