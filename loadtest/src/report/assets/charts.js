// Draws each `.chart` from its `data-chart` attribute, a serialised `Chart`. A null value is a miss.
"use strict";

// From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol. Shapes differ too.
const STYLES = new Map([
  ["direct", ["#d55e00", "circle"]],
  ["async_mutex", ["#cc79a7", "pentagon"]],
  ["spawn_blocking", ["#e69f00", "square"]],
  ["fair_blocking", ["#999933", "triangle-down"]],
  ["tokio_rusqlite", ["#56b4e9", "diamond"]],
  ["r2d2_inline", ["#882255", "hexagon"]],
  ["r2d2", ["#0072b2", "triangle-up"]],
  ["sqlx", ["#555555", "cross"]],
  ["split", ["#009e73", "star"]],
]);
const SPARE_STYLES = [6, 2, 8, 1, 7, 4, 0, 3, 5].map((position) => [...STYLES.values()][position]);
const MISS_COLOUR = "#b3261e";

/** @param {string} name @returns {string[]} colour and marker */
function styleOf(name) {
  if (!STYLES.has(name)) STYLES.set(name, SPARE_STYLES[(STYLES.size - 9) % SPARE_STYLES.length]);
  return STYLES.get(name);
}

/** Plotly reads tags in its labels. @param {string} text @returns {string} */
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** The y axis, with a band above all values for misses. @param {object} chart @returns {object} */
function scaleOf(chart) {
  const points = chart.series.flatMap((series) => series.points);
  const all = points.flatMap((point) =>
    chart.shape === "curve" ? [point.y] : [point.y, point.low, point.high],
  );
  const values = all.filter((value) => value !== null && (value > 0 || !chart.is_log));
  const [least, most] = values.length ? [Math.min(...values), Math.max(...values)] : [1, 1];
  const bottom = chart.is_log ? Math.log10(least) - 0.25 : 0;
  const top = chart.is_log ? Math.log10(most) + 0.3 : 1.12 * (most || 1);
  const band = all.includes(null) ? 0.16 * (top - bottom) : 0;
  const axis = {
    title: { text: plain(chart.y_title) },
    range: [bottom, top + band],
    tickformat: ",~g",
    automargin: true,
  };
  if (chart.is_log) {
    const steps = top - bottom > 2.5 ? [1] : [1, 2, 5];
    const ticks = [-3, -2, -1, 0, 1, 2, 3, 4, 5, 6].flatMap((power) =>
      steps.map((step) => step * 10 ** power),
    );
    Object.assign(axis, {
      type: "log",
      tickvals: values.length ? ticks.filter((tick) => Math.log10(tick) < top) : [],
    });
  }
  const missAt = (share) => (chart.is_log ? 10 ** (top + band * share) : top + band * share);
  return { axis, missAt, bandStart: band ? (top - bottom) / (top + band - bottom) : null };
}

/** @param {object} chart @param {object} series @param {number} missY @returns {object} */
function traceOf(chart, series, missY) {
  const [color, symbol] = styleOf(series.name);
  const each = (value) => series.points.map(value);
  const y = each((point) => point.y ?? missY);
  const trace = {
    name: plain(series.name),
    x: each((point) => plain(point.x)),
    y,
    hovertext: each((point) => point.text),
    hoverinfo: "x+text+name",
    hoverlabel: { namelength: -1 },
  };
  if (chart.shape !== "curve" && series.points.some((point) => point.low !== point.high)) {
    trace.error_y = {
      array: each((point, i) => (point.high ?? missY) - y[i]),
      arrayminus: each((point, i) => y[i] - (point.low ?? missY)),
      color: chart.shape === "columns" ? "#1c2126" : color,
      thickness: 1,
    };
  }
  const isColumns = chart.shape === "columns";
  if (isColumns && series.points.length === 1)
    trace.text = each((point) => point.text.split(" (")[0]);
  // A bar's length means nothing on a log scale, so those are dots.
  if (isColumns && !chart.is_log)
    return { ...trace, type: "bar", marker: { color }, textposition: "outside" };
  const size = isColumns ? 13 : series.points.length > 60 ? 3 : 7;
  return {
    ...trace,
    mode: isColumns ? "markers+text" : "lines+markers",
    textposition: "middle right",
    cliponaxis: false,
    line: { color, width: 2 },
    marker: { color, symbol: each((point) => (point.y === null ? "x" : symbol)), size },
  };
}

/** @param {HTMLElement} element */
function draw(element) {
  const chart = JSON.parse(element.dataset.chart);
  const { axis, missAt, bandStart } = scaleOf(chart);
  const xs = chart.series.flatMap((series) => series.points.map((point) => point.x));
  const isTime = chart.shape === "curve" && xs.every((x) => Number.isFinite(Number(x)));
  const layout = {
    margin: { t: 10, r: 30, b: 40, l: 50 },
    font: { family: "system-ui, sans-serif", size: 12 },
    xaxis: {
      title: { text: plain(chart.x_title) },
      type: isTime ? "linear" : "category",
      automargin: true,
    },
    yaxis: axis,
    barmode: "overlay",
    hovermode: "closest",
    showlegend: !chart.series.every((series) =>
      series.points.every((point) => point.x === series.name),
    ),
    legend: { orientation: "h", y: 1.02, yanchor: "bottom", font: { size: 11 } },
  };
  if (bandStart !== null) {
    const paper = { xref: "paper", yref: "paper" };
    layout.shapes = [
      {
        ...paper,
        type: "rect",
        x0: 0,
        x1: 1,
        y0: bandStart,
        y1: 1,
        fillcolor: "#fbe9e7",
        line: { width: 0 },
        layer: "below",
      },
    ];
    layout.annotations = [
      {
        ...paper,
        x: 0,
        xanchor: "right",
        y: (bandStart + 1) / 2,
        yanchor: "middle",
        text: "missed",
        showarrow: false,
        font: { color: MISS_COLOUR },
      },
    ];
  }
  // Each series has its own height in the band, so that none hides another.
  const height = (position) =>
    chart.shape === "columns" ? 0.5 : (position + 1) / (chart.series.length + 1);
  const traces = chart.series.map((series, position) =>
    traceOf(chart, series, missAt(height(position))),
  );
  Plotly.newPlot(element, traces, layout, { responsive: true, displayModeBar: false });
}

/** A closed section has no width to draw in, so its charts wait until it opens. */
function drawVisible() {
  for (const element of document.querySelectorAll(".chart:not(.js-plotly-plot)")) {
    if (!element.closest("details:not([open])")) draw(element);
  }
}

document.addEventListener("toggle", drawVisible, true);
drawVisible();
