// One problem, and all that is known of one of its solutions.

/** A longer menu would be slow to open, and no help. The tables link to every problem. */
const NEIGHBOURS = 500;

function problemView({ problems }, problemIndex = 0, rowIndex = -1) {
  const problem = problems[problemIndex];
  if (!problem) return card(null, quiet("There is no such problem in this run."));
  const row = problem.rows[rowIndex];
  const near = problems.slice(Math.max(problem.index - NEIGHBOURS, 0), problem.index + NEIGHBOURS);
  const open = (index) => (location.hash = near[index].address);
  const untimed = problem.rows.filter((row) => !row.time);
  const work = `${counted(problem.calls, "call")} of ${count(problem.flops)} FLOP and ${count(problem.bytes)} bytes`;
  return stack(
    controls(
      menu("Problem", near.map(({ key }) => key), open, near.indexOf(problem)),
      quiet(`${settings(problem.dims)} ${settings(problem.labels)} · ${work}`),
    ),
    row && solutionCard(row),
    problem.rows.length === 0 && notice("Nothing offers a solution to this problem."),
    problem.timed.length > 0 && distributionCard(problem),
    tunableCard(problem),
    untimed.length > 0 && card("Without a time", untimedTable(untimed)),
    excludedCard(problem.excluded),
  );
}

function solutionCard(row) {
  const isHidden = (key) => key === "replay" || key === "validator_keys" || key.startsWith("wrong_map");
  const keys = row.problem.keys.filter((key) => !isHidden(key));
  const values = keys.map((key) => [key, row.value(key)?.toString()]);
  return card(
    [code(row.name), " ", badge(row.status), markBadges(row)],
    row.time && sampleFigure(row),
    row.reason !== "" && explanation(row),
    facts([["time", time(row.time)], ["speed-up", ratio(row.speedup)], ...values], "dense"),
  );
}

function untimedTable(rows) {
  const columns = [SOLUTION_COLUMN, STATUS_COLUMN, textColumn("reason", (row) => row.headline)];
  const failuresFirst = rows.toSorted((a, b) => (a.status === "skipped") - (b.status === "skipped"));
  return table("Without a time", columns, failuresFirst, 10).element;
}

