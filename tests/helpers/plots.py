"""What a chart's canvas shows, read from its pixels."""

from support import wait_for

FIGURE = """
const figure = [...document.querySelectorAll('figure')]
  .find(each => each.firstChild.firstChild.data === arguments[0]);
const plot = figure.querySelector('time-plot');
"""

# For each column of pixels, the top of the first line's colour as a share of the axis, or null.
TOPS = """
const {graph} = plot, canvas = figure.querySelector('canvas');
const colour = graph.getColors()[0].match(/\\d+/g).map(Number), area = graph.getArea();
const tops = Array(canvas.width).fill(null);
for (const each of figure.querySelectorAll('canvas')) {
  const {data, width, height} = each.getContext('2d').getImageData(0, 0, each.width, each.height);
  for (let x = 0; x < width; x++) for (let y = height - 1; y >= 0; y--) {
    const at = 4 * (y * width + x);
    if (data[at + 3] > 60 && colour.every((part, i) => Math.abs(part - data[at + i]) < 12))
      tops[x] = graph.toDataYCoord(y);
  }
}
const labels = [...figure.querySelectorAll('.dygraph-axis-label-y')].map(label => label.textContent);
return [tops.slice(area.x), graph.layout_.yticks.map(tick => graph.toDataYCoord(tick.pos * area.h + area.y)),
        labels];
"""

UNITS = {"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def ask(browser, title, script):
    """Scrolls to a chart, and once it is painted runs a script that has its `figure` and its `plot`."""
    painted = FIGURE + "plot.scrollIntoView({block: 'nearest'}); return !plot.stale"
    wait_for(lambda: browser.execute_script(painted, title), f"the chart {title!r}")
    return browser.execute_script(FIGURE + script, title)


def heights(browser, title):
    """The first line's height at each pixel, by the labels of the axis; None where it is not drawn."""
    tops, ticks, labels = ask(browser, title, TOPS)
    number, _, unit = labels[-1].partition(" ")
    scale = float(number) * UNITS[unit] / ticks[-1]
    return [top if top is None else top * scale for top in tops]


def highest(browser, title):
    return max(height for height in heights(browser, title) if height is not None)


def pieces(browser, title):
    """How many separate pieces the first line has."""
    drawn = [height is not None for height in heights(browser, title)]
    return sum(now and not before for before, now in zip([False, *drawn], drawn))
