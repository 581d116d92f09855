// The plot and the paged tables of the comparison page. comparison.py makes their rows.

const WORST_DB = Number(document.getElementById("outputs").dataset.worstDb);

function decibels(sqnr) {
  if (sqnr === null) return "identical";
  return sqnr <= WORST_DB ? "no match" : `${sqnr.toFixed(1)} dB`;
}

const level = (row) => row.sqnr ?? Infinity;
const lowest = (rows) => rows.reduce((a, b) => (level(b) < level(a) ? b : a));

/** Round values that enclose `low` and `high`, about five steps apart. */
function ticks(low, high) {
  const step = [1, 2, 5, 10, 20, 50, 100].find((n) => (high - low) / n <= 6) ?? 1000;
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, i) => (first + i) * step);
}

/** How to plot SQNR by layer. */
function sqnrScale(layers) {
  const BAND = 26;
  const measured = layers.map(level).filter((db) => db > WORST_DB && db < Infinity);
  const marks = measured.length
    ? ticks(measured.reduce((a, b) => Math.min(a, b)), measured.reduce((a, b) => Math.max(a, b)))
    : [];
  // Identical layers and those that do not match at all have lines of their own, off the scale.
  const bands = [null, WORST_DB].filter((db) => layers.some((row) => row.sqnr === db));
  const top = PLOT.top + (bands.includes(null) ? BAND : 0);
  const bottom = PLOT.bottom - (bands.includes(WORST_DB) ? BAND : 0);

  function y({ sqnr }) {
    if (sqnr === null) return PLOT.top;
    if (sqnr <= WORST_DB) return PLOT.bottom;
    return bottom - ((sqnr - marks[0]) / (marks.at(-1) - marks[0])) * (bottom - top);
  }

  const label = (db) => (bands.includes(db) ? decibels(db) : `${db} dB`);
  return {
    y,
    grid: [...marks, ...bands].map((sqnr) => [label(sqnr), y({ sqnr })]),
    notable: lowest,
    describe: (row) => [
      html("b", {}, decibels(row.sqnr)),
      ` at layer ${row.order}: `,
      html("span", { class: "name" }, row.name),
    ],
  };
}

function numberColumn(title, field, format, more = {}) {
  return { title, field, show: (row) => format(row[field]), style: "number", rising: true, ...more };
}

const NAME = { title: "Name", field: "name", style: "name" };
const SIDES = [
  { title: "Reference", field: "a", style: "prose" },
  { title: "Compared", field: "b", style: "prose" },
];
const DISTANCE = ["position", "name", "sqnr", "error", "cosine", "agreement", "equal"];
const MEASURES = [
  numberColumn("SQNR", "sqnr", decibels, { key: level }),
  numberColumn("Largest error", "error", short, { rising: false }),
  numberColumn("Cosine", "cosine", (value) => value?.toFixed(6) ?? NOTHING),
];

pagedTable(
  "outputs-table",
  records("outputs", DISTANCE),
  [
    NAME,
    ...MEASURES,
    numberColumn("Top-1 agreement", "agreement", percent),
    numberColumn("Equal values", "equal", percent),
  ],
  { noun: "outputs", pageSize: 10 },
);

const layers = records("layers", DISTANCE);
pagedTable(
  "layers-table",
  layers,
  [{ title: "Layer", field: "position", style: "dim" }, NAME, ...MEASURES],
  { noun: "layers", pageSize: 15, sortBy: "Layer" },
);

// A weight without an SQNR has the same values in another form, or another number of them.
const weightError = (sqnr) => (sqnr === null ? NOTHING : decibels(sqnr));
pagedTable(
  "weights-table",
  records("weights", ["name", "a", "b", "sqnr"]),
  [NAME, ...SIDES, numberColumn("SQNR", "sqnr", weightError)],
  { noun: "weights", pageSize: 15, sortBy: "SQNR" },
);

pagedTable(
  "others-table",
  records("others", ["kind", "name", "a", "b"]),
  [{ title: "Kind", field: "kind" }, NAME, ...SIDES],
  { noun: "differences", pageSize: 15 },
);

const plotHost = document.getElementById("plot");
if (plotHost) plot(plotHost, document.getElementById("readout"), layers, sqnrScale(layers));
