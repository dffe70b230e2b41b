"use strict";
// Everything from a model enters the page as a text node, never as markup.
const report = JSON.parse(document.getElementById("data").textContent);
const ALLOWANCE = 5;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child !== null) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const brief = (value) => {
  const number = Number(value);
  if (!Number.isFinite(number)) return String(value);
  const isPlain = number === 0 || (Math.abs(number) >= 0.01 && Math.abs(number) < 1e5);
  return isPlain ? String(Number(number.toPrecision(3))) : number.toExponential(1);
};
const precise = (value) => (typeof value === "number" && !Number.isInteger(value) ? value.toPrecision(9) : value);
const place = (origin) => (origin.file ? `${origin.file.split(/[\\/]/).pop()}:${origin.line}` : "");
const words = (name) => name.replaceAll("_", " ");

function heading() {
  const equivalent = report.verdict === "equivalent";
  let title = equivalent ? "Equivalent" : "Different";
  if (equivalent && report.single_call) title += " for one call only";
  if (equivalent && report.waived.length) title += " but for what is waived";
  const chip = (check) =>
    html("span", { class: check.passed ? "ok" : "fault" }, `${words(check.name)} ${check.passed ? "passed" : "failed"}`);
  return [
    html("h1", { id: "verdict", class: equivalent ? "ok" : "fault" }, title),
    html("p", { class: "faint" }, `${report.candidate} against ${report.source}`),
    html("div", { class: "chips" }, report.checks.map(chip)),
  ];
}

function errorPicture(picture) {
  if (!picture || !picture.cells.length) return null;
  const canvas = html("canvas", { width: picture.columns, height: picture.rows, role: "img", "aria-label": "Error map" });
  const context = canvas.getContext("2d");
  const top = Math.log(picture.cells.reduce((a, b) => Math.max(a, b), 2));
  picture.cells.forEach((cell, i) => {
    const strength = (cell / Math.exp(top) + Math.log(cell) / top) / 2;
    context.fillStyle = cell <= 1 ? "#e8edf3" : `hsl(${45 - 45 * strength} 85% ${72 - 40 * strength}%)`;
    context.fillRect(i % picture.columns, Math.floor(i / picture.columns), 1, 1);
  });
  const down = picture.row_axes ? `${picture.row_axes} down, ` : "";
  const axes = picture.column_axes ? `: ${down}${picture.column_axes} across` : "";
  const caption = `Where the error lies in [${picture.shape.join(", ")}]${axes}. Grey is within the allowance; darker is worse.`;
  return html("figure", {}, canvas, html("figcaption", {}, caption));
}

function findingCard(finding) {
  const worst = finding.worst_element;
  const trace = new Set(finding.circle_operators.flatMap((one) => one.trace.map((step) => `${step.pass} at ${step.place}`)));
  const facts = {
    nodes: finding.source_nodes.join(", "),
    module: finding.module,
    circle: finding.circle_operators.map((one) => `${one.op} #${one.position}`).join(", "),
    "made by": [...trace].join(", "),
    worst: worst && `[${worst.index.join(", ")}] is ${precise(worst.actual)}, but should be ${precise(worst.expected)}`,
    size: worst && typeof finding.times_noise === "number" && `${brief(finding.times_noise)} times the noise`,
    probe: finding.probe &&
      `${finding.probe}; ${finding.on_samples ? "it shows on the model's own inputs" : finding.reached ? "only inputs of Circlet's own show it" : "no input of the whole model was found that shows it"}`,
    call: finding.call === null ? null : String(finding.call),
    reason: finding.waiver,
    fix: finding.fix,
  };
  const rows = Object.entries(facts).filter(([, text]) => text).flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]);
  const lines = new Set(finding.origins.filter((origin) => origin.file).map((origin) => `${place(origin)}  ${origin.code ?? ""}`));
  return html("section", { class: finding.waiver ? "finding accepted" : "finding" },
    html("div", {},
      html("h3", {}, `${words(finding.check)} ${finding.waiver ? "change, waived" : "fault"}: ${finding.message}`),
      lines.size ? html("pre", { class: "blamed", title: finding.file }, [...lines].join("\n")) : null,
      html("dl", {}, rows)),
    errorPicture(finding.picture));
}

