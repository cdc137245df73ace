// The table of regions, and the editor of the selected one.

import { cloneTemplate, formatLift, formatPercent, formatShare, getElement, renderList, setText, setValue } from "./dom.js";
import { fitBox } from "./geometry.js";
import { addVisibleRegion, revealRegion } from "./panes.js";
import { getAnalysis } from "./results.js";
import * as state from "./state.js";

const { session, workspace } = state;

export function renderRegions() {
  const analyses = workspace.variants.map(getAnalysis);
  const hasRegions = workspace.regions.length > 0;
  const isComparison = analyses.length > 1;
  const hasScreens = analyses.some(({ value }) => value?.screens.length > 1);
  const hasMixedContent = new Set(analyses.flatMap(({ value }) => value?.content_type ?? [])).size > 1;
  getElement("no-regions").hidden = hasRegions;
  for (const id of ["region-table", "share-note", "export-regions"]) getElement(id).hidden = !hasRegions;
  getElement("region-table").ariaBusy = analyses.some(({ isLoading }) => isLoading);
  setText(getElement("share-heading"), isComparison ? "A" : "Attention");
  const notes = [
    hasScreens ? "Each share is of the region’s own screen." : "2× is twice what an average area of that size gets.",
    isComparison ? "The report says whether a difference is more than noise." : "",
    hasMixedContent ? "One variant counts as a photo and one as a design: set Content." : "",
  ];
  setText(getElement("share-note"), notes.join(" "));
  renderList(getElement("region-rows"), workspace.regions, createRow, (row, region) => updateRow(row, region, analyses));
  renderEditor(analyses);
}

function createRow({ id }) {
  const row = cloneTemplate("row-template");
  const nameField = row.querySelector("input");
  row.onclick = nameField.onfocus = () => {
    state.selectRegion(id);
    // On a narrow screen this would scroll the field itself out of view.
    if (!getElement("selection-bar").offsetHeight) revealRegion({ id });
  };
  nameField.oninput = () => state.renameRegion(state.getRegion(id), nameField.value);
  nameField.onblur = state.requestRender;
  return row;
}

/** Return `region`'s share and lift in each variant: undefined where it is absent or unmeasured. */
const getMeasurements = (region, analyses) =>
  workspace.variants.map(({ id }, index) => region.boxes[id] && analyses[index].value?.byRegion.get(region.id));

const describeScreen = (measurement, analysis) =>
  analysis.value.screens.length > 1 ? `of screen ${measurement.screen}` : "";

function updateRow(row, region, analyses) {
  row.classList.toggle("is-selected", region.id === session.regionId);
  setValue(row.querySelector("input"), region.name);
  const measurements = getMeasurements(region, analyses);
  measurements.forEach((measurement, index) => {
    const [share, note] = row.cells[index + 1].children;
    const isPending = analyses[index].isLoading && region.boxes[workspace.variants[index].id];
    setText(share, measurement ? formatShare(measurement.share) : isPending ? "…" : "–");
    setText(note, measurement ? describeScreen(measurement, analyses[index]) || formatLift(measurement.lift) : "\u00a0");
    share.classList.toggle("is-stale", Boolean(isPending));
  });
  const [first, second] = measurements;
  const points = first && second && formatPercent(Math.abs(second.share - first.share));
  const sign = Number(points) ? (second.share > first.share ? "+" : "−") : "";
  setText(row.cells[3].firstChild, points ? sign + points : "–");
}

function renderEditor(analyses) {
  const region = state.getSelectedRegion();
  getElement("editor").hidden = getElement("deselect").hidden = !region;
  getElement("quick-add").hidden = Boolean(region);
  if (!region) return setText(getElement("selection-summary"), "Tap a region to move or resize it.");
  const shares = getMeasurements(region, analyses).flatMap((measurement, index) => {
    if (!measurement) return [];
    const letter = analyses.length > 1 ? "AB"[index] : "";
    return `${letter} ${formatShare(measurement.share)} ${describeScreen(measurement, analyses[index])}`.trim();
  });
  setText(getElement("selection-summary"), `${region.name}: ${shares.join(", ") || "…"}`);
  setText(getElement("editor-name"), region.name);
  getElement("keep").checked = region.keep;
  renderList(getElement("box-editors"), workspace.variants, () => cloneTemplate("box-template"), (editor, variant) =>
    updateBoxEditor(editor, variant, region),
  );
}

function updateBoxEditor(editor, variant, region) {
  const [presence, ...fields] = editor.querySelectorAll("input");
  const box = region.boxes[variant.id];
  const otherBox = region.boxes[workspace.variants.find((other) => other !== variant)?.id];
  editor.ariaLabel = `Box in variant ${state.getLetter(variant)}`;
  setText(editor.querySelector("span"), `In variant ${state.getLetter(variant)}`);
  presence.checked = Boolean(box);
  presence.disabled = !otherBox;
  presence.onchange = () => {
    state.recordUndoStep();
    state.setBox(region, variant, presence.checked ? otherBox : undefined);
  };
  fields.forEach((field, index) => {
    field.disabled = !box;
    setValue(field, box?.[index] ?? "");
    field.onblur = state.requestRender;
    field.onchange = () => {
      if (!Number.isNaN(field.valueAsNumber)) {
        state.recordUndoStep();
        state.setBox(region, variant, setCoordinate(region.boxes[variant.id], index, field.valueAsNumber, variant.size));
      }
      field.value = region.boxes[variant.id][index];
    };
  });
}

/** Set one of x, y, width and height. The corner stays as typed, and the sides shrink to fit. */
function setCoordinate(box, index, value, size) {
  const [x, y, width, height] = box.with(index, value);
  return fitBox([x, y, Math.min(width, size[0] - x), Math.min(height, size[1] - y)], size);
}

getElement("add-region").onclick = getElement("quick-add").onclick = addVisibleRegion;
getElement("deselect").onclick = () => state.selectRegion(null);
getElement("delete-region").onclick = () => {
  state.deleteRegion(state.getSelectedRegion());
  getElement("add-region").focus();
};
getElement("keep").onchange = ({ target }) => {
  state.getSelectedRegion().keep = target.checked;
  state.updateWorkspace();
};
