"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
let current;

const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const board = () => data.boards[$("board").selectedIndex];
const boardViews = () => data.views.filter((view) => view.boards.includes($("board").selectedIndex));
const score = (render) => render.scores[$("metric").value] ?? "-";

// The chosen method's views that pass the filters, best first.
function matchingViews() {
  const method = $("method").value;
  const filters = [...$("filters").querySelectorAll("select")].filter((filter) => filter.value);
  const merit = (view) => data.metrics[$("metric").value].sign * score(view.renders[method]);
  return boardViews()
    .filter((view) => Object.hasOwn(view.renders, method))
    .filter((view) => filters.every((filter) => view.conditions[filter.name] === filter.value))
    .sort((a, b) => isNaN(merit(a)) - isNaN(merit(b)) || merit(b) - merit(a));
}

function tile(source, text, pressed, onclick) {
  const picture = make("img", { src: source, alt: "" });
  return make("button", { className: "tile", ariaPressed: pressed, onclick }, picture, text);
}

function showView(view) {
  const views = matchingViews();
  const method = $("method").value;
  current = views.includes(view) ? view : views[views.length >> 1];
  $("count").textContent = boardViews().length
    ? `${views.length} views match, best first. This page holds pictures of ` +
      `${boardViews().length} of the ${board().views} test views.`
    : "This page holds no picture of these views. A report of this run alone has room for more.";
  $("viewer").hidden = !current;
  if (!current) return;

  const thumbnail = (other) =>
    tile(other.renders[method].image, score(other.renders[method]), other === current, () => showView(other));
  const strip = $("thumbnails");
  strip.replaceChildren(...views.map(thumbnail));
  strip.scrollLeft = strip.children[views.indexOf(current)].offsetLeft - strip.clientWidth / 2;

  const render = current.renders[method];
  const scores = board().metrics.map((name) => `${data.metrics[name].title} ${render.scores[name] ?? "-"}`);
  $("view-name").textContent = current.name;
  $("view-facts").textContent =
    [...new Set(Object.values(current.conditions)), `seed ${render.seed}`, ...scores].join(" · ");
  $("render").src = render.image;
  $("render-tag").textContent = method;
  for (const id of ["photograph", "photograph-tag", "slider", "error-map"]) $(id).hidden = !current.photograph;
  if (current.photograph) {
    $("photograph").src = current.photograph;
    $("error").src = render.error;
  }

  const choose = (name) => () => {
    $("method").value = name;
    showView(current);
  };
  $("beside").replaceChildren(
    ...(current.photograph ? [tile(current.photograph, "photograph", false, null)] : []),
    ...board().methods.filter((name) => Object.hasOwn(current.renders, name)).map((name) =>
      tile(current.renders[name].image, `${name}: ${score(current.renders[name])}`, name === method, choose(name))),
  );
}

function showMetric() {
  for (const figure of document.querySelectorAll("[data-metric]")) {
    figure.hidden = figure.dataset.metric !== $("metric").value;
  }
  showView(current);
}

function addFilters() {
  const views = boardViews();
  for (const name of new Set(views.flatMap((view) => Object.keys(view.conditions)))) {
    const values = [...new Set(views.map((view) => view.conditions[name]))].filter(Boolean).sort();
    if (values.length < 2) continue;
    const options = values.map((value) => new Option(value, value));
    const filter = make("select", { name, onchange: () => showView(current) }, new Option("any", ""), ...options);
    if (name === "role") filter.value = "held-out";
    $("filters").append(make("label", {}, `${name} `, filter));
  }
}

function connectBoard() {
  const chosen = $("metric").value;
  $("metric").replaceChildren(
    ...board().metrics.map((name) => new Option(data.metrics[name].title, name, false, name === chosen)));
  $("method").append(...board().methods.map((name) => new Option(name, name)));
  $("method").onchange = () => showView(current);
  $("best").onclick = () => showView(matchingViews().at(0));
  $("worst").onclick = () =>
    showView(matchingViews().findLast((view) => !isNaN(score(view.renders[$("method").value]))));
  $("slider").oninput = () => $("compare").style.setProperty("--at", `${$("slider").value}%`);
  $("render").onload = ({ target }) =>
    $("viewer").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  addFilters();
  showMetric();
}

$("metric").onchange = showMetric;
$("board").onchange = async () => {
  const wanted = board();
  const packed = Uint8Array.from(atob(wanted.body), (letter) => letter.charCodeAt(0));
  const html = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  if (wanted !== board()) return;
  $("body").innerHTML = html; // escaped when the page was written
  connectBoard();
};
connectBoard();
