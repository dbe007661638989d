// The view of this run against an earlier one.

function compareView(run) {
  const choice = { earlier: readRun(document, "earlier-run"), threshold: 0.02, hasSolutions: false, isByDims: false };
  const outcome = stack();
  const draw = (changes) => {
    const { earlier, ...rules } = Object.assign(choice, changes);
    const hint = "Choose an earlier run's report.html, or write this one with -p html:against=RUN.";
    replace(outcome, earlier ? comparison([earlier, run], rules) : card(null, quiet(hint)));
  };
  const open = async ({ target: { files } }) => {
    if (files.length === 0) return;
    try {
      const earlier = readRun(new DOMParser().parseFromString(await files[0].text(), "text/html"), "this-run");
      if (!earlier) throw new Error("it is no report of this kernmark");
      draw({ earlier });
    } catch (error) {
      replace(outcome, notice(`Can't compare with ${files[0].name}: ${error.message}.`));
    }
  };
  const setThreshold = ({ target }) => {
    if (target.valueAsNumber >= 0) draw({ threshold: target.valueAsNumber / 100 });
  };
  const threshold = html("input", { type: "number", min: 0, step: "any", value: 2, oninput: setThreshold });
  draw();
  return stack(
    controls(
      menu("Compare", ["winners", "every solution"], (index) => draw({ hasSolutions: index === 1 })),
      menu("Match problems by", ["key", "operation and dims"], (index) => draw({ isByDims: index === 1 })),
      html("label", {}, "Threshold in %", threshold),
      html("label", {}, "Earlier report", html("input", { type: "file", accept: ".html", onchange: open })),
    ),
    outcome,
  );
}

function comparison(runs, { threshold, hasSolutions, isByDims }) {
  const matching = matchProblems(runs, isByDims);
  const refusal = refusalOf(runs, matching, isByDims);
  if (refusal) return notice(refusal);
  const lines = linesOf(runs, matching, hasSolutions);
  judge(lines, runs, threshold);
  const timed = lines.filter(isTimed);
  return [
    doubtsOf(runs, matching, lines).map(notice),
    html("div", { class: "tiles" }, comparisonTiles(lines, timed)),
    card(`Against the run of ${runs[0].values.started ?? "an unknown time"}`, [
      timed.length > 0 && [legend("slower", "faster", "unclear", "same"), changePlot(timed)],
      lineTable(lines, hasSolutions),
    ]),
  ];
}

function comparisonTiles(lines, timed) {
  const cost = (side) => sum(timed, (line) => line.rows[side].time * line.problems[1].calls);
  const before = cost(0);
  const after = cost(1);
  const groups = groupBy(lines, (line) => line.verdict);
  const counter = (title, tone, ...verdicts) => {
    const found = verdicts.filter((name) => groups.has(name)).map((name) => [name, groups.get(name)]);
    const total = sum(found, ([, items]) => items.length);
    return tile(title, count(total), tally(found), total > 0 ? tone : "");
  };
  return [
    before > 0 && tile("Cost of what both timed", change(after / before - 1), `${time(before)} → ${time(after)}`),
    counter("Worse", "slower", "slower", "broken", "unchecked", "only earlier"),
    counter("Better", "faster", "faster", "mended"),
    counter("Neither", "", "same", "unclear", "unsolved", "only now"),
  ];
}

function changePlot(lines) {
  const points = lines.map(({ rows: [oldRow, row], verdict: tone }) => {
    return { row, x: oldRow.time, y: row.time / oldRow.time, tone, layer: tone === "same" ? 0 : 1 };
  });
  const x = logAxis(points.map((point) => point.x), shortTime, 10);
  const y = logAxis([0.95, 1.05].concat(points.map((point) => point.y)), (factor) => change(factor - 1));
  const describe = ({ row, y: factor }) => `${row.problem.key}\n${row.name}\n${change(factor - 1)}`;
  const guides = (toX, toY) =>
    svg("line", { class: "guide dashed", x1: toX(x.low), x2: toX(x.high), y1: toY(1), y2: toY(1) });
  const xTitle = "time in the earlier run";
  return scatter({ title: "Change in time", width: 1100, height: 240, x, y, xTitle, points, describe, guides });
}

function lineTable(lines, hasSolutions) {
  const problem = ({ problems: [before, after] }) => (after ? problemLink(after) : problemKey(before));
  const nameOf = ({ solution, rows }) => solution ?? (hasSolutions ? "(the winner)" : rows[1]?.name);
  const solution = (line) => html("a", { href: line.rows[1]?.address }, code(nameOf(line)));
  const reason = ({ verdict, rows }) => (verdict === "broken" || verdict === "unchecked" ? rows[1]?.headline : null);
  const columns = [
    textColumn("problem", (line) => line.key, problem),
    numberColumn("earlier", (line) => line.rows[0]?.time, time),
    numberColumn("now", (line) => line.rows[1]?.time, time),
    numberColumn("change", (line) => line.change, change),
    numberColumn("noise", (line) => (line.limit < Infinity ? line.limit : null), percent),
    badgeColumn("verdict", (line) => line.verdict),
    textColumn("solution", nameOf, solution),
    textColumn("reason", reason),
  ];
  return table("Comparison", columns, sortedBy(lines, (line) => VERDICTS.indexOf(line.verdict), true), 25).element;
}

