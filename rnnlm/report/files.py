"""Writing a report: its three files into a folder, or the page alone."""

from collections.abc import Sequence
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.output import check_outputs, is_output_stream, write_output_lines
from rnnlm.report.page import render_page
from rnnlm.report.records import Report
from rnnlm.report.text import kaldi_report_lines
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.ownership import check_named_outputs, check_replaceable
from rnnlm.workdir.records import record_as_json


def _is_for_the_page_alone(out: Path) -> bool:
    return is_output_stream(out) or (out.suffix.lower() in (".html", ".htm") and not out.is_dir())


def check_destination(out: Path, inputs: Sequence[Path]) -> None:
    if _is_for_the_page_alone(out):
        check_named_outputs([out], inputs)
        return
    if out.is_file():
        raise RnnlmError(f"{out}: this is a file; give --out a folder, or a name that ends in .html.")
    folder = WorkDir(out)
    files = [folder.report_page, folder.report_json, folder.report]
    check_outputs(files, inputs)
    check_replaceable(folder, files)


def write_report(report: Report, out: Path) -> Path:
    """Returns where the page is. `report.txt` is of the first run, as Kaldi's form holds only one."""
    if _is_for_the_page_alone(out):
        write_output_lines(out, [render_page(report)])
        return out
    folder = WorkDir(out)
    write_output_lines(folder.report_json, [record_as_json(report)])
    write_output_lines(folder.report_page, [render_page(report)])
    write_output_lines(folder.report, kaldi_report_lines(report.runs[0]))
    return folder.report_page
