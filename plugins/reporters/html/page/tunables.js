// Time against each tunable of a kernel or library.

function tunableCard({ timed }) {
  const families = Array.from(groupBy(timed, (row) => row.family)).filter(([, rows]) => varied(rows).length > 0);
  if (families.length === 0) return null;
  const plots = html("div", { class: "multiples" });
  const draw = (index) => {
    const [, rows] = families[index];
    const y = logAxis(rows.map((row) => row.time), shortTime, 5);
    replace(plots, varied(rows).map((tunable) => tunablePlot(rows, tunable, y)));
  };
  draw(0);
  return card(
    "Time against each tunable",
    controls(menu("Family", families.map(([name]) => name), draw), roleLegend()),
    plots,
    quiet("A dot is a solution. The line joins the fastest at each value."),
  );
}

/** The tunables that have more than one value among these rows. */
function varied(rows) {
  const names = new Set(rows.flatMap((row) => Object.keys(row.tunables)));
  return [...names].filter((name) => rows.some((row) => setting(row, name) !== setting(rows[0], name)));
}

const setting = (row, tunable) => String(row.tunables[tunable] ?? "unset");

function tunablePlot(rows, tunable, y) {
  const groups = groupBy(rows, (row) => setting(row, tunable));
  const values = [...groups.keys()].sort((a, b) => a - b || naturalOrder(a, b));
  const [, longest] = extent(values.map((value) => value.length));
  const fastest = (value) => extent(groups.get(value).map((row) => row.time))[0];
  return scatter({
    title: `Time against ${tunable}`,
    width: 320,
    height: 210,
    x: categoryAxis(values, Math.max(Math.floor(32 / (longest + 1)), 1)),
    y,
    xTitle: tunable,
    points: rows.map((row) => rowPoint(row, setting(row, tunable), row.time)),
    describe: ({ row }) => `${row.name}\n${time(row.time)}`,
    guides: (toX, toY) =>
      svg("polyline", { class: "trend", points: values.map((value) => [toX(value), toY(fastest(value))]).join(" ") }),
  });
}

