// This run against an earlier one, by the rules of `kernmark compare`.

/** From the most to the least in need of attention. */
const VERDICTS = ["broken", "slower", "unclear", "unsolved", "mended", "faster", "same", "only earlier", "only now"];

function compareView(run) {
  const choice = { earlier: readRun(document, "earlier-run"), threshold: 0.02, pairsOf: winnerPairs };
  const outcome = stack();
  const draw = (changes) => {
    const { earlier, ...rules } = Object.assign(choice, changes);
    const hint = "Choose an earlier run's report.html, or write this one with -p html:against=RUN.";
    replace(outcome, earlier ? comparison(earlier, run, rules) : card(null, quiet(hint)));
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
  const setThreshold = ({ target }) => target.valueAsNumber >= 0 && draw({ threshold: target.valueAsNumber / 100 });
  const threshold = html("input", { type: "number", min: 0, step: "any", value: 2, oninput: setThreshold });
  draw();
  return stack(
    controls(
      menu("Compare", ["winners", "every solution"], (index) => draw({ pairsOf: [winnerPairs, solutionPairs][index] })),
      html("label", {}, "Threshold in %", threshold),
      html("label", {}, "Earlier report", html("input", { type: "file", accept: ".html", onchange: open })),
    ),
    outcome,
  );
}

/** Pairs the items of two runs by a key. Each pair has what `before` and `after` hold, and their timed rows. */
function paired(earlier, later, keyOf, rowOf) {
  const [before, after] = [earlier, later].map((items) => new Map(items.map((item) => [keyOf(item), item])));
  return Array.from(new Set([...after.keys(), ...before.keys()]), (key) => {
    const [old, now] = [before.get(key), after.get(key)];
    return { before: old, after: now, oldRow: old && rowOf(old), row: now && rowOf(now) };
  });
}

const winnerPairs = (earlier, run) => paired(earlier.problems, run.problems, (it) => it.key, (it) => it.winner);
const solutionPairs = (earlier, run) =>
  paired(earlier.rows, run.rows, (row) => `${row.problem.key} ${row.name}`, (row) => (row.time ? row : null));

function verdict({ before, after, oldRow, row }, threshold) {
  if (!before || !after) return before ? "only earlier" : "only now";
  if (!oldRow || !row) return oldRow ? "broken" : row ? "mended" : "unsolved";
  const [slow, fast, name] = row.time > oldRow.time ? [row, oldRow, "slower"] : [oldRow, row, "faster"];
  if (slow.time <= fast.time * (1 + threshold)) return "same";
  return slow.interval[0] > fast.interval[1] ? name : "unclear";
}

/** What has to agree for times to be comparable. */
function conditions({ device, device_values, values, problems }) {
  const ofWinners = (key) => [...new Set(problems.flatMap(({ winner }) => winner?.value(key) ?? []))].sort().join(", ");
  return {
    devices: device,
    drivers: device_values.driver,
    compilers: device_values.compiler,
    timers: ofWinners("timer"),
    caches: ofWinners("cache"),
    "launches in a sample": values.enqueues ?? 1,
  };
}

function comparison(earlier, run, { threshold, pairsOf }) {
  const pairs = pairsOf(earlier, run);
  if (!pairs.some(({ before, after }) => before && after)) return notice("The two runs have nothing in common.");
  pairs.forEach((pair) => (pair.verdict = verdict(pair, threshold)));
  const timed = pairs.filter(({ oldRow, row }) => oldRow && row);
  const [then, now] = [earlier, run].map(conditions);
  const differences = Object.keys(now).filter((what) => then[what] !== now[what]);
  return [
    differences.map((what) => notice(`The ${what} differ: ${then[what] || "none"}, and now ${now[what] || "none"}.`)),
    html("div", { class: "tiles" }, comparisonTiles(pairs, timed)),
    card(`Against the run of ${earlier.values.started ?? "an unknown time"}`, [
      timed.length > 0 && [legend("slower", "faster", "unclear", "same"), changePlot(timed)],
      pairTable(pairs),
    ]),
  ];
}

function comparisonTiles(pairs, timed) {
  const [before, after] = ["oldRow", "row"].map((side) => sum(timed, (it) => it[side].time * it.row.problem.calls));
  const groups = groupBy(pairs, (pair) => pair.verdict);
  const counter = (title, tone, ...verdicts) => {
    const found = verdicts.filter((name) => groups.has(name)).map((name) => [name, groups.get(name)]);
    const total = sum(found, ([, items]) => items.length);
    return tile(title, count(total), tally(found), total > 0 ? tone : "");
  };
  return [
    before > 0 && tile("Cost of what both timed", change(after / before - 1), `${time(before)} → ${time(after)}`),
    counter("Worse", "slower", "slower", "broken"),
    counter("Better", "faster", "faster", "mended"),
    counter("Neither", "", "same", "unclear", "unsolved", "only earlier", "only now"),
  ];
}

function changePlot(pairs) {
  const points = pairs.map(({ oldRow, row, verdict: tone }) => {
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

function pairTable(pairs) {
  // An item is a problem, or one of its rows.
  const problemOf = ({ before, after }) => (after ?? before).problem ?? after ?? before;
  const nameOf = ({ row, before, after }) => (row ?? after ?? before).name;
  const problem = (pair) => (pair.after ? problemLink(problemOf(pair)) : problemKey(problemOf(pair)));
  const columns = [
    textColumn("problem", (pair) => problemOf(pair).key, problem),
    numberColumn("earlier", (pair) => pair.oldRow?.time, time),
    numberColumn("now", (pair) => pair.row?.time, time),
    numberColumn("change", ({ oldRow, row }) => (oldRow && row ? row.time / oldRow.time - 1 : null), change),
    badgeColumn("verdict", (pair) => pair.verdict),
    textColumn("solution", nameOf, (pair) => (pair.row ? rowLink(pair.row) : code(nameOf(pair)))),
  ];
  return table("Comparison", columns, sortedBy(pairs, (pair) => VERDICTS.indexOf(pair.verdict), true), 25).element;
}