// One dot for each point: { y, kind, title, pick }, and a line through any `trend`. `ticks` are [y, label], and span the axis.
function dotPlot(id, points, ticks, caption, limit = null) {
  const [width, height, left, bottom] = [1050, 230, 64, 28];
  const [low, high] = [ticks[0][0], ticks.at(-1)[0]];
  const down = (y) => 10 + (1 - (Math.min(Math.max(y, low), high) - low) / (high - low)) * (height - bottom - 10);
  const rule = (y, attributes) => svg("line", { x1: left, x2: width, y1: down(y), y2: down(y), ...attributes });
  const across = (i) => left + ((i + 0.5) / points.length) * (width - left - 8);
  const trend = points.flatMap((point, i) => ("trend" in point ? [`${across(i)},${down(point.trend)}`] : []));
  const dots = points.map((point, i) => {
    const x = across(i);
    const radius = point.kind === "ok" ? (points.length > 300 ? 1.8 : 3) : 5.5;
    const dot = svg("circle", { cx: x, cy: down(point.y), r: radius, class: point.kind }, svg("title", {}, point.title));
    if (point.pick) dot.addEventListener("click", point.pick);
    return dot;
  });
  return svg("svg", { id, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": caption },
    ticks.flatMap(([y, label]) => [rule(y, {}), svg("text", { x: left - 8, y: down(y) + 4, "text-anchor": "end" }, label)]),
    limit === null ? null : rule(limit, { class: "limit" }),
    svg("text", { x: left, y: height - 4 }, caption),
    trend.length ? svg("polyline", { points: trend.join(" ") }) : null,
    dots.filter((_, i) => points[i].kind === "ok"), dots.filter((_, i) => points[i].kind !== "ok"));
}

function table(titles, rows, attributes = {}) {
  return html("div", { class: "scroll" },
    html("table", attributes, html("thead", {}, html("tr", {}, titles.map((title) => html("th", {}, title)))), html("tbody", {}, rows)));
}
const tableRow = (cells, kind) =>
  html("tr", {}, cells.map((text, i) => html("td", i ? { title: text } : { class: kind }, text)));

// The source's function and the candidate's, from a sweep.
function curvePlot(segment) {
  const [width, height, margin] = [240, 150, 6];
  const span = (values) => [Math.min(...values), Math.max(...values)];
  const [left, right] = span(segment.curve.map((point) => point[0]));
  const [low, high] = span(segment.curve.flatMap((point) => point.slice(1)));
  const across = (x) => margin + ((x - left) / (right - left || 1)) * (width - 2 * margin);
  const down = (y) => height - margin - ((y - low) / (high - low || 1)) * (height - 2 * margin);
  const curve = (column, kind) =>
    svg("polyline", { class: kind, points: segment.curve.map((point) => `${across(point[0])},${down(point[column])}`).join(" ") });
  const caption = `${segment.source_nodes.join(", ")}: ${brief(left)} to ${brief(right)} across, ${brief(low)} to ${brief(high)} up`;
  return html("figure", { class: "curve" },
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": caption }, curve(1, "expected"), curve(2, "actual")),
    html("figcaption", {}, caption));
}

function evidenceSections() {
  const MOST_CURVES = 12;
  const segments = report.segments;
  if (!segments.length) return [];
  const count = (kind) => segments.reduce((sum, one) => sum + (one.evidence === kind ? one.source_nodes.length : 0), 0);
  const legend = ["exact", "linear", "swept", "sampled"].map((kind) => html("span", { class: kind }, `${count(kind)} ${kind}`));
  const cell = (one) => html("span", {
    class: `${one.evidence} ${one.status}`, title: `${one.source_nodes.join(", ")} ${place(one)}: ${one.evidence}, ${one.status}`,
  });
  const drawn = segments.filter((one) => one.curve?.length > 1);
  const curves = [...drawn.filter((one) => one.status !== "ok"), ...drawn.filter((one) => one.status === "ok")].slice(0, MOST_CURVES);
  return [
    html("h2", {}, "Evidence, along the graph"),
    html("div", { id: "legend", class: "evidence" }, legend),
    html("div", { id: "segments", class: "evidence" }, segments.map(cell)),
    ...(curves.length ? [html("p", { class: "faint" }, "Swept segments. The wide line is the source, the narrow one the candidate."),
      html("div", { id: "curves" }, curves.map(curvePlot))] : []),
  ];
}

function tensorSections() {
  if (!report.tensors.length) return [];
  const search = html("input", { id: "filter", type: "search", placeholder: "Filter by node, operator, module or line", "aria-label": "Filter" });
  const problems = html("input", { id: "problems", type: "checkbox" });
  const count = html("span", { id: "count", class: "faint" });
  const cells = report.tensors.map((row) => [row.status, row.node, brief(row.times_noise), brief(row.error), brief(row.noise),
    place(row), row.op, row.candidate_op, row.type, row.module]);
  const rows = cells.map((row) => tableRow(row, row[0]));
  const filter = () => {
    const wanted = search.value.trim().toLowerCase();
    rows.forEach((row, i) => {
      row.hidden = !cells[i].join(" ").toLowerCase().includes(wanted) || (problems.checked && cells[i][0] === "ok");
    });
    count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  };
  for (const control of [search, problems]) control.addEventListener("input", filter);
  filter();

  const points = report.tensors.map((row) => ({
    y: Math.log10(Number(row.times_noise)), kind: row.status,
    title: `${row.node} ${place(row)}: ${brief(row.times_noise)} times the noise`,
    pick: () => { search.value = row.node; filter(); },
  }));
  const top = Math.min(10, Math.ceil(points.reduce((most, point) => Math.max(most, point.y), 1)));
  const ticks = [];
  for (let y = -2; y <= top + (top > 5 ? top % 2 : 0); y += top > 5 ? 2 : 1) ticks.push([y, y === -2 ? "≤ 0.01" : brief(10 ** y)]);
  return [
    html("h2", {}, "Error against noise, along the graph"),
    dotPlot("plot", points, ticks, "Each paired tensor in the source's order, on its worst probe. The dashed line is the allowance.", Math.log10(ALLOWANCE)),
    html("h2", {}, "Tensors"),
    html("div", { class: "controls" }, search, html("label", {}, problems, " only those that differ"), count),
    table(["status", "node", "× noise", "error", "noise", "line", "operator", "circle", "type", "module"], rows, { id: "tensors" }),
  ];
}

function decibelTicks(values, most = 120) {
  const finite = values.filter(Number.isFinite);
  const low = Math.max(-20, 10 * Math.floor(finite.reduce((a, b) => Math.min(a, b), 20) / 10));
  const high = Math.min(most, 10 * Math.ceil(finite.reduce((a, b) => Math.max(a, b), 40) / 10));
  const ticks = [];
  for (let y = low; y <= high; y += 10) ticks.push([y, `${y} dB`]);
  return ticks;
}

function callsPlot(output, position) {
  const failed = new Set(report.faults.map((fault) => fault.call));
  const points = output.calls.map((call, i) => ({
    y: Number(call.db), trend: Number(call.db), kind: failed.has(i) ? "fault" : "ok",
    title: `call ${i}: ${brief(call.db)} dB, KL ${brief(call.kl)}, top-1 ${brief(call.top1)}`,
  }));
  return dotPlot(`calls-plot-${position}`, points, decibelTicks(points.map((point) => point.y)),
    `The output ${output.node} over ${points.length} calls in a row, each model with its own state. Higher is better.`);
}

// Decibels of signal over error along the graph: a dot for each layer's own, and a line for what has gathered.
function accuracyPlot(layers) {
  const ticks = decibelTicks(layers.flatMap((layer) => [layer.own_db, layer.gathered_db]));
  const points = layers.map((layer) => ({
    y: Number(layer.own_db), trend: Number(layer.gathered_db), kind: layer.clipped > 0.01 ? "unstable" : "ok",
    title: `${layer.node} ${place(layer)}: own ${brief(layer.own_db)} dB, gathered ${brief(layer.gathered_db)} dB`,
  }));
  return dotPlot("accuracy-plot", points, ticks,
    "Higher is better. Dots: each layer's own error, large where it clips over 1%. Line: the error gathered so far.");
}

function metricsTable(outputs, id) {
  const metrics = ["db", "kl", "top1", "top5", "cosine", "mae", "mape", "mpeir", "mse"];
  const figure = (value) => (typeof value === "number" ? String(Number(value.toPrecision(5))) : value);
  return table(["output", ...metrics], outputs.map((output) => tableRow([output.node, ...metrics.map((name) => figure(output[name]))], "")), { id });
}

const decibels = (value) => (typeof value === "number" ? value : Number(value) || -Infinity);
const byOwnError = (layers) => [...layers].sort((a, b) => decibels(a.own_db) - decibels(b.own_db) || 0);

// How many times larger each layer's results could be, and still fit float16.
function headroomSections({ layers, db_if_kept }) {
  const points = layers.filter((layer) => layer.headroom !== null).map((layer) => ({
    y: Math.log10(Number(layer.headroom)), kind: layer.headroom < 1 ? "fault" : layer.keep_in_float32 ? "unstable" : "ok",
    title: `${layer.node} ${place(layer)}: reaches ${brief(layer.largest)}`,
  }));
  const ticks = [-2, 0, 2, 4, 6].map((y) => [y, `${brief(10 ** y)}×`]);
  const kept = [...new Set(layers.filter((layer) => layer.keep_in_float32).map((layer) => layer.node))];
  const gain = db_if_kept === null ? "That is not enough yet." : `The worst output then has ${brief(db_if_kept)} dB.`;
  return [
    html("h2", {}, "Headroom in float16, along the graph"),
    dotPlot("headroom-plot", points, ticks, "How many times larger each layer's results could be. Below the dashed line they overflow.", 0),
    html("p", { id: "keep" }, kept.length ? `Keep in float32: ${kept.join(", ")}. ${gain}` : "No layer needs float32."),
  ];
}

function accuracySections() {
  if (!report.accuracy) return [];
  const { samples, outputs, layers } = report.accuracy;
  const isHalf = report.accuracy.precision === "float16";
  const sections = [
    html("h2", {}, `Accuracy ${isHalf ? "in float16 " : ""}on ${samples} sample${samples === 1 ? "" : "s"}`),
    metricsTable(outputs, "metrics"),
    ...outputs.filter((output) => output.calls.length > 1).map(callsPlot),
  ];
  if (!layers.length) return sections;
  const headroom = (layer) => (isHalf ? [layer.headroom === null ? "" : brief(layer.headroom)] : []);
  const rows = byOwnError(layers).map((layer) => tableRow([layer.node, brief(layer.own_db), brief(layer.gathered_db), ...headroom(layer),
    `${brief(100 * layer.clipped)}%`, layer.module, layer.candidate_op, layer.weights ?? "", layer.type, place(layer)],
  layer.keep_in_float32 ? "unstable" : ""));
  const titles = ["node", "own dB", "gathered dB", ...(isHalf ? ["headroom"] : []), "clipped", "module", "circle", "weights", "type", "line"];
  return [...sections, accuracyPlot(layers), ...(isHalf ? headroomSections(report.accuracy) : []),
    html("h2", {}, "Layers, the largest own error first"), table(titles, rows, { id: "layers" })];
}

function deviceSections() {
  if (!report.device) return [];
  const { starts, outputs, layers } = report.device;
  const sections = [html("h2", {}, `On the runtime, in ${starts} start${starts === 1 ? "" : "s"}`)];
  if (outputs.length) sections.push(metricsTable(outputs, "device-metrics"));
  if (!layers.length) return sections;
  const wrong = new Set(report.faults.filter((fault) => fault.check === "device").map((fault) => fault.circle_operators[0]?.name));
  const kind = (layer) => (wrong.has(layer.candidate_tensor) ? "fault" : "ok");
  const points = layers.map((layer) => ({
    y: decibels(layer.own_db), kind: kind(layer), title: `${layer.node} ${place(layer)}: ${brief(layer.own_db)} dB`,
  }));
  const rows = byOwnError(layers).map((layer) =>
    tableRow([layer.node, brief(layer.own_db), layer.module, layer.candidate_op, layer.type, place(layer)], kind(layer)));
  return [...sections,
    dotPlot("device-plot", points, decibelTicks(points.map((point) => point.y), 160),
      "Higher is better. The error of each operator that is not exact, from the reference's operands."),
    table(["node", "own dB", "module", "circle", "type", "line"], rows, { id: "device-layers" })];
}

function listSection(title, titles, rows) {
  return rows.length ? [html("h2", {}, title), table(titles, rows, { class: "prose" })] : [];
}

// The page opens on what failed.
const missesLimit = report.faults.some((fault) => fault.check === "accuracy" || fault.check === "precision");
document.getElementById("report").replaceChildren(
  ...heading(),
  ...report.faults.map(findingCard),
  ...report.waived.map(findingCard),
  ...(missesLimit ? accuracySections() : []),
  ...listSection("Warnings", ["kind", "what", "where"], report.warnings.map((warning) =>
    tableRow([words(warning.kind), warning.message, `${warning.source_nodes.join(", ")} ${place(warning)}`], "unstable"))),
  ...(missesLimit ? [] : accuracySections()),
  ...deviceSections(),
  ...evidenceSections(),
  ...tensorSections(),
  ...listSection("Probes", ["outcome", "probe", "inputs"], report.probes.map((probe) =>
    tableRow([probe.outcome, probe.name, probe.description + (probe.reason ? ` (${probe.reason})` : "")], probe.outcome))),
  html("p", { class: "faint" }, `Circlet ${report.circlet}, seed ${report.seed}`),
);
