// Axes and scatter plots. An axis has `ticks`, a `label` for each, and `place`, which maps a value to 0..1.

function extent(numbers) {
  let low = Infinity;
  let high = -Infinity;
  for (const number of numbers) {
    low = Math.min(low, number);
    high = Math.max(high, number);
  }
  return [low, high];
}

/** A logarithmic axis around some positive numbers. */
function logAxis(numbers, label, mostTicks = 6) {
  const [least, most] = extent(numbers);
  const margin = Math.max((most / least) ** 0.05, 1.005);
  const low = least / margin;
  const high = most * margin;
  const place = (number) => Math.log(number / low) / Math.log(high / low);
  const ticks = high / low < 5 ? evenTicks(low, high, mostTicks) : decadeTicks(low, high, mostTicks);
  return { low, high, label, place, ticks };
}

function evenTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((size) => (high - low) / size <= most);
  const first = Math.ceil(low / step);
  const last = Math.floor(high / step);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

function decadeTicks(low, high, most) {
  const first = Math.floor(Math.log10(low));
  const powers = Array.from({ length: Math.log10(high) - first + 1 }, (_, index) => 10 ** (first + index));
  const within = (digits) =>
    powers.flatMap((power) => digits.map((digit) => digit * power)).filter((tick) => tick >= low && tick <= high);
  return [[1, 2, 5], [1, 3]].map(within).find((ticks) => ticks.length <= most) ?? thinned(within([1]), most);
}

const thinned = (items, most) => items.filter((_, index) => index % Math.ceil(items.length / most) === 0);

/** An axis of texts, evenly spaced. */
function categoryAxis(names, mostTicks) {
  const places = new Map(names.map((name, index) => [name, (index + 0.5) / names.length]));
  return { label: String, place: (name) => places.get(name), ticks: thinned(names, mostTicks) };
}

/**
 * A scatter plot. A point has `x`, `y`, a `tone`, the `row` that it links to, and a `layer`: above 0 it stands out.
 * `guides` draws beneath the points, given the functions from values to coordinates.
 */
function scatter({ title, width, height, x, y, xTitle, points, describe, guides }) {
  const left = 76;
  const top = 8;
  const right = width - 12;
  const bottom = height - 40;
  const toX = (value) => left + x.place(value) * (right - left);
  const toY = (value) => bottom - y.place(value) * (bottom - top);
  const columnLine = (tick) => [
    svg("line", { class: "grid", x1: toX(tick), x2: toX(tick), y1: top, y2: bottom }),
    svg("text", { class: "middle", x: toX(tick), y: bottom + 16 }, x.label(tick)),
  ];
  const rowLine = (tick) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: toY(tick), y2: toY(tick) }),
    svg("text", { class: "end", x: left - 8, y: toY(tick) + 4 }, y.label(tick)),
  ];
  // The keyboard skips the dots, since the tables link to the same rows.
  const dot = (point) => {
    const r = point.layer > 0 ? 5 : 3;
    const style = point.layer > 0 ? "dot prominent" : "dot";
    const circle = svg("circle", { class: `${style} ${point.tone}`, cx: toX(point.x), cy: toY(point.y), r });
    return svg("a", { href: point.row.address, tabindex: -1 }, circle, svg("title", {}, describe(point)));
  };
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    [x.ticks.map(columnLine), y.ticks.map(rowLine)],
    svg("text", { class: "middle", x: (left + right) / 2, y: height - 4 }, xTitle),
    guides(toX, toY),
    visible(points, toX, toY).sort((a, b) => a.layer - b.layer).map(dot),
  );
}

const MOST_DOTS = 3000;

/** The first point of each tone in each square of a grid, which is made as coarse as it has to be. */
function visible(points, toX, toY) {
  for (let side = 2; ; side *= 1.5) {
    const square = ({ x, y, tone }) => `${Math.round(toX(x) / side)} ${Math.round(toY(y) / side)} ${tone}`;
    points = Array.from(groupBy(points, square).values(), ([first]) => first);
    if (points.length <= MOST_DOTS) return points;
  }
}

const rowPoint = (row, x, y) => ({ row, x, y, tone: row.role, layer: { baseline: 1, winner: 2 }[row.role] ?? 0 });
const roleLegend = () => legend("winner", "tied", "baseline", "other");

