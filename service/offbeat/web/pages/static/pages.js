// The server renders everything. To refresh or to zoom, this fetches the page again and swaps the parts that are
// marked `data-live`. It also draws the charts, and puts times in the reader's zone.

import { Chart } from "./report.js";

const REFRESH_MS = 5000;
const CONTROLS = "a, button, input, select, [tabindex]";

const plots = new WeakMap();
const asServed = new WeakMap(); // Each live part's HTML before this script touched it.
let latestRequest = 0;
let isDragging = false;

class Plot extends Chart {
  buckets = Infinity; // The server has thinned the samples, and thinning them again would close their gaps.

  // The chart library knows no zones, so it is given the reader's wall clock.
  place = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60000).toISOString().slice(0, -1);

  async read() {
    await super.read();
    this.view = this.element.dataset.view.split(" ").map(Number);
  }

  async update() {
    await this.show();
    await this.read();
    await this.draw();
  }

  // The base class reads the axis as if it were UTC.
  zoom(view) {
    if (!view) return go("?");
    const [from, to] = view.map((clock) => Date.parse(new Date(clock).toISOString().slice(0, -1)));
    return go(`?from=${from}&to=${Math.max(to, from + 1)}`);
  }

  layout() {
    const layout = super.layout();
    // A finger has to scroll the page. It zooms with the buttons.
    layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    layout.legend.traceorder = "normal";
    layout.showlegend &&= innerWidth > 600 || this.element.matches(".small"); // It would take half a phone's chart.
    layout.margin = { ...layout.margin, l: 52, b: 38 };
    // An empty title still takes room.
    delete layout.xaxis.title;
    return layout;
  }
}

function showTimes(part) {
  const thisYear = new Date().getFullYear();
  for (const element of part.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    element.title = time.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
    element.textContent = time.toLocaleString([], {
      year: time.getFullYear() === thisYear ? undefined : "numeric",
      month: "short",
      day: "numeric",
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
    });
  }
}

function enliven(part) {
  asServed.set(part, part.innerHTML);
  showTimes(part);
  for (const element of part.querySelectorAll(".plot")) {
    plots.set(element, new Plot(element));
    plots.get(element).show();
  }
}

function isInUse(part) {
  const isEdited = (field) =>
    field === document.activeElement || (field.options ? field.selectedIndex > 0 : field.value !== field.defaultValue);
  const selection = getSelection();
  return (
    [...part.querySelectorAll("input, select")].some(isEdited) ||
    (!selection.isCollapsed && selection.containsNode(part, true))
  );
}

function swap(part, fresh) {
  const [plot, freshPlot] = [part.querySelector(".plot"), fresh.querySelector(".plot")];
  if (plot && freshPlot) {
    asServed.set(part, fresh.innerHTML);
    plot.dataset.view = freshPlot.dataset.view;
    plot.nextElementSibling.textContent = freshPlot.nextElementSibling.textContent;
    plots.get(plot).update();
    return;
  }
  if (plot) Plotly.purge(plot);
  const focused = document.activeElement;
  const place = [...part.querySelectorAll(CONTROLS)].indexOf(focused);
  part.replaceChildren(...fresh.childNodes);
  enliven(part);
  if (place < 0) return;
  // A new incident moves the rows down, and the focus moves with its row.
  const controls = [...part.querySelectorAll(CONTROLS)];
  const isSame = (control) => control.href && control.href === focused.href && control.text === focused.text;
  (controls.find(isSame) ?? controls[place])?.focus({ preventScroll: true });
}

async function refresh() {
  const request = ++latestRequest;
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(30000) }).catch(() => null);
  const html = reply?.ok ? await reply.text().catch(() => null) : null;
  if (request !== latestRequest) return;
  document.getElementById("unreachable").hidden = html !== null;
  if (html === null) return;
  if (document.getElementById("error")) return location.replace(location.pathname + location.search);
  const page = new DOMParser().parseFromString(html, "text/html");
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.innerHTML !== asServed.get(part) && !isDragging && !isInUse(part)) swap(part, fresh);
  }
}

function go(address) {
  history.pushState(null, "", address);
  return refresh();
}

async function keepRefreshing() {
  const started = performance.now();
  if (!document.hidden) await refresh();
  // A search of a million series takes a second, and a page that is left open must not keep the database at it.
  const rest = 20 * (performance.now() - started);
  setTimeout(keepRefreshing, Math.min(Math.max(rest, REFRESH_MS), 4 * REFRESH_MS));
}

document.getElementById("zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.querySelectorAll("[data-live]").forEach(enliven);
if (!("still" in document.body.dataset)) {
  setTimeout(keepRefreshing, REFRESH_MS);
  addEventListener("popstate", refresh);
  addEventListener("pointerdown", (event) => (isDragging = event.button === 0 && !event.target.closest("select")));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isDragging = false), true);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href);
  });
}
