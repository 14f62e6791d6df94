// Views are functions from data to elements. Names only ever become text nodes and attribute values.

const HANDLERS = [
  'onclick',
  'oninput',
  'onsubmit',
  'onkeydown',
  'onblur',
  'onpointerdown',
  'onpointermove',
  'onpointerup',
  'onpointerleave',
  'onpointercancel',
  'ondblclick',
];

/** @param {Element} element */
const styleOf = element => /** @type {HTMLElement} */ (element).style;

/**
 * @param {Element} element
 * @param {Record<string, any>} attributes Those that are false or undefined are left out. `style` is an
 *   object, since the page's policy forbids that attribute, and `model` is the data of a custom element.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name) || name === 'model') Reflect.set(element, name, value);
    else if (name === 'style') for (const key in value) styleOf(element).setProperty(key, value[key]);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : value);
  }
  for (const child of children) {
    if (Array.isArray(child)) fill(element, {}, child);
    else if (child) element.append(child);
  }
  return element;
}

/** @type {(tag: string, attributes?: Record<string, any>, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Makes `shown` like `wanted` by the least change, so that a refresh keeps focus, selection and scrolling.
 * @param {ChildNode} shown
 * @param {ChildNode} wanted
 */
export function morph(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName) {
    shown.replaceWith(wanted);
  } else if (shown instanceof Element && wanted instanceof Element) {
    for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    for (const {name, value} of wanted.attributes) {
      if (shown.getAttribute(name) === value) continue;
      if (name === 'style') styleOf(shown).cssText = value;
      else shown.setAttribute(name, value);
      if (name === 'value') Reflect.set(shown, name, value);
    }
    for (const name of HANDLERS) Reflect.set(shown, name, Reflect.get(wanted, name));
    // A custom element makes its own children.
    if (shown.nodeName.includes('-')) Reflect.set(shown, 'model', Reflect.get(wanted, 'model'));
    else morphChildren(shown, [...wanted.childNodes]);
  } else if (shown.nodeValue !== wanted.nodeValue) {
    shown.nodeValue = wanted.nodeValue;
  }
}

/**
 * An element with an id keeps its place when others come and go before it.
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function morphChildren(parent, wanted) {
  const idOf = (/** @type {ChildNode} */ node) => (node instanceof Element ? node.id : '');
  const kept = new Set(wanted.map(idOf));
  for (const child of [...parent.children]) if (child.id && !kept.has(child.id)) child.remove();
  wanted.forEach((node, index) => {
    const shown = parent.childNodes[index];
    if (shown && idOf(shown) === idOf(node)) morph(shown, node);
    else parent.insertBefore(node, shown || null);
  });
  while (parent.childNodes.length > wanted.length) parent.childNodes[wanted.length].remove();
}
