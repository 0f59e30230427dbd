"""One call's work on a review: carrying answers to the core, and its decisions to the folder."""

import time
from dataclasses import dataclass, replace

from msgspec import structs

from votebound.review_result import ReviewResult, label_columns, result_of, with_files
from votebound.review_rule import rule_checksum, saved_rule_of
from votebound.views.review import empty_promise, guarantee, unrelated_labels
from votebound.views.review_page import write_review_page
from votebound_core.data.task import Task
from votebound_core.data.votes import Codes, Ints
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_core.review.class_audit import ClassTarget
from votebound_core.review.goal import Goal
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.rounds import START_AGAIN, EmptyPromiseError, ReviewProgress
from votebound_core.settings import Settings, as_share
from votebound_io.cells import listing
from votebound_io.options import ReadOptions
from votebound_io.review import sources
from votebound_io.review.folder import BATCH_FORMATS, LABELS, PAGE, RULE, Folder
from votebound_io.review.items import ReviewItems
from votebound_io.review.reviewers import as_known, with_new_names
from votebound_io.review.state import RememberedInput, ReviewState

_SHARE_DIGITS = 12  # rounding makes 2.9% the same target as 0.029


@dataclass(frozen=True)
class ReviewOptions:
    """The options of one call. One that is None stays as it was in the call before."""

    target_error: float | str | None = None
    confidence: float | None = None
    seed: int | None = None
    batch_format: str | None = None
    new_classes: tuple[str, ...] = ()
    forget: tuple[str, ...] = ()
    class_: str | None = None
    min_recall: float | str | None = None
    min_precision: float | str | None = None
    no_second_look: bool | None = None
    reviewers: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        self._overall(None)  # these refuse bad values before any votes are read
        self._class_shares()
        if self.batch_format not in (None, *BATCH_FORMATS):
            raise InputError(f"`--format` must be csv, xlsx or json, not {self.batch_format!r}")

    @property
    def has_target(self) -> bool:
        return self.target_error is not None or self.class_ is not None

    def goal(self, items: ReviewItems, before: Goal | None) -> Goal:
        for_class = self._for_class(items, before.for_class if before else None)
        goal = structs.replace(self._overall(before), for_class=for_class)
        if goal.target_error is None and not (goal.for_class and goal.for_class.recall):
            raise InputError("`--min-recall 0` asks for nothing, so it needs `--target-error`")
        return goal

    def _for_class(self, items: ReviewItems, before: ClassTarget | None) -> ClassTarget | None:
        recall, precision = self._class_shares()
        code = before.code if before else None
        if self.class_ is not None:
            code = items.code(self.class_)
            if code is None or code < 0:
                raise InputError(
                    f"`--class` names {listing([self.class_])}, but the classes are "
                    f"{listing(items.classes)}. If no vote has it, add `--new-class` with its name"
                )
        if before and code == before.code:
            recall = before.recall if recall is None else recall
            precision = before.precision if precision is None else precision
        if code is None and recall is None and precision is None:
            return None
        if code is None or recall is None:
            raise InputError(
                "targets for a class need both `--class NAME` and `--min-recall`, such as 90%; "
                f"the classes are {listing(items.classes)}"
            )
        return ClassTarget(code, recall, None if precision == 1 else precision)

    def _class_shares(self) -> tuple[float | None, float | None]:
        recall = _share("min-recall", self.min_recall, may_be_all=True)
        precision = _share("min-precision", self.min_precision, may_be_all=True)
        if precision == 0:
            raise InputError("`--min-precision` must be above 0, or every row could get the class")
        return recall, precision

    def _overall(self, before: Goal | None) -> Goal:
        before = before or Goal(None)
        checked = Settings(
            confidence=before.confidence if self.confidence is None else self.confidence,
            seed=before.seed if self.seed is None else self.seed,
        )
        if checked.seed >= 2**63:
            raise InputError(f"`--seed` must be below 2**63, not {checked.seed}")
        share = _share("target-error", self.target_error)
        target = before.target_error if share is None else share
        return Goal(target, float(checked.confidence), checked.seed)


def _share(option: str, given: float | str | None, may_be_all: bool = False) -> float | None:
    share = as_share(option, given, may_be_all)
    return None if share is None else round(share, _SHARE_DIGITS)


