// What went wrong, and where in the output.

function failuresView({ failures, rows, problems }) {
  const skipped = rows.filter((row) => row.status === "skipped");
  return stack(
    failures.length > 0 ? failureList(failures) : card("Failures", quiet("No solution failed.")),
    skipped.length > 0 && card("Skipped", skippedTable(skipped)),
    excludedCard(problems.flatMap((problem) => problem.excluded)),
  );
}

function failureList(failures) {
  const on = () => html("span", { class: "quiet" }, " on ");
  const title = (row) => [badge(row.status), " ", rowLink(row), on(), problemLink(row.problem)];
  const list = stack();
  const pages = pager(10, (page) => replace(list, page.map((row) => card(title(row), explanation(row)))));
  pages.show(failures);
  const filter = (matches) => pages.show(failures.filter((row) => matches(row.text)));
  return [controls(searchField("problem, solution, status or reason", filter), pages.element), list];
}

function skippedTable(rows) {
  const columns = [
    textColumn("reason", ([row]) => row.headline),
    numberColumn("results", (group) => group.length, count),
    textColumn("such as", ([row]) => row.name, ([row]) => rowLink(row)),
  ];
  const groups = [...groupBy(rows, (row) => row.headline).values()].sort((a, b) => b.length - a.length);
  return table("Skipped", columns, groups, 10).element;
}

/** The variants that a kernel's rules exclude, and that have no row. */
function excludedCard(exclusions) {
  const variants = (group) => sum(group, (exclusion) => exclusion.variants);
  const columns = [
    textColumn("reason", ([{ reason }]) => reason),
    numberColumn("variants", variants, count),
    textColumn("kernel", ([{ kernel }]) => kernel),
  ];
  const groups = [...groupBy(exclusions, ({ kernel, reason }) => `${kernel}:${reason}`).values()];
  groups.sort((a, b) => variants(b) - variants(a));
  return groups.length > 0 && card("Excluded variants", table("Excluded variants", columns, groups, 10).element);
}

/** A row's whole reason, the command that repeats it, and a map of each wrong output. */
function explanation(row) {
  const outputs = row.problem.keys.flatMap((key) => key.match(/^wrong_map\.(.*)/)?.[1] ?? []);
  const replay = row.value("replay");
  const words = stack(html("pre", {}, row.reason), replay && [quiet("To repeat it:"), html("pre", {}, replay)]);
  return html("div", { class: "failure" }, words, outputs.map((output) => wrongMap(row, output)));
}

function wrongMap(row, output) {
  const picture = row.value(`wrong_map.${output}`);
  const sizes = row.value(`wrong_map_sizes.${output}`);
  if (typeof picture !== "string" || !Array.isArray(sizes)) return null;
  const [rows, columns, height, width] = sizes;
  const cell = (shade, down, right) => {
    const y = down * height;
    const x = right * width;
    const box = { x, y, width: Math.min(width, columns - x), height: Math.min(height, rows - y) };
    const span = (first, length) => (length > 1 ? `${first}–${first + length - 1}` : first);
    const place = rows > 1 ? `[${span(y, box.height)}, ${span(x, box.width)}]` : `[${span(x, box.width)}]`;
    const share = { "#": "all", 1: "under 20%" }[shade] ?? `about ${shade}0%`;
    // All cells are drawn in one size, since a last cell of a few elements would be too thin to see.
    const drawn = { x: right, y: down, width: 1, height: 1, opacity: shade === "#" ? 1 : 0.35 + shade * 0.06 };
    return svg("rect", drawn, svg("title", {}, `${place}: ${share} wrong`));
  };
  const lines = picture.split("/");
  const cells = lines.map((line, down) => [...line].map((shade, right) => shade !== "." && cell(shade, down, right)));
  const shape = (down, right) => (rows > 1 ? `${count(down)} × ${count(right)}` : count(right));
  const label = `Wrong elements of ${output}`;
  const scale = `It has ${shape(rows, columns)} elements, and a cell has ${shape(height, width)}.`;
  const frame = {
    viewBox: `0 0 ${lines[0].length} ${lines.length}`,
    preserveAspectRatio: "none",
    height: Math.min(Math.max((340 * rows) / columns, 40), 260),
  };
  return html(
    "figure",
    {},
    svg("svg", { class: "map", role: "img", "aria-label": label, ...frame }, cells),
    html("figcaption", {}, `Where ${output} is wrong. ${scale}`),
  );
}

