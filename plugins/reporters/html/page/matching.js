// Pairs the problems of two runs. It follows host/src/cli/compare/matching.rs.

const sortedEntries = (object) => Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1));
const shapeOf = ({ op, dims }) => JSON.stringify([op, sortedEntries(dims)]);
const hasSameLabels = (a, b) => JSON.stringify(sortedEntries(a.labels)) === JSON.stringify(sortedEntries(b.labels));
const hasCompatibleLabels = (a, b) =>
  Object.entries(a.labels).every(([key, value]) => !Object.hasOwn(b.labels, key) || `${b.labels[key]}` === `${value}`);

/** Gives `keys`, which maps earlier keys to those of this run, and the earlier problems that are `ambiguous`. */
function matchProblems(runs, isByDims) {
  const [earlierKeys, laterKeys] = runs.map((run) => new Set(run.problems.map((problem) => problem.key)));
  const keys = new Map([...earlierKeys].filter((key) => laterKeys.has(key)).map((key) => [key, key]));
  const ambiguous = [];
  if (!isByDims) return { keys, ambiguous };
  const [earlier, later] = runs.map((run) => groupBy(run.problems.filter(({ key }) => !keys.has(key)), shapeOf));
  for (const [shape, group] of earlier) {
    const left = [new Set(group), new Set(later.get(shape))];
    const fitting = (problem, side, fits) => [...left[side]].filter((other) => fits(problem, other));
    for (const fits of [hasSameLabels, hasCompatibleLabels]) {
      for (const problem of left[0]) {
        const partners = fitting(problem, 1, fits);
        if (partners.length !== 1 || fitting(partners[0], 0, fits).length !== 1) continue;
        keys.set(problem.key, partners[0].key);
        left[0].delete(problem);
        left[1].delete(partners[0]);
      }
    }
    for (const problem of left[0]) if (fitting(problem, 1, hasCompatibleLabels).length > 0) ambiguous.push(problem);
  }
  return { keys, ambiguous };
}

