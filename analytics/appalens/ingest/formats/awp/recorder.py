"""What AWP's readers share: storing the records of one file under their run."""

from __future__ import annotations

from typing import Any

from appalens.ingest.formats.awp.places import FilePlace, place_of
from appalens.ingest.formats.awp.structure import Record
from appalens.ingest.formats.readers import Reader
from appalens.ingest.records.identity import digest
from appalens.ingest.records.model import Document
from appalens.ingest.records.rows import Rows

NO_RUN = "some records name no run, nor does the file's path; load the workflow's folder to place them"


class AwpReader(Reader):
    format = "awp"

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self.place = place_of(out.path)
        self._noted: set[tuple[str, str | None]] = set()

    def store(
        self, kind: str, run: str | None, source: Any, time_ns: int | None, data: Record, content: Record
    ) -> None:
        """Store what was read from `source`.

        The identity is a hash of `source`, then `@`, then a hash of its place. A file that was copied
        out of its folder names no run, and the first part still matches its records to the originals.
        """
        within = [run, data.get("iteration"), data.get("worker")] if run else []
        same = self.out.occurrence(digest(kind, source)) + "@" + digest(within)[:16]
        self._add_document(kind, same, run, time_ns, data, content)
        # Two kinds of path are not noted: an iteration's adds nothing, and a gate's may be the parent's.
        if run is None or not (self.place.iteration or kind in ("gate", "scorecard")) or self.place.parent:
            self.note(run)

    def note(self, run: str | None, workflow: str | None = None) -> None:
        """Store which workflow and parent a run has. That depends on the path, so it is kept apart."""
        if run is None:
            self.out.warn(NO_RUN)
        elif (run, workflow) not in self._noted:
            self._noted.add((run, workflow))
            place = self.place if run == self.place.run else FilePlace()
            facts = {"workflow": workflow, "folder": place.workflow}
            facts |= {"parent_run_id": place.parent, "parent_worker": place.parent_worker}
            if data := {key: value for key, value in facts.items() if value}:
                self._add_document("place", digest(run, data), run, None, data, {})

    def _add_document(
        self, kind: str, same: str, run: str | None, time_ns: int | None, data: Record, content: Record
    ) -> None:
        document = Document(producer="awp", kind=kind, identity=same, subject=run, time_ns=time_ns, data=data)
        self.out.document(document, content)
