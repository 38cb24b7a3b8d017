"""A rendered report, parsed as a browser would read it."""

from collections import defaultdict
from html.parser import HTMLParser

from caserec.report import render_report

_VOID = {"meta"}


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.html = render_report(results)
        self.elements, self._open, self._text = [], [], defaultdict(str)
        self.feed(self.html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in _VOID:
            self._open.append((tag, dict(attributes).get("id")))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        for name in {name for element in self._open for name in element}:
            self._text[name] += f" {data}"

    def text(self, tag_or_id="body"):
        return " ".join(self._text[tag_or_id].split())
