// The entry point: restore the workspace, then render and save it after every change.

import { renderControls } from "./controls.js";
import { getElement, setText } from "./dom.js";
import { renderPanes } from "./panes.js";
import { renderRegions } from "./regions.js";
import { pruneResults, retryFailedResults } from "./results.js";
import { renderSpots } from "./spots.js";
import { events, removeVariants, requestRender, session, showError, undoEdit, workspace } from "./state.js";
import { loadWorkspace, saveWorkspace } from "./storage.js";

let isRenderPending = false;
let [isSaving, hasUnsavedEdits, hasReportedSaveError] = [false, false, false];

function renderPage() {
  isRenderPending = false;
  const variantCount = workspace.variants.length;
  document.body.classList.toggle("has-image", variantCount > 0);
  document.body.classList.toggle("has-two", variantCount > 1);
  getElement("welcome").hidden = variantCount > 0;
  getElement("add-variant").hidden = variantCount > 1;
  getElement("undo").hidden = session.undoStack.length === 0;
  getElement("export-report").disabled = session.tasks.size > 0;
  renderControls();
  renderPanes();
  if (variantCount) {
    renderRegions();
    renderSpots();
  }
  renderMessages(pruneResults());
}

function renderMessages(results) {
  const [task] = session.tasks;
  const busyLabel = task?.label ?? (results.some(({ isLoading }) => isLoading) ? "Working…" : "");
  document.body.classList.toggle("is-busy", Boolean(busyLabel));
  const isSaved = workspace.variants.length > 0 && !isSaving && !hasReportedSaveError;
  setText(getElement("status"), busyLabel || (isSaved ? "Saved in this browser" : ""));

  const failure = results.find(({ error, showsOwnError }) => error && (error.isTransient || !showsOwnError));
  const error = session.error ?? failure?.error;
  getElement("alert").hidden = !error;
  setText(getElement("alert-text"), error?.message ?? "");
  getElement("retry").hidden = !(error?.retry || error?.isTransient);
  getElement("dismiss").hidden = !session.error;
}

async function saveEdits() {
  hasUnsavedEdits = true;
  if (isSaving) return;
  isSaving = true;
  try {
    while (hasUnsavedEdits) {
      hasUnsavedEdits = false;
      await saveWorkspace(workspace);
    }
    hasReportedSaveError = false;
  } catch (error) {
    if (!hasReportedSaveError) showError(`This browser cannot keep your work for a reload (${error?.name}).`);
    hasReportedSaveError = true;
  }
  isSaving = false;
  requestRender();
}

// Without storage the page still works, and the first save reports the cause.
Object.assign(workspace, await loadWorkspace().catch(() => ({})));

events.addEventListener("edit", saveEdits);
events.addEventListener("render", () => {
  if (!isRenderPending) queueMicrotask(renderPage);
  isRenderPending = true;
});
getElement("undo").onclick = undoEdit;
getElement("clear").onclick = () => removeVariants(...workspace.variants.map(({ id }) => id));
getElement("dismiss").onclick = () => {
  session.error = null;
  requestRender();
};
getElement("retry").onclick = () => {
  session.error?.retry();
  retryFailedResults();
};
document.onkeydown = (event) => {
  const isTyping = event.target.matches("input:not([type=radio], [type=checkbox])");
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !isTyping) undoEdit();
};
renderPage();
