// Draws each chart when it scrolls into view. Every sample is in the page, but only the highs and lows of the
// stretch in view reach the chart library, so a million points stay quick and no spike is lost.

const MOST_POINTS = 5000;

const shade = (name, alpha = "") => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + alpha;

async function unpack(text) {
  const letters = atob(text);
  const packed = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) packed[i] = letters.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const bytes = new Uint8Array(planes.length);
  const count = planes.length / 8;
  for (let plane = 0; plane < 8; plane++) {
    for (let i = 0; i < count; i++) bytes[8 * i + plane] = planes[plane * count + i];
  }
  return new Float64Array(bytes.buffer);
}

function firstAtLeast(x, wanted) {
  let [low, high] = [0, x.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (x[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Runs of indexes that cover the view and `beyond` samples past each end, so that lines reach the edges.
function runsInView(x, view, most, beyond = 1) {
  const start = view ? Math.max(firstAtLeast(x, view[0]) - beyond, 0) : 0;
  const stop = view ? Math.min(firstAtLeast(x, view[1]) + beyond, x.length) : x.length;
  const size = stop - start <= 2 * most ? 1 : Math.ceil((stop - start) / most);
  const runs = [];
  for (let from = start; from < stop; from += size) runs.push([from, Math.min(from + size, stop)]);
  return runs;
}

// The indexes of a run's lowest and highest value. They point at NaN only if all of it is NaN.
function extremes(y, [from, to]) {
  let [low, high] = [from, from];
  for (let i = from + 1; i < to; i++) {
    if (y[i] < y[low] || Number.isNaN(y[low])) low = i;
    if (y[i] > y[high] || Number.isNaN(y[high])) high = i;
  }
  return [low, high];
}

function thinned({ x, y }, runs, place) {
  const kept = runs.flatMap((run) => [...new Set(extremes(y, run))].sort((a, b) => a - b));
  return { x: kept.map((i) => place(x[i])), y: kept.map((i) => y[i]) };
}

// One closed outline for each stretch in which the band is known.
function outline({ x, lower, upper }, runs, place) {
  const stretches = [[]];
  for (const run of runs) {
    const [low, high] = [lower[extremes(lower, run)[0]], upper[extremes(upper, run)[1]]];
    if (!Number.isNaN(low + high)) stretches.at(-1).push([place(x[(run[0] + run[1] - 1) >> 1]), low, high]);
    else if (stretches.at(-1).length) stretches.push([]);
  }
  const corners = stretches.flatMap((stretch) => [
    ...stretch.map(([at, low, high]) => [at, low, [low, high]]),
    ...stretch.map(([at, low, high]) => [at, high, [low, high]]).reverse(),
    [null, null, []],
  ]);
  const [xs, ys, ranges] = [0, 1, 2].map((part) => corners.map((corner) => corner[part]));
  return { x: xs, y: ys, customdata: ranges };
}

// The library leaves off the parts of a moment that are zero.
function parseMoment(text) {
  const whole = text + "0000-01-01T00:00:00.000".slice(text.length);
  return Date.parse(`${whole.slice(0, 23).replace(" ", "T")}Z`);
}

const DRAWERS = {
  line: (trace, view, place, buckets) => ({
    ...thinned(trace, runsInView(trace.x, view, buckets), place),
    mode: "lines",
    line: { color: shade(trace.colour), width: 1.25, dash: trace.dashed ? "dot" : "solid" },
  }),
  band: (trace, view, place, buckets) => ({
    ...outline(trace, runsInView(trace.x, view, buckets), place),
    mode: "none",
    fill: "toself",
    fillcolor: shade(trace.colour, "2e"),
    hoveron: "points",
    hovertemplate: "%{customdata[0]:,.5~g} to %{customdata[1]:,.5~g}",
  }),
  points: (trace, view, place) => ({
    ...thinned(trace, runsInView(trace.x, view, MOST_POINTS / 2, 0), place),
    mode: "markers",
    marker: { color: shade(trace.colour, trace.colour === "alert" ? "" : "99"), size: 6 },
  }),
  bars: (trace, view, place) => ({
    type: "bar",
    x: trace.names ?? Array.from(trace.x, place),
    y: [...trace.y],
    marker: { color: shade(trace.colour, "cc") },
  }),
  boxes: (trace) => ({
    type: "box",
    x: trace.names,
    ...Object.fromEntries(Object.keys(trace.arrays).map((part) => [part, [...trace[part]]])),
    line: { color: shade(trace.colour), width: 1.25 },
    fillcolor: shade(trace.colour, "2e"),
  }),
};

export class Chart {
  buckets = 900; // About one a pixel.

  constructor(element) {
    this.element = element;
    this.view = null;
  }

  show() {
    return (this.shown ??= this.load());
  }

  async read() {
    const data = JSON.parse(this.element.nextElementSibling.textContent);
    const arrays = await Promise.all(data.arrays.map(unpack));
    for (const trace of data.traces) {
      for (const [part, number] of Object.entries(trace.arrays)) trace[part] = arrays[number];
    }
    this.data = data;
    this.named = data.traces.some((trace) => trace.names);
  }

  async load() {
    await this.read();
    await this.draw();
    this.element.on("plotly_relayout", (change) => this.follow(change));
    this.element.on("plotly_doubleclick", () => this.zoom(null));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  follow(change) {
    if (change["xaxis.autorange"]) this.zoom(null);
    else if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) {
      this.zoom(this.element.layout.xaxis.range.map(this.data.dated ? parseMoment : Number));
    }
  }

  async zoom(view) {
    await this.show();
    this.view = view;
    await this.draw();
  }

  // Dates go as text: given numbers, the library would shift them into the reader's own zone.
  place = (x) => (this.data.dated ? new Date(x).toISOString().slice(0, -1) : x);

  draw() {
    const traces = this.data.traces.map((trace, number) => ({
      name: trace.name,
      visible: this.element.data?.[number]?.visible ?? true,
      ...DRAWERS[trace.kind](trace, this.view, this.place, this.buckets),
    }));
    const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
    return Plotly.react(this.element, traces, this.layout(), config);
  }

  layout() {
    const { dated, traces, spans, xTitle } = this.data;
    const axis = { gridcolor: shade("rule"), zeroline: false, automargin: true };
    const overTime = traces.some((trace) => trace.kind === "line") && dated;
    const legend = traces.length > 1;
    return {
      paper_bgcolor: shade("card"),
      plot_bgcolor: shade("card"),
      font: { family: "system-ui, sans-serif", size: 12, color: shade("muted") },
      margin: { l: 56, r: 12, t: legend ? 28 : 8, b: 28 },
      showlegend: legend,
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
      hovermode: overTime ? "x unified" : "closest",
      hoverdistance: overTime ? 4 : 20,
      hoverlabel: { bgcolor: shade("card"), bordercolor: shade("rule"), font: { color: shade("text") }, namelength: -1 },
      bargap: 0.15,
      xaxis: {
        ...axis,
        title: { text: xTitle, standoff: 8 },
        type: this.named ? "category" : dated ? "date" : "linear",
        showgrid: false,
        showline: true,
        linecolor: shade("rule"),
        spikecolor: shade("muted"),
        spikethickness: -1,
        hoverformat: dated ? "%a %Y-%m-%d %H:%M:%S" : "",
        ...(this.view ? { range: this.view.map(this.place) } : { autorange: true }),
      },
      yaxis: {
        ...axis,
        fixedrange: true,
        autorange: true,
        ticklabelstandoff: 6,
        hoverformat: ",.8~g",
        exponentformat: "SI",
        minexponent: 6,
      },
      shapes: spans
        .filter(([start, end]) => !this.view || (end >= this.view[0] && start <= this.view[1]))
        .map(([start, end, colour]) => ({
          type: "rect",
          layer: "below",
          x0: this.place(start),
          x1: this.place(end),
          yref: "paper",
          y0: 0,
          y1: 1,
          fillcolor: shade(colour, "22"),
          line: { width: 1, color: shade(colour, "22") },
        })),
    };
  }
}

const charts = new Map([...document.querySelectorAll(".chart")].map((element) => [element, new Chart(element)]));
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => charts.get(entry.target).show()),
  { rootMargin: "1500px" },
);
for (const element of charts.keys()) watcher.observe(element);

for (const button of document.querySelectorAll("[data-zoom]")) {
  button.addEventListener("click", () => {
    const element = button.closest("section").querySelector(".chart");
    charts.get(element).zoom(button.dataset.zoom.split(" ").map(Number));
    element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
}
