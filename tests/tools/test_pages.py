"""fetch_page. Every request goes to a loopback server that the test starts."""

import gzip
import json
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
import web_world
from documents import pdf
from scripting import printed
from yarl import URL

from toolhand import Agent
from toolhand.cli.settings import built_in
from toolhand.support import http
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files, fetch_page
from toolhand.tools.documents import conversion, worker
from toolhand.tools.documents.html import html_text
from toolhand.tools.web import addresses, download

TEXT = {"Content-Type": "text/plain"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.headers["Host"], self.path))
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    """Starts a server, whose `asked` lists the host and path of each request."""

    def start(pages, tls=None):
        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.pages, server.asked, server.url = pages, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def names(monkeypatch):
    """Every name leads to loopback, with no proxy. Lists the names that were looked up."""

    async def resolve(host):
        asked.append(host)
        return ["127.0.0.1"]

    asked = []
    monkeypatch.setattr(addresses, "resolve", resolve)
    monkeypatch.setattr(http, "proxy_for", lambda *_: None)
    return asked


@pytest.fixture
def as_if_public(monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")


def fetch(url, prompt=None, page=1, **options):
    model = ScriptedModel(call("fetch_page", url=url, page=page), "Done")
    result = Agent(model, [fetch_page], approve=lambda _: True).run(
        prompt or f"Read {url}", **options
    )
    return model.requests[-1]["messages"][-1]["content"], result.session.state.provenance.exposure


def test_a_search_and_one_result_are_cheap_and_ask_nothing(
    site, web, as_if_public, monkeypatch, tmp_path
):
    html = (
        "<title>Fjords</title><p>It is 1,308 m deep.</p>"
        + "<p>The water is cold and clear.</p>" * 2000
    )
    url = site({"/a": (200, {"Content-Type": "text/html"}, html.encode())}).url + "/a"
    monkeypatch.setitem(web_world.HIT, "url", url)
    model = ScriptedModel(
        call("search_web", query="deepest fjord"),
        lambda request: call(
            "fetch_page", url=json.loads(request["messages"][-1]["content"])[0]["url"]
        ),
        lambda request: request["messages"][-1]["content"],
    )
    tools = built_in.build(set(built_in.NAMES) - {"send_email"}, Files(tmp_path), {})
    result = Agent(model, tools.values()).run("How deep is Sognefjord?")
    assert "1,308 m" in result.text and result.text.endswith("call again with page=3.]")
    assert result.session.state.provenance.exposure == "outside"
    assert (
        len(model.requests) == 3 and len(json.dumps(model.requests)) / 3 < 10_000
    )  # 3 bytes a token


def test_a_private_address_must_be_typed_and_its_page_is_private(site):
    server = site({"/": (200, TEXT, b"inside")})
    for options in {}, {"attached": f"See {server.url}"}:
        assert "private or local" in fetch(server.url, "Go", **options)[0]
    assert "private or local" in fetch(f"http://localhost:{server.server_port}", "Go")[0]
    assert server.asked == []
    assert fetch(server.url) == ("[Page 1 of 1]\ninside", "private")


def test_a_redirect_is_checked_too(site):
    other = site({"/": (200, TEXT, b"inside")})
    moves = {
        "/away": other.url,
        "/here": "/b",
        "/loop": "/loop",
        "/ftp": other.url.replace("http", "ftp"),
    }
    server = site({path: (302, {"Location": to}, b"") for path, to in moves.items()} | {"/b": (200, TEXT, b"moved")})  # fmt: skip
    for path, said in {"/away": "private or local", "/here": "moved", "/loop": "over 10 times", "/ftp": "not a web address", "/gone": "answered 404"}.items():  # fmt: skip
        assert said in fetch(server.url + path)[0]
    assert other.asked == []


def test_a_name_that_leads_to_a_private_address_is_refused(site, names):
    server = site({})
    assert "private or local" in fetch(f"http://news.localhost:{server.server_port}", "Go")[0]
    assert server.asked == []


def test_a_name_is_looked_up_once_and_its_certificate_is_checked(
    site, names, as_if_public, monkeypatch
):
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("news.localhost").configure_cert(
        tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    )
    authority.configure_trust(trust)
    monkeypatch.setattr(http, "_trust", lambda: trust)
    server = site({"/": (200, TEXT, b"news")}, tls)
    host = f"news.localhost:{server.server_port}"
    assert fetch(host, "Go")[0].endswith("news")
    assert (names, server.asked) == (["news.localhost"], [(host, "/")])
    assert "not trusted" in fetch(host.replace("news", "other"), "Go")[0]


def test_a_proxy_is_given_the_checked_address_unless_the_name_was_typed(
    site, names, as_if_public, monkeypatch
):
    proxy = site({})
    monkeypatch.setattr(http, "proxy_for", lambda *_: proxy.url)
    url = f"http://news.localhost:{proxy.server_port}/"
    fetch(url, "Go")
    fetch(url)
    assert [path for _, path in proxy.asked] == [f"{proxy.url}/", url]


def test_which_addresses_are_public():
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 ::1 :: fe80::1%eth0 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    public = ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
    assert list(filter(addresses.is_public, private.split() + public)) == public


@pytest.mark.parametrize(
    ("url", "typed", "not_typed"),
    [
        ("http://localhost:8000/a", ["看看localhost:8000吧", "(http://LOCALHOST:8000/b)."], ["localhost", "localhost:80001", "my.localhost:8000"]),
        ("http://10.0.0.1/", ["Open 10.0.0.1.", "http://10.0.0.1:80"], ["10.0.0.12", "110.0.0.1", "10.0.0.1:81", "https://a.example/?to=10.0.0.1"]),
        ("http://router/", ["http://router"], ["my router is slow", "http://router.example"]),
        ("http://[::1]:81/", ["http://[::1]:81"], ["[::1]"]),
    ],
)  # fmt: skip
def test_what_counts_as_typing_an_address(url, typed, not_typed):
    assert [text for text in typed + not_typed if addresses.was_typed(URL(url), [text])] == typed


@pytest.mark.parametrize(
    ("kind", "meta", "codec", "words"),
    [
        ("text/html; charset=gb2312", "", "gbk", "朱镕基"),
        ("text/html", '<meta charset="gb2312">', "gbk", "朱镕基"),
        ("text/html", '<meta charset="shift_jis">', "cp932", "東京"),
        ("text/html; charset=iso-8859-1", "", "cp1252", "“café” €5"),
        ("text/html; charset=gbk", "", "utf-8-sig", "北京"),
        ("text/html; charset=nonsense", "", "utf-16", "北京"),
        ("text/html", "", "gbk", "今天北京的天气很好，我们一起去公园散步。"),
    ],
)
def test_any_charset(site, monkeypatch, kind, meta, codec, words):
    monkeypatch.setattr(conversion, "to_pages", worker.convert)  # in this process, for speed
    server = site({"/": (200, {"Content-Type": kind}, f"{meta}<p>{words}".encode(codec))})
    assert fetch(server.url)[0] == f"[Page 1 of 1]\n{words}"


def test_pdfs_other_files_and_limits(site, monkeypatch):
    monkeypatch.setattr(conversion, "to_pages", worker.convert)
    monkeypatch.setattr(download, "MAX_BYTES", 2**20)
    url = site({
        "/pdf": (200, {}, pdf("One", "Two")),
        "/png": (200, {"Content-Type": "image/png"}, b"\x89PNG\r\n\x1a\n" + bytes(99)),
        "/big": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(2**21))),
        "/tags": (200, TEXT, "a\U000e0041\u200bb".encode()),
    }).url  # fmt: skip
    assert fetch(f"{url}/pdf", page=2)[0] == "[Page 2 of 2]\nTwo"
    assert "image/png, not a page" in fetch(f"{url}/png")[0]
    assert "over 1 MB" in fetch(f"{url}/big")[0]
    assert fetch(f"{url}/tags")[0].endswith("\nab")
    monkeypatch.setattr(download, "SECONDS", 0)
    assert "timed out" in fetch(f"{url}/pdf")[0]


