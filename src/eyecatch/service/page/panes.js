// Each variant's pane: its image, with screens, hot spots and regions drawn over it.

import { renderCrops } from "./crops.js";
import { cloneTemplate, formatShare, getElement, renderList, setText, showBlob } from "./dom.js";
import { chooseFile } from "./files.js";
import { fitBox, getBoxStyle } from "./geometry.js";
import { attachGestures, focusRegion } from "./gestures.js";
import { getAnalysis, getView } from "./results.js";
import { listHotSpots } from "./spots.js";
import * as state from "./state.js";

const { session, workspace } = state;
const LONG_ASPECT = 2.5; // From this height over width on, an image fills the pane's width.

export const renderPanes = () => renderList(getElement("panes"), workspace.variants, createPane, updatePane);

function createPane(variant) {
  const pane = cloneTemplate("pane-template");
  pane.querySelector(".replace").onclick = () => chooseFile(workspace.variants.indexOf(variant));
  pane.querySelector(".remove").onclick = () => state.removeVariants(variant.id);
  pane.onpointerdown = () => state.selectRegion(session.regionId, variant.id);
  pane.addEventListener("focusin", pane.onpointerdown);
  attachGestures(pane.querySelector(".stage"), variant);
  return pane;
}

function updatePane(pane, variant) {
  const analysis = getAnalysis(variant);
  const [scroller, crops] = pane.querySelectorAll(".scroller, .crops");
  pane.classList.toggle("is-active", variant === state.getActiveVariant());
  scroller.ariaLabel = variant.file.name;
  setText(pane.querySelector(".badge"), state.getLetter(variant));
  setText(pane.querySelector(".file-name"), variant.file.name);
  setText(pane.querySelector(".facts"), describeImage(variant, analysis.value));
  scroller.hidden = workspace.view === "crops";
  crops.hidden = !scroller.hidden;
  if (scroller.hidden) renderCrops(crops, variant);
  else renderStage(pane.querySelector(".stage"), variant, analysis);
}

function describeImage({ size }, analysis) {
  const facts = [size.join(" × "), analysis?.content_type];
  if (analysis?.screens.length > 1) {
    const assumed = workspace.viewport ? "" : " (assumed)";
    facts.push(`${analysis.screens.length} screens of ${analysis.viewport.join(" × ")}${assumed}`);
  }
  return facts.filter(Boolean).join(" · ");
}

function renderStage(stage, variant, analysis) {
  const [width, height] = variant.size;
  const screens = analysis.value?.screens.length > 1 ? analysis.value.screens : [];
  stage.style.setProperty("--aspect", width / height);
  stage.style.setProperty("--natural-width", `${width}px`);
  stage.style.setProperty("--zoom", workspace.zoom);
  stage.classList.toggle("is-long", screens.length > 0 || height > LONG_ASPECT * width);

  const view = getView(variant);
  const image = stage.querySelector(".view");
  showBlob(image, view.value);
  image.alt = `${getElement("views").querySelector(":has(:checked)").textContent} of ${variant.file.name}`;
  image.classList.toggle("is-stale", view.isLoading);

  const createDiv = () => document.createElement("div");
  renderList(stage.querySelector(".screens"), screens, createDiv, (line, { box }, index) => {
    // The last screen overlaps the one before; the overlap counts toward the earlier one.
    line.style.top = `${(100 * index * box[3]) / height}%`;
    line.dataset.label = `Screen ${index + 1}`;
  });
  const spots = workspace.view === "overlay" ? listHotSpots(analysis.value) : [];
  renderList(stage.querySelector(".pins"), spots, createDiv, (pin, { box, rank }) => {
    const { left, top } = getBoxStyle([box[0] + box[2] / 2, box[1] + box[3] / 2], variant.size);
    Object.assign(pin.style, { left, top });
    pin.className = "pin";
    setText(pin, rank);
  });
  const createRegion = () => cloneTemplate("region-template");
  renderList(stage.querySelector(".regions"), state.getRegionsIn(variant), createRegion, (element, region) => {
    const box = region.boxes[variant.id];
    const measurement = analysis.value?.byRegion.get(region.id);
    const [name, share] = element.querySelectorAll(".tag > *");
    Object.assign(element.style, getBoxStyle(box, variant.size));
    // Smaller regions lie on top, so that each can be reached.
    element.style.zIndex = Math.round(1e6 - Math.sqrt(box[2] * box[3]));
    element.ariaPressed = region.id === session.regionId;
    element.classList.toggle("is-right", box[0] > width / 2);
    setText(name, region.name);
    setText(share, measurement ? formatShare(measurement.share) : "…");
    share.classList.toggle("is-stale", analysis.isLoading);
  });
}

const getActivePane = () => getElement("panes").querySelector(".is-active");

/** Add a region in the middle of what is visible of the active image, and focus it. */
export function addVisibleRegion() {
  const variant = state.getActiveVariant();
  const pane = getActivePane();
  const [scroller, stage] = [...pane.querySelectorAll(".scroller, .stage")].map((element) => element.getBoundingClientRect());
  const left = Math.max(stage.left, scroller.left);
  const top = Math.max(stage.top, scroller.top, 0);
  const width = Math.min(stage.right, scroller.right) - left;
  const height = Math.min(stage.bottom, scroller.bottom, innerHeight) - top;
  const visibleBox =
    width > 0 && height > 50
      ? [left - stage.left, top - stage.top, width, height].map((value) => (value * variant.size[0]) / stage.width)
      : [0, 0, variant.size[0], Math.min(...variant.size)];
  const [x, y, visibleWidth, visibleHeight] = visibleBox;
  const box = [x + visibleWidth * 0.35, y + visibleHeight * 0.4, visibleWidth * 0.3, visibleHeight * 0.2];
  state.recordUndoStep();
  const region = state.addRegion(variant, fitBox(box, variant.size));
  if (!region) return;
  focusRegion(pane, region);
  revealRegion(region, [pane]);
}

/** Scroll `panes` so that `region` is visible. */
export function revealRegion(region, panes = getElement("panes").children) {
  requestAnimationFrame(() => {
    for (const pane of panes) {
      pane.querySelector(`.region[data-id="${region.id}"]`)?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
  });
}
