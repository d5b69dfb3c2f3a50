"""Has LibreOffice save the documents that the tests of `parse_document` read.

Usage: python -m scripts.document_samples
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.peers import ROOT

FOLDER = ROOT / "tests/extensions/kit/documents"
_KEY = 'Array(N("OOXMLPassword", "tide"), N("CryptoType", "StrongEncryptionDataSpace"))'
_PDF_KEY = 'Array(P("EncryptFile", True), P("DocumentOpenPassword", "tide"))'
_SEMICOLONS = '"59,34,76"'  # the codes of the separator, the quote and UTF-8
_SAVED = {  # a sample's source, LibreOffice's filter, and its further settings in Basic
    "report.docx": ("report.fodt", "MS Word 2007 XML", {}),
    "report.pdf": ("report.fodt", "writer_pdf_Export", {}),
    "report.epub": ("report.fodt", "EPUB", {}),
    "report.html": ("report.fodt", "HTML (StarWriter)", {}),
    "report.doc": ("report.fodt", "MS Word 97", {}),
    "locked.xlsx": ("budget.fods", "Calc MS Excel 2007 XML", {"EncryptionData": _KEY}),
    "locked.pdf": ("report.fodt", "writer_pdf_Export", {"FilterData": _PDF_KEY}),
    "budget.xlsx": ("budget.fods", "Calc MS Excel 2007 XML", {}),
    "budget.xls": ("budget.fods", "MS Excel 97", {}),
    "budget.csv": ("budget.fods", "Text - txt - csv (StarCalc)", {"FilterOptions": _SEMICOLONS}),
    "talk.pptx": ("talk.fodp", "Impress MS PowerPoint 2007 XML", {}),
}
# A macro, since the command line cannot set an Office file's password.
_MACRO = """<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1"
script:language="StarBasic"><![CDATA[
Function P(name, value)
  Dim one As New com.sun.star.beans.PropertyValue
  one.Name = name : one.Value = value : P = one
End Function
Function N(name, value)
  Dim one As New com.sun.star.beans.NamedValue
  one.Name = name : one.Value = value : N = one
End Function
Sub Main
{}
End Sub
]]></script:module>"""


def _steps(sample: str) -> str:
    source, kind, settings = _SAVED[sample]
    pairs = {"FilterName": f'"{kind}"', **settings}.items()
    options = ", ".join(f'P("{name}", {value})' for name, value in pairs)
    opened, saved = (FOLDER / "sources" / source).as_uri(), (FOLDER / "samples" / sample).as_uri()
    return (
        f'd = StarDesktop.loadComponentFromURL("{opened}", "_blank", 0, Array(P("Hidden", True)))\n'
        f'd.storeToURL("{saved}", Array({options})) : d.close(True)'
    )


def main() -> None:
    if not shutil.which("soffice"):
        sys.exit("Install LibreOffice, with `soffice` on your PATH.")
    for sample in _SAVED:
        (FOLDER / "samples" / sample).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as home:  # a new profile knows no user's name
        office = ["soffice", "--headless", f"-env:UserInstallation={Path(home).as_uri()}"]
        env = {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        subprocess.run([*office, "--terminate_after_init"], env=env, check=True)
        macro = _MACRO.format("\n".join(map(_steps, _SAVED)))
        Path(home, "user/basic/Standard/Module1.xba").write_text(macro)
        subprocess.run([*office, "macro:///Standard.Module1.Main"], env=env, check=True, timeout=90)
    if missing := [sample for sample in _SAVED if not (FOLDER / "samples" / sample).exists()]:
        sys.exit(f"LibreOffice did not save {', '.join(missing)}.")


if __name__ == "__main__":
    main()