def test_hidden_text_is_left_out_and_the_rest_is_kept():
    styles = ["DISPLAY : none", "visibility:hidden", "font-size:0", "opacity:0.0", "color:#FFF", "color:red;background:#f00", "position:absolute;left:-9999px", "height:0;overflow:hidden", "clip:rect(0,0,0,0)"]  # fmt: skip
    html = f"""<style>.tab.on {{display: block}} .tab, a:unknown {{display: none}} body {{opacity: 0}}
        @media print {{.ink {{display: none}}}} @media screen {{#x {{display: none !important}}}}</style>
        <meta name=description content=SECRET><form><!-- SECRET --><script>SECRET</script>
        <noscript>SECRET</noscript><template>SECRET</template><input type=hidden value=SECRET>
        <p hidden>SECRET<p class=tab>SECRET<p id=x style="display: block">SECRET</p>
        {"".join(f'<p style="{style}"><b>SECRET</b></p>' for style in styles)}
        <nav><nav>SECRET</nav></nav><header class="tab on">one</header><p class=ink>two<img alt=SECRET src=a.png>
        <p style="font-size: 0"><span style="font-size: 12px">three</span>
        <p style="color: white; background: black"><a href="/b" title=SECRET>four</a></form>"""
    assert html_text(html, "https://a.example/a").split() == ["one", "two", "three", "[four](https://a.example/b)"]  # fmt: skip


def test_a_script_gets_the_whole_text(site):
    url = site({"/": (200, TEXT, "a\u200b line\n".encode() * 5000)}).url
    calls = f"fetch_page('{url}') == 'a line\\n' * 5000", f"fetch_page('{url}', page=2)"
    is_whole, paged = printed([fetch_page], *calls, prompt=f"Read {url}")
    assert is_whole == "True" and "leave page out" in paged
