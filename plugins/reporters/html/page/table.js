// Lists and tables that draw one page at a time, so that their length costs nothing.

/** Buttons that turn pages. `draw` gets a page's items; `show` starts over with other items. */
function pager(size, draw) {
  let items = [];
  let start = 0;
  const place = html("span", { class: "quiet", role: "status" });
  const has = (first) => first >= 0 && first < items.length;
  const turn = (first) => {
    start = first;
    const end = Math.min(start + size, items.length);
    place.textContent = end ? `${count(start + 1)}–${count(end)} of ${count(items.length)}` : "Nothing matches";
    // A button that is really disabled would lose the keyboard's focus.
    previous.ariaDisabled = !has(start - size);
    next.ariaDisabled = !has(start + size);
    previous.hidden = next.hidden = items.length <= size;
    draw(items.slice(start, end));
  };
  const move = (step) => {
    if (has(start + step)) turn(start + step);
  };
  const previous = html("button", { onclick: () => move(-size) }, "Previous");
  const next = html("button", { onclick: () => move(size) }, "Next");
  return {
    element: html("div", { class: "controls pager" }, place, previous, next),
    show(others) {
      items = others;
      turn(0);
    },
  };
}

const textColumn = (title, key, cell = key) => ({ title, key, cell });
const numberColumn = (title, key, format) => ({ title, key, kind: "number", cell: (item) => format(key(item)) });
const badgeColumn = (title, key) => textColumn(title, key, (item) => badge(key(item)));

/**
 * A sortable table. A column has a `title`, a `cell` for an item, a `key` to sort by, and a `kind` for its style.
 * One without a key may have a `head` in place of its title. `cell` and `head` also get the page's items.
 * A column whose keys are all missing is left out.
 */
function table(label, allColumns, allItems, pageSize = 50) {
  const columns = allColumns.filter(({ key }) => !key || allItems.some((item) => (key(item) ?? "") !== ""));
  let sorted = allItems;
  let isShown = () => true;
  const body = html("tbody");
  const pages = pager(pageSize, (page) => {
    const cells = (item) => columns.map((column) => html("td", { class: column.kind }, column.cell(item, page)));
    replace(body, page.map((item) => html("tr", {}, cells(item))));
    for (const [index, column] of columns.entries()) {
      if (column.head) replace(heads[index], column.head(page));
    }
  });
  const filter = (test = isShown) => {
    isShown = test;
    pages.show(sorted.filter(isShown));
  };
  const sort = (column, head) => {
    const isRising = head.ariaSort !== "ascending";
    for (const other of heads) other.ariaSort = null;
    head.ariaSort = isRising ? "ascending" : "descending";
    sorted = sortedBy(allItems, column.key, isRising);
    filter();
  };
  const heads = columns.map((column) => {
    const onclick = (event) => sort(column, event.currentTarget.parentElement);
    const title = column.key ? html("button", { onclick }, column.title) : column.title;
    return html("th", { class: column.kind, scope: "col" }, title);
  });
  filter();
  const grid = html("table", { "aria-label": label }, html("thead", {}, html("tr", {}, heads)), body);
  return { element: stack(html("div", { class: "scroll" }, grid), pages.element), filter };
}

/** Items without a key come last, whichever the direction. */
function sortedBy(items, keyOf, isRising) {
  const groups = groupBy(items, (item) => keyOf(item) ?? "");
  const missing = groups.get("") ?? [];
  groups.delete("");
  const keys = [...groups.keys()];
  keys.sort(typeof keys[0] === "number" ? (a, b) => a - b : naturalOrder);
  return (isRising ? keys : keys.reverse()).flatMap((key) => groups.get(key)).concat(missing);
}

