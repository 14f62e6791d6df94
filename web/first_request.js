// A script of its own, ahead of the others. It asks for the front page's data, so that the sink works while
// the browser reads the rest of the page. sink.js takes the answer.
{
  const data = document.getElementById('data')?.textContent || '';
  if (location.hash.length <= 1 && data.startsWith('{"sink"') && !JSON.parse(data).sink.read_token) {
    const path = 'page/jobs?',
      request = new AbortController();
    window.firstRequest = {path, request, began: Date.now(), response: fetch(path, {signal: request.signal})};
  }
}
