// Where the sink has the data of a run's or a worker's view.

/** @type {(here: URLSearchParams, name: string) => number | undefined} If it is a whole number above 0. */
export function positiveIn(here, name) {
  const number = Number(here.get(name));
  return Number.isSafeInteger(number) && number > 0 && number < 1e14 ? number : undefined;
}

/** @param {URLSearchParams} here The address. */
export function viewPath(here) {
  const ofTheRun = {
    search: (here.get('filter') || '').trim() || null,
    order: here.get('sort'),
    page: positiveIn(here, 'page'),
    limit: positiveIn(here, 'findings'),
  };
  const parameters = {
    job: here.get('job'),
    run_id: here.get('run'),
    part: here.get('part') || null,
    worker: here.get('worker'),
    since_ms: positiveIn(here, 'from'),
    until_ms: positiveIn(here, 'to'),
    ...(here.has('worker') ? {} : ofTheRun),
  };
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters))
    if (value !== null && value !== undefined) query.set(name, String(value));
  return `page/view?${query}`;
}
