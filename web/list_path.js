// Where the sink has the data of the views above one run.

/** @type {Record<string, string>} The address's names, and the parameters that they become. */
const LIST_PARAMETERS = {
  runs: 'job',
  array: 'array_id',
  usage: 'by',
  filter: 'search',
  sort: 'order',
  page: 'page',
  state: 'state',
  label: 'label',
  since: 'since',
};

/** @type {(kind: ViewKind, here: URLSearchParams) => string} */
export function listPath(kind, here) {
  const query = new URLSearchParams();
  if (kind === 'compare') {
    for (const [name, value] of here) {
      if (['compare', 'a', 'b'].includes(name)) query.set(name === 'compare' ? 'job' : name, value);
    }
    return `page/comparison?${query}`;
  }
  for (const [name, parameter] of Object.entries(LIST_PARAMETERS)) {
    const value = name === 'filter' ? here.get(name)?.trim() : here.get(name);
    if (value) query.set(parameter, value);
  }
  // The sink takes an end of 0 for none.
  for (const [name, parameter] of [
    ['from', 'since_ms'],
    ['to', 'until_ms'],
  ]) {
    if (here.has(name)) query.set(parameter, String(Math.max(Math.round(Number(here.get(name))), 1)));
  }
  return `page/${kind}?${query}`;
}

/** @type {(view: View) => string} The name of a view's run within its job. */
export const runNameOf = view => view.run_id || new Date(view.started_ms).toJSON() || `${view.started_ms}Z`;

/** @type {(view: View) => string} */
export const neighboursPath = view =>
  `page/neighbours?${new URLSearchParams({job: view.job, b: runNameOf(view)})}`;
