import io
import zipfile

import docx
import fpdf
import pytest
from documents import SCAN, pdf, word
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhand import Agent, ToolError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files
from toolhand.tools.documents import conversion, paging
from toolhand.tools.documents.local import pages_of
from toolhand.tools.documents.worker import convert

FILLER = "The committee met and noted the figures for the quarter.\n" * 40


def test_a_fact_on_page_40_is_found_and_read_alone(tmp_path):
    pages = [FILLER + "The code is 7391." * (number == 40) for number in range(1, 61)]
    (tmp_path / "a.PDF").write_bytes(pdf(*pages))
    assert [n for n, text in pages_of(tmp_path / "a.PDF") if "7391" in text] == [40]
    read = Files(tmp_path).read_file
    text = read("a.PDF", page=40)
    assert text.startswith("[Page 40 of 60]\nThe committee") and "7391" in text
    assert text.endswith("[For more, call again with page=43.]")
    assert "For more" not in read("a.PDF", page=60)
    for page in 0, 61:
        with pytest.raises(ToolError, match="between 1 and 60"):
            read("a.PDF", page=page)


def test_a_word_file_keeps_headings_tables_and_literal_text():
    data = word(
        "a_b <b>2*3</b> & co", *["销售" * 300] * 5, table=[("城市", "编号"), ("北京", "007")]
    )
    pages = convert("docx", data)
    assert len(pages) > 1 and pages[0].startswith("# 年度报告\n\na_b ")
    assert "<b>2*3</b> & co" in pages[0]
    assert pages[-1].endswith("| 北京 | 007 |")


def test_scanned_pages_are_named_among_others():
    first, scan, stamped, blank = convert(
        "pdf", pdf("Hi", SCAN, (SCAN, "By Scanner"), "", password="")
    )
    assert (first, blank) == ("Hi", "")
    assert "such as a scan" in scan and stamped == f"By Scanner\n{scan}"


def bomb():
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 17 * 2**20)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("kind", "make", "cause"),
    [
        ("pdf", lambda: pdf(SCAN, SCAN), "only a scan.* 2 page.*OCR"),
        ("pdf", lambda: pdf("Hi", password="x"), "encrypted"),
        ("pdf", lambda: pdf("Hi")[:200], "damaged"),
        ("pdf", bytes, "not a PDF"),
        ("docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted, or in the old"),
        ("docx", lambda: b"text", "not a .docx"),
        ("docx", bomb, "expands to over 16 MB"),
    ],
)
def test_an_unreadable_document_names_its_cause(kind, make, cause):
    with pytest.raises(ToolError, match=cause):
        convert(kind, make())


def test_the_worker_reports_a_refusal_and_is_stopped_in_time(tmp_path, monkeypatch):
    (tmp_path / "a.pdf").write_text("text")
    with pytest.raises(ToolError, match="not a PDF"):
        Files(tmp_path).read_file("a.pdf")
    monkeypatch.setattr(conversion, "SECONDS", 0)
    with pytest.raises(ToolError, match="not read within"):
        Files(tmp_path).read_file("a.pdf")


@pytest.mark.parametrize("name", ["old.pdf", "new.docx"])
def test_text_is_never_written_as_a_document(tmp_path, name):
    (tmp_path / "old.pdf").write_bytes(data := pdf("Hi"))
    model = ScriptedModel(call("write_file", path=name, content="x", encoding="latin-1"), "Sorry")
    result = Agent(model, [Files(tmp_path)]).run("Go")
    assert "cannot be written as text" in str(result.calls[0].error)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [data]


@settings(max_examples=15)
@given(st.text("a \n。销😀", max_size=12), st.integers(0, 3000))
def test_pages_are_bounded_and_lose_nothing(piece, times):
    pages = list(paging.split(piece * times))
    assert "".join(pages) == piece * times
    assert all(0 < len(page.encode()) <= paging.PAGE for page in pages)


def drawn(draw):
    document = fpdf.FPDF()
    document.add_page()
    document.set_font("helvetica")
    draw(document)
    return convert("pdf", bytes(document.output()))[0]


@pytest.mark.parametrize("angle", [0, 90, 270])
def test_a_pdf_table_keeps_its_rows_and_columns(angle):
    rows = [("id", "debit", "credit"), ("101", "1", "100"), ("102", "", "200"), ("", "3", "")]

    def draw(document):
        with document.rotation(angle, 100, 100), document.table(width=120) as table:
            for row in rows:
                table.row(row, style=fpdf.FontFace(emphasis=""))

    lines = drawn(draw).splitlines()
    assert [line.split() for line in lines] == [list(filter(None, row)) for row in rows]
    assert lines[2].index("200") == lines[1].index("100")
    assert lines[3].index("3") == lines[1].index(" 1 ") + 1


def test_scripts_in_a_pdf_join_no_number():
    html = "Take 10<sup>6</sup>, 500<sup>12</sup> or 7<sub>2</sub> of H<sub>2</sub>O in 2024."
    text = drawn(lambda document: document.write_html(html))
    assert text == "Take 10^6, 500^12 or 7_2 of H_(2)O in 2024."


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>6</sup> 10<sup>-3</sup>, 7<sub>2</sub> 1<sup>st</sup>", "10^6 10^-3, 7_2 1st"),
        ("2<sup>n+1</sup> <sup>1</sup>500 2<sup>3<sup>4</sup></sup>", "2^(n+1) ^(1)500 2^(3^4)"),
        ("<style>.n{vertical-align:super}</style>500<span class=n>1</span>", "500^1"),
        ('<span>12</span><span style="display:block">34</span>56', "12 34 56"),
        ('<p style="display:flex"><span>12</span><span>34</span>', "12 34"),
        ('12<span style="float:right">34</span>', "12 34"),
        ("<span>12</span><span>34</span>", "1234"),
        ('<a href="http://a.test/b_c">http://a.test/b_c</a>', "<http://a.test/b_c>"),
        ("<table><tr><td>a|b<td>[1]<sup>2</sup></table>", "| a\\|b | [1]^2 |\n| --- | --- |"),
    ],
)
def test_what_a_page_shows_apart_stays_apart(html, text):
    assert convert("html", html.encode()) == (text,)


def test_a_word_file_is_searched_as_it_reads(tmp_path):
    document = docx.Document()
    document.styles.add_style("footnote reference", docx.enum.style.WD_STYLE_TYPE.CHARACTER)
    paragraph = document.add_paragraph("see [A1] for 500")
    paragraph.add_run("1").font.superscript = True
    paragraph.add_run(" or 600")
    paragraph.add_run("2", "footnote reference")
    document.save(tmp_path / "a.docx")
    assert "see [A1] for 500^1 or 600^2" in Files(tmp_path).search_files("see [A1]", "a.docx")


@settings(max_examples=40)
@given(st.text("a1 \\[]<>`&#.()-+=*_~!|;:^", min_size=1, max_size=12).filter(str.strip))
def test_text_is_never_escaped(text):
    html = "<p>" + text.replace("&", "&amp;").replace("<", "&lt;")
    assert convert("html", html.encode()) == (" ".join(text.split()),)
