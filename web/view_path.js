// Where the sink has the data of a run's or a worker's view.

/** The address's names, and the parameters that they become. */
const VIEW_PARAMETERS = [
  ['job', 'job'],
  ['run', 'run_id'],
  ['part', 'part'],
  ['worker', 'worker'],
];

/** @param {URLSearchParams} here The address. */
export function viewPath(here) {
  const query = new URLSearchParams();
  for (const [name, parameter] of VIEW_PARAMETERS) {
    const value = here.get(name);
    if (value !== null) query.set(parameter, value);
  }
  return `page/view?${query}`;
}
