// The samples of a problem's solutions, side by side.

const positiveSamples = (row) => row.samples.filter((sample) => sample > 0);
const across = (axis, value) => `${Math.min(Math.max(axis.place(value), 0), 1) * 100}%`;

/** The axis that the rows on one page share. */
function sampleAxis(rows, mostTicks = 5) {
  return logAxis(rows.flatMap((row) => extent([row.time, ...positiveSamples(row)])), shortTime, mostTicks);
}

function distributionCard({ timed }) {
  const samples = {
    kind: "plot",
    head: (page) => tickLabels(sampleAxis(page)),
    cell: (row, page) => sampleStrip(row, sampleAxis(page)),
  };
  return card(
    "Distributions",
    quiet("A dot is a sample, the stroke is the time, and the band is its 95% confidence interval."),
    table("Distributions", [SOLUTION_COLUMN, samples, ...TIME_COLUMNS, MARKS_COLUMN], timed, 12).element,
  );
}

function tickLabels(axis) {
  const label = (tick) => svg("text", { class: "middle", x: across(axis, tick), y: 12 }, axis.label(tick));
  return svg("svg", { height: 14, role: "img", "aria-label": "samples" }, axis.ticks.map(label));
}

function sampleStrip(row, axis, height = 22) {
  const [low, high] = row.interval;
  const upright = (kind, value) =>
    svg("line", { class: kind, x1: across(axis, value), x2: across(axis, value), y2: height });
  // Steps of the golden ratio spread equal samples evenly over the height.
  const lift = (index) => 3 + ((0.5 + index * 0.618) % 1) * (height - 6);
  const dot = (sample, index) => svg("circle", { class: "dot", cx: across(axis, sample), cy: lift(index), r: 2.5 });
  const width = `${(axis.place(high) - axis.place(low)) * 100 || 0}%`;
  const label = `Samples of ${row.name}, from ${time(row.samples[0] ?? low)} to ${time(row.samples.at(-1) ?? high)}`;
  return svg(
    "svg",
    { class: row.role, height, role: "img", "aria-label": label },
    axis.ticks.map((tick) => upright("grid", tick)),
    svg("rect", { class: "interval", x: across(axis, low), width, height }),
    positiveSamples(row).map(dot),
    upright("median", row.time),
  );
}

/** One row's samples, on an axis of their own. */
function sampleFigure(row) {
  const axis = sampleAxis([row], 10);
  return html("figure", {}, sampleStrip(row, axis, 56), tickLabels(axis));
}

