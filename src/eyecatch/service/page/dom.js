// DOM helpers and number formats. Users' text reaches the page as text, never as HTML.

export const getElement = (id) => document.getElementById(id);
export const cloneTemplate = (id) => getElement(id).content.firstElementChild.cloneNode(true);

/** Format a fraction as a number of percent, with two significant digits below 1%. */
export function formatPercent(fraction) {
  const percent = 100 * fraction;
  return percent.toFixed(Math.abs(percent) < 0.995 ? 2 : 1);
}

export const formatShare = (share) => (share < 0.00005 ? "<0.01%" : `${formatPercent(share)}%`);
export const formatLift = (lift) => `${lift.toFixed(lift < 0.995 ? 2 : 1)}×`;

/** Set an element's text, unless it is unchanged: a live region would announce it again. */
export function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

/** Set a field's value, unless the user is typing in it. */
export function setValue(field, value) {
  if (field !== document.activeElement) field.value = value;
}

/** Give `parent` one child per item. Children are reused by `item.id`, and so keep the focus. */
export function renderList(parent, items, createChild, updateChild) {
  const ids = items.map((item, index) => String(item.id ?? index));
  for (const child of [...parent.children]) if (!ids.includes(child.dataset.id)) child.remove();
  const children = new Map([...parent.children].map((child) => [child.dataset.id, child]));
  items.forEach((item, index) => {
    const child = children.get(ids[index]) ?? createChild(item);
    child.dataset.id = ids[index];
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index]);
    updateChild(child, item, index);
  });
}

/** Show `blob` in an image element, and release the one that it showed before. */
export function showBlob(image, blob) {
  image.hidden = !blob;
  if (!blob || image.blob === blob) return;
  image.blob = blob;
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
}

export function downloadBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
