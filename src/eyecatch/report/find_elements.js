// Returns the page's height and its visible elements: {name, kind, box, prominence, is_marked}.
() => {
  const MAX_NAME_LENGTH = 60;
  const MIN_SIDE = 4;
  const MIN_IMAGE_SIDE = 24;
  const BUTTONS = "button, [role=button], input:is([type=submit], [type=button], [type=image])";
  const FIELDS = "input, select, textarea, [role=textbox], [role=searchbox]";
  const HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading]";
  const LINKS = "a[href], [role=link]";
  const IMAGES = "img, video, canvas, svg, [role=img]";
  const SECONDARY = `nav, footer, dialog, [role=navigation], [role=dialog],
    :is([id*=cookie i], [class*=cookie i], [id*=consent i], [class*=consent i]):not(html, body)`;

  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const colors = new Map();
  // A canvas converts every CSS color syntax to sRGB.
  const parseColor = (color) => {
    if (!colors.has(color)) {
      canvas.clearRect(0, 0, 1, 1);
      canvas.fillStyle = color;
      canvas.fillRect(0, 0, 1, 1);
      colors.set(color, canvas.getImageData(0, 0, 1, 1).data);
    }
    return colors.get(color);
  };
  const getFill = (element) => parseColor(getComputedStyle(element).backgroundColor);
  const getParent = (element) => element.parentElement ?? element.getRootNode().host;
  const getArea = (rect) => rect.width * rect.height;
  const normalizeText = (text) => (typeof text === "string" ? text.replace(/[\s\p{Cc}]+/gu, " ").trim() : "");

  // The contrast, from 0 to 1, of an element's fill with the background behind it.
  const computeFillContrast = (element) => {
    if (getComputedStyle(element).backgroundImage.includes("gradient")) return 1;
    let ancestor = getParent(element);
    while (ancestor && getFill(ancestor)[3] < 128) ancestor = getParent(ancestor);
    const [fill, behind] = [getFill(element), ancestor ? getFill(ancestor) : [255, 255, 255]];
    const distance = Math.hypot(...[0, 1, 2].map((channel) => fill[channel] - behind[channel]));
    return (Math.min(distance / 200, 1) * fill[3]) / 255;
  };

  // Mockups and many sites draw a button with a link, a span or a div.
  const isStyledAsButton = (element) => {
    const { width, height } = element.getBoundingClientRect();
    if (height < 28 || height > 100 || width < height || width > 560) return false;
    const style = getComputedStyle(element);
    const isOutlined = ["Top", "Left"].every((side) => parseFloat(style[`border${side}Width`]) > 0);
    const isNamed = /(^|[\s_-])(btn|button|cta)($|[\s_-])/i.test(element.getAttribute("class") ?? "");
    const isClickable = element.matches(`${LINKS}, [onclick]`) || style.cursor === "pointer";
    const isPill = style.display.startsWith("inline") && parseFloat(style.borderTopLeftRadius) > 0;
    const text = normalizeText(element.innerText);
    return (
      (isOutlined || computeFillContrast(element) > 0.05) &&
      (isNamed || isClickable || (isPill && height >= 36)) &&
      text.length > 0 && text.length <= 40 &&
      !element.querySelector(`${BUTTONS}, ${LINKS}, ${FIELDS}, ${HEADINGS}`)
    );
  };

  const classifyElement = (element) => {
    if (element.matches(BUTTONS)) return "button";
    if (element.matches(FIELDS)) return "field";
    if (element.matches(HEADINGS)) return "heading";
    if (isStyledAsButton(element)) return "button";
    if (element.matches(LINKS)) return "link";
    const { width, height } = element.getBoundingClientRect();
    return element.matches(IMAGES) && Math.min(width, height) >= MIN_IMAGE_SIDE ? "image" : null;
  };

  // A field's value is never its name: it may be private.
  const getName = (element, kind) => {
    const label = element.getAttribute("aria-label");
    const candidates = kind === "field"
      ? [label, element.labels?.[0]?.innerText, element.placeholder, element.name]
      : [element.innerText, kind === "button" && element.value, label, element.alt];
    candidates.push(element.querySelector("img")?.alt, element.title);
    candidates.push(element.currentSrc?.match(/^(?:https?|file):[^?#]*\/([\w.-]+)(?:[?#]|$)/)?.[1]);
    const name = candidates.map(normalizeText).find(Boolean) ?? kind[0].toUpperCase() + kind.slice(1);
    const characters = [...name.toWellFormed()];
    if (characters.length <= MAX_NAME_LENGTH) return characters.join("");
    return `${characters.slice(0, MAX_NAME_LENGTH - 1).join("").trimEnd()}…`;
  };

  const getContentRect = (element) => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return range.getBoundingClientRect();
  };

  const clipToAncestors = (element, { left, top, right, bottom }) => {
    let { position } = getComputedStyle(element);
    for (let node = getParent(element); node && position !== "fixed"; node = getParent(node)) {
      const style = getComputedStyle(node);
      if (node === document.body) break;
      if (position === "absolute" && style.position === "static") continue;
      const bounds = node.getBoundingClientRect();
      if (style.overflowX !== "visible") [left, right] = [Math.max(left, bounds.left), Math.min(right, bounds.right)];
      if (style.overflowY !== "visible") [top, bottom] = [Math.max(top, bounds.top), Math.min(bottom, bounds.bottom)];
      position = style.position;
    }
    [left, top, right] = [Math.max(left, 0), Math.max(top, 0), Math.min(right, innerWidth)];
    return { left, top, width: right - left, height: bottom - top };
  };

  // Whether opaque elements, such as a dialog, hide the element. Only the first screen has hit tests.
  const isCovered = (element, { left, top, width, height }) =>
    [0.1, 0.5, 0.9].every((fraction) => {
      const stack = document.elementsFromPoint(left + width * fraction, top + height * fraction);
      const above = stack.slice(0, Math.max(stack.indexOf(element), 0));
      return above.some((other) => !element.contains(other) && getFill(other)[3] > 240);
    });

  const measureElement = (element, kind) => {
    const { display } = getComputedStyle(element);
    const options = { opacityProperty: true, visibilityProperty: true };
    if (display !== "contents" && !element.checkVisibility(options)) return null;
    // A heading's block spans its column, and an inline link's box excludes an image inside it.
    const usesContent = display === "contents" || kind === "heading" || (kind === "link" && element.firstElementChild);
    const elementRect = element.getBoundingClientRect();
    if (kind === "heading" && elementRect.width < MIN_SIDE) return null; // Text for screen readers only.
    const rect = clipToAncestors(element, usesContent ? getContentRect(element) : elementRect);
    return Math.min(rect.width, rect.height) < MIN_SIDE || isCovered(element, rect) ? null : rect;
  };

  const computeProminence = (element, rect) =>
    getArea(rect) * (0.3 + computeFillContrast(element)) * (element.closest(SECONDARY) ? 0.2 : 1);

  const elements = [];
  const visitElement = (element, enclosing) => {
    const marker = normalizeText(element.getAttribute("data-eyecatch"));
    const kind = classifyElement(element);
    const rect = (marker || kind) && measureElement(element, kind);
    if (rect) {
      const entry = {
        name: marker.toWellFormed() || getName(element, kind),
        kind: kind ?? "region",
        box: [rect.left, rect.top, rect.width, rect.height],
        prominence: kind === "button" ? computeProminence(element, rect) : 0,
        is_marked: Boolean(marker),
      };
      const isSameBox = enclosing && getArea(rect) > 0.85 * enclosing.box[2] * enclosing.box[3];
      if (marker || !(isSameBox || enclosing?.kind === "button")) {
        elements.push((enclosing = entry));
      } else if (kind === "button" && enclosing.kind !== "button") {
        Object.assign(enclosing, { kind, prominence: entry.prominence });
      }
    }
    for (const child of [...element.children, ...(element.shadowRoot?.children ?? [])]) {
      visitElement(child, enclosing);
    }
  };
  visitElement(document.body ?? document.documentElement, null);
  return { height: Math.max(document.documentElement.scrollHeight, document.body?.scrollHeight ?? 0), elements };
}
