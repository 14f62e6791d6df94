"""What the other tests rely on the browsers for."""

from support import wait_for


def test_a_browser_takes_a_size_and_a_scheme_and_tells_of_an_exception(each_browser, tmp_path):
    page = tmp_path / "page.html"
    page.write_text('<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
                    '<h1>Title</h1><a href="#">one</a><a href="#">two</a><script>missing()</script>')
    each_browser.resize(390, 800)
    each_browser.prefer("dark")
    each_browser.visit(page.as_uri())
    assert each_browser.page_width() == 390
    assert each_browser.execute_script("return matchMedia('(prefers-color-scheme: dark)').matches")
    each_browser.tab_to("a", "two")
    assert "missing is not defined" in wait_for(each_browser.complaints, "the exception")[0]
