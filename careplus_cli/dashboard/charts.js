// Plotly needs a node's size, so charts wait here until their section is in the page.

const waitingCharts = [];
const pageStyle = getComputedStyle(document.body);
const colour = (name) => pageStyle.getPropertyValue(`--${name}`).trim();

// Plotly reads a few HTML tags, links among them, in any label.
const plotlyText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}\u2026` : text);

function chart(traces, layout) {
  if (!traces.some((trace) => trace.y.some((value) => value != null))) return nothing();
  const axis = { fixedrange: true, automargin: true, zeroline: false, ticklabelstandoff: 5, gridcolor: colour("line") };
  const node = element("div", { className: "chart" });
  waitingCharts.push(() => Plotly.newPlot(node, traces, {
    margin: { l: 8, r: 8, t: 8, b: 8 },
    font: { family: pageStyle.fontFamily, size: 12, color: colour("soft") },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    showlegend: traces.length > 1,
    hovermode: "x unified",
    hoverlabel: { bgcolor: "#fff", bordercolor: colour("line"), font: { color: colour("ink") } },
    dragmode: false,
    bargap: 0.25,
    ...layout,
    xaxis: { ...axis, showgrid: false, ...layout.xaxis },
    yaxis: { ...axis, rangemode: "tozero", ...layout.yaxis },
  }, { displayModeBar: false, responsive: true }));
  return node;
}

function drawCharts() {
  return Promise.all(waitingCharts.splice(0).map((draw) => draw()));
}

function line(name, y, shade, filled = false) {
  const area = filled ? { fill: "tozeroy", fillcolor: `${colour(shade)}1f` } : {};
  // A point with no neighbour would not show as a line.
  const size = y.map((_, index) => (y[index - 1] == null && y[index + 1] == null ? 5 : 0));
  return {
    type: "scatter", mode: "lines+markers", name, y, ...area,
    line: { color: colour(shade), width: y.length > 120 ? 1.3 : 2 },
    marker: { size, opacity: 1, line: { width: 0 } },
  };
}

const bars = (name, y, shade) => ({ type: "bar", name, y, marker: { color: colour(shade) } });

// Bars too thin to tell apart make a block of colour.
const barsInTime = (name, y, shade) => (y.length > 180 ? line(name, y, shade, true) : bars(name, y, shade));

// `times` are evenly spaced, `step` milliseconds apart.
function timeChart(times, step, traces, yaxis) {
  const x = times.map(isoMinute);
  const days = (times.length * step) / DAY_MS;
  const ticks = step < DAY_MS && days <= 1 ? { tickformat: "%H:%M" } : { tickformat: days > 180 ? "%b %Y" : "%-d %b" };
  if (days <= 7 && ticks.tickformat !== "%H:%M") ticks.dtick = days > 4 ? 2 * DAY_MS : DAY_MS;
  const range = [times[0] - step / 2, times.at(-1) + step / 2].map(isoMinute);
  const hoverformat = step < DAY_MS ? "%a %-d %b, %H:%M" : "%a %-d %b %Y";
  const xaxis = { type: "date", range, nticks: 6, tickangle: 0, hoverformat, ...ticks };
  return chart(traces.map((trace) => ({ ...trace, x })), { xaxis, yaxis });
}

// Small counts would otherwise get ticks at fractions.
const countAxis = (values) => ({ tickformat: ",d", ...(Math.max(0, ...values) < 6 ? { dtick: 1 } : {}) });

// Groups go by position, since two may have the same name.
function stackedRows(groups, parts, sizeOf) {
  const y = groups.map((_, index) => index);
  const traces = parts.map(([name, valueOf, shade]) => ({
    ...bars(name, y, shade), x: groups.map(valueOf), orientation: "h", hovertemplate: `${name}: %{x:,}<extra></extra>`,
  }));
  const ticktext = groups.map((group) => plotlyText(shortened(groupName(group), 18)));
  const node = chart(traces.filter((trace) => trace.x.some(Boolean)), {
    barmode: "stack", hovermode: "closest", showlegend: true, bargap: 0.35,
    xaxis: { showgrid: true, tickangle: 0, nticks: 5, ...countAxis(groups.map(sizeOf)) },
    yaxis: { tickvals: y, ticktext, range: [groups.length - 0.5, -0.5], showgrid: false },
  });
  node.style.minHeight = `${70 + 22 * groups.length}px`;
  return node;
}
