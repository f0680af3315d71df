"""The files that `eval`, `score` and `combine` write on request."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fa_eg2._io.files import StrPath
from fa_eg2._io.overwriting import check_output
from fa_eg2.errors import InputError
from fa_eg2.evaluation.comparison import Comparison
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.report.submission import is_submission, write_submission

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluationOutputs:
    """The paths of the HTML report and the submission. None disables an output."""

    report: Path | None = None
    submission: Path | None = None
    overwrite: bool = False

    @property
    def needs_texts(self) -> bool:
        """Whether the test set must have transcripts. Only a submission can be made without them."""
        return bool(self.report) or not self.submission

    def check_paths(self, inputs: Sequence[StrPath | None]) -> None:
        """Raise `InputError` if an output would overwrite an input, the other output, or a user's file."""
        if self.report:
            from fa_eg2.evaluation.report.page import is_report  # it loads the audio and template libraries

            check_output(self.report, inputs, overwrite=self.overwrite, is_generated=is_report)
        if self.submission:
            protected_paths = [*inputs, self.report]
            check_output(
                self.submission, protected_paths, overwrite=self.overwrite, is_generated=is_submission
            )

    def check_texts(self, references: References) -> None:
        """Raise `InputError` if the test set needs transcripts and has none."""
        if references.is_blind and self.needs_texts:
            raise InputError(f"{references.name}: no transcripts; name their column `text` or `sentence`")

    def write_report(self, comparison: Comparison) -> None:
        if self.report:
            from fa_eg2.evaluation.report.page import write_report

            write_report(self.report, comparison)
            log.info("The report is in %s", self.report)

    def write_submission(self, references: References, texts: Sequence[str | None]) -> bool:
        """Write the submission, if requested. Returns False if any of its rows lacks a text."""
        if not self.submission:
            return True
        write_submission(self.submission, texts, len(references.ids))
        log.info("%s has %d lines, one for each row of the test set", self.submission, len(texts))
        if None in texts:
            log.error("%s: %d lines are empty, for missing transcripts", self.submission, texts.count(None))
        return None not in texts
