// Views are functions that return descriptions made by `h`. `render` makes the page match them and
// touches only what differs, so focus, scrolling and flashing survive. Text only ever becomes a
// text node or an attribute value: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const LIVE_PROPERTIES = new Set(["checked", "value"]);
const drawn = new WeakMap(); // node: { key, view }
const mounted = new Map(); // element: what to call once it has gone

/** h("a.tile.quiet", { href }, ...children). False, null and empty children are left out. */
export function h(selector, props, ...children) {
  return { selector, props: props ?? {}, children };
}

export function render(root, view) {
  const focused = document.activeElement;
  patchChildren(root, [view]);
  for (const [element, undo] of mounted) {
    if (element.isConnected) continue;
    mounted.delete(element);
    undo?.();
  }
  // Moving a node takes its focus away.
  if (document.activeElement === document.body && focused?.isConnected) {
    focused.focus({ preventScroll: true });
  }
}

/** Children by key. One without a `key` goes by its place, counting those that are left out. */
function keyed(children, path = "", found = new Map()) {
  children.forEach((child, place) => {
    if (Array.isArray(child)) keyed(child, `${path}${place}.`, found);
    else if (child?.selector)
      found.set(`${path}${child.props.key ?? place} ${child.selector}`, child);
    else if (child || child === 0) found.set(`${path}${place}`, String(child));
  });
  return found;
}

function patchChildren(parent, children) {
  const wanted = keyed(children);
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const node = kept.get(key) ?? create(view, parent);
    if (node === next || node === next?.nextSibling) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const before = drawn.get(node)?.view;
    drawn.set(node, { key, view });
    if (view === before) continue;
    if (view.selector) patchElement(node, view, before);
    else node.data = view;
  }
}

function create(view, parent) {
  if (!view.selector) return document.createTextNode("");
  const [tag, ...classes] = view.selector.split(".");
  const namespace = tag === "svg" ? SVG : parent.namespaceURI;
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  return element;
}

function patchElement(element, { props, children }, before) {
  patchChildren(element, children);
  for (const name of Object.keys({ ...before?.props, ...props })) {
    const value = props[name];
    if (name === "key" || name === "mounted") continue;
    if (name.startsWith("on") || LIVE_PROPERTIES.has(name)) {
      if (element[name] !== value) element[name] = value;
    } else if (value === before?.props[name]) continue;
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (!before && props.mounted) mounted.set(element, props.mounted(element));
}
