// Every row in one table.

const SOLUTION_COLUMN = textColumn("solution", (row) => row.name, rowLink);
const STATUS_COLUMN = badgeColumn("status", (row) => row.status);
const MARKS_COLUMN = textColumn("marks", (row) => row.marks.join(), markBadges);
const TIME_COLUMNS = [
  numberColumn("time", (row) => row.time, time),
  numberColumn("±", (row) => row.uncertainty, percent),
  numberColumn("speed-up", (row) => row.speedup, ratio),
];

/** A column for each value that a validator has reported, or that the reporter's option names. */
function valueColumns(problems) {
  const isFloat = (value) => typeof value === "number" && !Number.isInteger(value);
  const text = (value) => (isFloat(value) ? fewDigits(value) : value?.toString());
  return Array.from(new Set(problems.flatMap((problem) => problem.columns)), (key) => {
    const isText = problems.some(({ rows }) => rows.some((row) => row.value(key) !== row.number(key)));
    if (isText) return textColumn(key, (row) => text(row.value(key))?.split("\n", 1)[0]);
    return numberColumn(key, (row) => row.number(key), text);
  });
}

function resultsView({ problems, rows }) {
  const columns = [
    textColumn("problem", (row) => row.problem.key, (row) => problemLink(row.problem)),
    SOLUTION_COLUMN,
    STATUS_COLUMN,
    ...TIME_COLUMNS,
    numberColumn("GFLOP/s", (row) => row.number("gflops"), known(fourDigits)),
    numberColumn("GB/s", (row) => row.number("gbps"), known(fourDigits)),
    numberColumn("ceiling", (row) => row.number("ceiling"), percent),
    ...valueColumns(problems),
    MARKS_COLUMN,
  ];
  const results = table("Results", columns, rows);
  const statuses = ["any", ...new Set(rows.map((row) => row.status))];
  const wanted = { status: "any", matches: () => true };
  const narrow = (changes) => {
    const { status, matches } = Object.assign(wanted, changes);
    results.filter((row) => (status === "any" || row.status === status) && matches(row.text));
  };
  return card(
    null,
    controls(
      searchField("problem, solution, mark or reason", (matches) => narrow({ matches })),
      menu("Status", statuses, (index) => narrow({ status: statuses[index] })),
    ),
    results.element,
  );
}

