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

/** Plot SQNR by layer. Where layers outnumber pixels, a point is the worst of its neighbours. */
function plot(host, readout, layers) {
  const HEIGHT = 300;
  const [LEFT, RIGHT, TOP, BOTTOM, BAND] = [72, 20, 16, 32, 26];
  const measured = layers.map(level).filter((db) => db > WORST_DB && db < Infinity);
  const marks = measured.length
    ? ticks(measured.reduce((a, b) => Math.min(a, b)), measured.reduce((a, b) => Math.max(a, b)))
    : [];
  // Identical layers and those that do not match at all have lines of their own, off the scale.
  const bands = [null, WORST_DB].filter((db) => layers.some((row) => row.sqnr === db));
  const top = TOP + (bands.includes(null) ? BAND : 0);
  const bottom = HEIGHT - BOTTOM - (bands.includes(WORST_DB) ? BAND : 0);
  const cursor = svg("circle", { class: "cursor", r: 6 });
  let selected = lowest(layers);
  let points = [];
  let width = 0;

  const x = (order) => LEFT + ((order + 0.5) / layers.length) * (width - LEFT - RIGHT);

  function y(sqnr) {
    if (sqnr === null) return TOP;
    if (sqnr <= WORST_DB) return HEIGHT - BOTTOM;
    return bottom - ((sqnr - marks[0]) / (marks.at(-1) - marks[0])) * (bottom - top);
  }

  function select(row) {
    selected = row;
    filled(cursor, { cx: x(row.order), cy: y(row.sqnr) }, []);
    const name = html("span", { class: "name" }, row.name);
    readout.replaceChildren(html("b", {}, decibels(row.sqnr)), ` at layer ${row.order}: `, name);
  }

  function draw() {
    width = host.clientWidth;
    const run = Math.ceil(layers.length / Math.max((width - LEFT - RIGHT) / 2, 1));
    points = [];
    for (let i = 0; i < layers.length; i += run) points.push(lowest(layers.slice(i, i + run)));
    const places = points.map((row) => `${x(row.order).toFixed(1)} ${y(row.sqnr).toFixed(1)}`);
    const picture = svg("svg", { width, height: HEIGHT, "aria-hidden": "true" });
    for (const db of [...marks, ...bands]) {
      const label = bands.includes(db) ? decibels(db) : `${db} dB`;
      picture.append(
        svg("path", { class: "grid", d: `M${LEFT} ${y(db)}H${width - RIGHT}` }),
        svg("text", { x: LEFT - 8, y: y(db) + 4, "text-anchor": "end" }, label),
      );
    }
    const least = (layers.length * 90) / Math.max(width - LEFT - RIGHT, 90);
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(Math.max(least, 1))));
    for (let i = 0; i < layers.length; i += step.find((n) => n >= least)) {
      picture.append(svg("text", { x: x(i), y: HEIGHT - 10, "text-anchor": "middle" }, grouped(i)));
    }
    picture.append(svg("path", { class: "line", d: `M${places.join("L")}` }));
    if (points.length * 6 < width) {
      picture.append(svg("path", { class: "dots", d: `M${places.join("h0M")}h0` }));
    }
    host.replaceChildren(filled(picture, {}, [cursor]));
    select(selected);
  }

  function point(event) {
    const at = event.clientX - host.getBoundingClientRect().left;
    const away = (row) => Math.abs(x(row.order) - at);
    select(points.reduce((a, b) => (away(b) < away(a) ? b : a)));
  }

  host.addEventListener("pointermove", point);
  host.addEventListener("pointerdown", point);
  host.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    select(layers[Math.min(Math.max(selected.order + move, 0), layers.length - 1)]);
  });
  window.addEventListener("resize", draw);
  draw();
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
if (plotHost) plot(plotHost, document.getElementById("readout"), layers);
