// The header, and the view that the address names, such as #results or #problem/2/0.

const VIEWS = new Map([
  ["summary", summaryView],
  ["results", resultsView],
  ["problem", problemView],
  ["roofline", rooflineView],
  ["failures", failuresView],
  ["compare", compareView],
]);

function drawHeader({ device, values, failures }) {
  const tab = (name) => {
    const alarm = name === "failures" && failures.length > 0 && badge(count(failures.length), "failed");
    return html("a", { href: `#${name}` }, name[0].toUpperCase() + name.slice(1), alarm);
  };
  const method = [values.timer && `${values.timer} timer`, values.cache && `${values.cache} caches`, values.started];
  const title = html("h1", {}, html("span", {}, "kernmark"), ` on ${device}`);
  document.title = title.textContent;
  replace(
    document.querySelector("header"),
    html("div", { class: "title" }, title, quiet(method.filter(Boolean).join(" · "))),
    html("nav", {}, Array.from(VIEWS.keys(), tab)),
  );
}

function start(run, main) {
  // A view is kept, so that its order and filter are still there on the way back from a problem.
  const kept = new Map();
  const show = () => {
    const [wanted, ...indices] = location.hash.slice(1).split("/");
    const name = VIEWS.has(wanted) ? wanted : "summary";
    if (name === "problem" || !kept.has(name)) kept.set(name, VIEWS.get(name)(run, ...indices.map(Number)));
    const focused = document.activeElement;
    replace(main, kept.get(name));
    for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
    // The keyboard stays on the menu of problems, and otherwise goes on from the top of the new view.
    if (!focused.isConnected) {
      const problemMenu = focused.matches("select") ? main.querySelector("select") : null;
      (problemMenu ?? main).focus();
    }
    scrollTo(0, 0);
  };
  drawHeader(run);
  addEventListener("hashchange", show);
  show();
}

try {
  const run = readRun(document, "this-run");
  if (!run) throw new Error("its run never began");
  start(run, document.querySelector("main"));
} catch (error) {
  replace(document.querySelector("main"), notice(`This report can't be shown: ${error.message}.`));
}
