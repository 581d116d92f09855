// A line with a point for each layer, which the pointer and the arrow keys move along.

const PLOT = { height: 300, left: 72, right: 20, top: 16, bottom: 268 };

/**
 * `y(row)` is a layer's height in pixels, `grid` has a label and a height for each rule, and
 * `describe(row)` gives the content of the readout. Where layers outnumber pixels, a point stands
 * for the one of its neighbours that `notable(rows)` picks.
 */
function plot(host, readout, layers, { y, grid, notable, describe }) {
  const { height, left, right } = PLOT;
  const cursor = svg("circle", { class: "cursor", r: 6 });
  let selected = notable(layers);
  let points = [];
  let width = 0;

  const x = (order) => left + ((order + 0.5) / layers.length) * (width - left - right);

  function select(row) {
    selected = row;
    filled(cursor, { cx: x(row.order), cy: y(row) }, []);
    readout.replaceChildren(...describe(row));
  }

  function draw() {
    width = host.clientWidth;
    const run = Math.ceil(layers.length / Math.max((width - left - right) / 2, 1));
    points = [];
    for (let i = 0; i < layers.length; i += run) points.push(notable(layers.slice(i, i + run)));
    const places = points.map((row) => `${x(row.order).toFixed(1)} ${y(row).toFixed(1)}`);
    const picture = svg("svg", { width, height, "aria-hidden": "true" });
    for (const [label, at] of grid) {
      picture.append(
        svg("path", { class: "grid", d: `M${left} ${at}H${width - right}` }),
        svg("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, label),
      );
    }
    const least = (layers.length * 90) / Math.max(width - left - right, 90);
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(Math.max(least, 1))));
    for (let i = 0; i < layers.length; i += step.find((n) => n >= least)) {
      picture.append(svg("text", { x: x(i), y: height - 10, "text-anchor": "middle" }, grouped(i)));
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
