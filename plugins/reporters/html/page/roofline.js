// Each solution's rate against its problem's arithmetic intensity, under the device's ceilings.

function rooflineView(run) {
  const rows = run.rows.filter((row) => row.number("gflops") > 0 && row.problem.bytes > 0);
  if (rows.length === 0) return card("Roofline", quiet("It needs a timed problem that states its flops and bytes."));
  const roofs = roofsOver(rows);
  const plot = html("figure");
  const draw = (matches) => {
    const shown = rows.filter((row) => matches(row.text));
    replace(plot, shown.length > 0 ? rooflinePlot(shown, roofs) : quiet("Nothing matches"));
  };
  draw(() => true);
  const remark =
    roofs.gbps || roofs.flats.length > 0
      ? "The roofs are the device's measured ceilings: those that are the nearest limit of at least one result."
      : "There are no roofs, since this device's ceilings weren't measured.";
  const filter = searchField("problem, solution or mark", draw);
  return card("Roofline", controls(filter, roleLegend()), plot, quiet(remark));
}

/** A row names its nearest ceiling, and the share of it that it reached. */
function roofsOver(rows) {
  const limited = groupBy(rows.filter((row) => row.number("ceiling") > 0), (row) => row.value("bound"));
  const peak = (row, rate) => row && row.number(rate) / row.number("ceiling");
  const byType = groupBy(limited.get("arithmetic") ?? [], (row) => row.type);
  const byPeak = groupBy(byType.values(), ([row]) => peak(row, "gflops").toPrecision(3));
  const flat = (types) => ({ gflops: peak(types[0][0], "gflops"), name: types.map(([row]) => row.type).join(", ") });
  return { gbps: peak(limited.get("memory")?.[0], "gbps"), flats: Array.from(byPeak.values(), flat) };
}

function rooflinePlot(rows, { gbps, flats }) {
  const points = rows.map((row) => rowPoint(row, row.problem.flops / row.problem.bytes, row.number("gflops")));
  const ridges = gbps ? flats.map(({ gflops }) => gflops / gbps) : [];
  const [least, most] = extent(points.map((point) => point.x).concat(ridges));
  const x = logAxis([least / 1.5, most * 1.5], fewDigits, 12);
  const heights = flats.map(({ gflops }) => gflops);
  const summit = heights.length > 0 ? Math.max(...heights) : gbps && gbps * x.high;
  const y = logAxis(points.map((point) => point.y).concat(heights, gbps ? [gbps * x.low, summit] : []), arithmetic, 10);
  const guides = (toX, toY) => {
    const line = (x1, y1, x2, y2) =>
      svg("line", { class: "guide", x1: toX(x1), y1: toY(y1), x2: toX(x2), y2: toY(y2) });
    const flat = ({ gflops, name }) => [
      line(gbps ? gflops / gbps : x.low, gflops, x.high, gflops),
      svg("text", { class: "end", x: toX(x.high), y: toY(gflops) - 6 }, `${name} ${arithmetic(gflops)}`),
    ];
    const slope = () => {
      const left = toX(x.low);
      const foot = toY(gbps * x.low);
      const angle = (Math.atan2(toY(summit) - foot, toX(summit / gbps) - left) * 180) / Math.PI;
      const along = { transform: `translate(${left} ${foot}) rotate(${angle})`, x: 24, y: -10 };
      return [line(x.low, gbps * x.low, summit / gbps, summit), svg("text", along, `memory ${bandwidth(gbps)}`)];
    };
    return [flats.map(flat), gbps && slope()];
  };
  const describe = ({ row, y: gflops }) => `${row.problem.key}\n${row.name}\n${arithmetic(gflops)}, ${time(row.time)}`;
  const xTitle = "arithmetic intensity, in FLOP a byte";
  return scatter({ title: "Roofline", width: 1100, height: 460, x, y, xTitle, points, describe, guides });
}

