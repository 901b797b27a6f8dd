"""Real PDFs and Word files, made by libraries other than those that read them."""

import io

import docx
from fpdf import FPDF
from PIL import Image

SCAN = Image.new("L", (20, 28), 200)


def pdf(*pages, password=None):
    """Each page is text, a picture, or a tuple of those."""
    document = FPDF()
    document.set_font("helvetica", size=10)
    if password is not None:
        document.set_encryption(owner_password="owner", user_password=password)
    for page in pages:
        document.add_page()
        for part in page if isinstance(page, tuple) else [page]:
            if isinstance(part, str):
                for number, line in enumerate(part.splitlines()):
                    document.text(10, 10 + 5 * number, line)
            else:
                document.image(part, 0, 0, 200, 280)
    return bytes(document.output())


def word(*paragraphs, table=()):
    document, saved = docx.Document(), io.BytesIO()
    document.add_heading("年度报告")
    for text in paragraphs:
        document.add_paragraph(text)
    grid = document.add_table(0, 2)
    for row in table:
        for cell, text in zip(grid.add_row().cells, row, strict=True):
            cell.text = text
    document.save(saved)
    return saved.getvalue()