class OngoingReview:
    """A review that is being worked on. With no folder, it is kept only in `state`."""

    def __init__(
        self,
        task: Task,
        options: ReviewOptions,
        folder: Folder | None,
        saved: ReviewState | None = None,
    ) -> None:
        saved = folder.load() if folder else saved
        self.folder = folder
        self.items = ReviewItems(task, saved.classes if saved else (), options.new_classes)
        checksum = self.items.checksum()
        if saved is None:
            saved = ReviewState(
                classes=(),
                log=AnswerLog(len(task.gold)),
                progress=ReviewProgress(options.goal(self.items, None)),
                votes_checksum=checksum,
                labelers=task.labelers,
                second_looks=True,
            )
        if saved.votes_checksum != checksum:
            raise InputError(
                f"the votes are not those that this review began with: {_change(task, saved)}. "
                f"Read the same votes with the same options, or {START_AGAIN}"
            )
        names = saved.reviewers if options.reviewers is None else options.reviewers
        everyone = with_new_names(saved.all_reviewers, names)
        self.state = structs.replace(
            saved,
            reviewers=tuple(dict.fromkeys(as_known(name, everyone) for name in names)),
            all_reviewers=everyone,
            classes=self.items.classes,
            progress=saved.progress.with_goal(options.goal(self.items, saved.progress.goal)),
            second_looks=saved.second_looks
            if options.no_second_look is None
            else not options.no_second_look,
            batch_format=options.batch_format or saved.batch_format,
            shown_notes=tuple(each.text() for each in task.notes),
        )
        self._notes: list[Note] = [n for n in task.notes if n.text() not in saved.shown_notes]
        self._earlier_batches = len(saved.progress.batches)
        self._forget = options.forget
        self.is_saved = False  # whether the folder has this call's options and answers yet
        self._trusts_labels = False

    def read_answers(self, reading: ReadOptions, votes: object = None) -> None:
        """Bring the log up to date with the batches, the gold, and the votes' own labels."""
        self._trusts_labels = reading.trust_labels
        before = self.state
        now = int(time.time())
        place = self.folder.path if self.folder else None
        given = sources.given_labels(self.items, reading.side_files(), place)
        log = sources.with_forgotten(before.log, self._forget, given, place, now)
        log = sources.with_given(log, given, now)
        if self.folder:
            state = structs.replace(before, log=log)
            files = self.folder.read_batches(state, self.items, reading.files_read(votes))
            log = sources.with_batches(log, files, now)
        log = sources.with_sources_found(log, now)
        if not before.progress.batches:
            goal = before.progress.goal
            sources.require_rows_to_ask(log, 0 if goal.class_target else goal.budget(log.n_rows))
        self.state = structs.replace(before.with_log(log), show=reading.show)
        self._notes += sources.notes_on_change(before, self.state, self.items)
        if self.folder:
            self.folder.upgrade_results()
            if remembered := RememberedInput.of(votes, reading, self.folder.path):
                self.state = structs.replace(self.state, remembered=remembered)

    def advance(self) -> Ints:
        """Draw the next batch if one is due, and return the rows that await an answer."""
        if not self._trusts_labels:  # such labels are not saved, so their file can be deleted
            for source, count in self.state.unrelated_sources(self.items.evidence):
                raise InputError(unrelated_labels(source, count))
        # Saving before any batch is written means that a crash cannot lead to a second draw.
        try:
            self._keep(self.state.advanced(self.items.evidence))
        except EmptyPromiseError as error:
            self._keep(self.state)
            raise InputError(empty_promise(error, self.state)) from None
        return self.state.awaited()

    def record(self, rows: Ints, codes: Codes) -> None:
        """Keep answers to the last batch that came from a function, not from a file."""
        source = AnswerSource("batch", "ask", batch=len(self.state.progress.batches))
        log = self.state.log.add(source, rows, codes, int(time.time()))
        self._keep(self.state.with_log(log))
        if self.folder and len(rows):
            self.folder.write_batch(self.state, self.items, rows, "answers")

    def publish(self) -> ReviewResult:
        """Bring the folder's files up to date, and say where things stand."""
        folder = self.folder
        is_waiting = len(self.state.awaited()) > 0
        if folder is None or not (is_waiting or self.state.is_done):
            return self._result()
        if is_waiting:
            folder.withdraw_labels()
            folder.withdraw_page()
            folder.withdraw_rule()
            is_new = len(self.state.progress.batches) > self._earlier_batches
            files = folder.files_to_fill(self.state, self.items, is_new)
            folder.write_configuration(self.items)
            return with_files(self._result(), files, self.state)
        folder.write_labels(label_columns(self.state, self.items))
        page_is_free = folder.withdraw_page()
        rule = self._publish_rule(folder)
        result = replace(self._result(), labels_file=str(folder.path / LABELS), rule=rule)
        if page_is_free:
            write_review_page(folder.path / PAGE, result, self.state)
            result = replace(result, report=str(folder.path / PAGE))
        return result

    def _publish_rule(self, folder: Folder) -> str | None:
        """Write the rule unless the one there was fitted on the same, and return its path."""
        checksum = rule_checksum(self.state, self.items)
        if checksum != self.state.rule_checksum or not folder.has_rule():
            folder.withdraw_rule()
            try:
                text = saved_rule_of(self.state, self.items).text()
            except InputError as error:  # the labels stand without it
                folder.notes.append(note("no_review_rule", cause=error.message))
                return None
            folder.write_rule(text)
            self._keep(structs.replace(self.state, rule_checksum=checksum))
        return str(folder.path / RULE)

    def _result(self) -> ReviewResult:
        notes = [*self._notes, *self.folder.notes] if self.folder else self._notes
        result = result_of(self.state, self.items, notes)
        return replace(result, guarantee=guarantee(result))

    def _keep(self, state: ReviewState) -> None:
        self.state = state
        if self.folder:
            self.folder.save(state)
            self.is_saved = True


def _change(task: Task, saved: ReviewState) -> str:
    if len(task.gold) != saved.log.n_rows:
        return f"there were {saved.log.n_rows:,} items, and now there are {len(task.gold):,}"
    if differ := sorted(set(task.labelers) ^ set(saved.labelers)):
        return f"the labelers differ in {listing(differ)}; `--labelers` says which columns they are"
    return "an id or a vote has changed"
