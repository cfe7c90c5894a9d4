"""Judge a chunk: parse it, type it, apply the rules. It needs nothing from other chunks, so it runs anywhere."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning.digests import Digest, RowDigests, fast_digest, row_digests
from careplus.cleaning.findings import Breach, Findings, findings
from careplus.cleaning.personal import hashed, masked
from careplus.cleaning.rules import broken_comparison, broken_rules, not_among, unlisted_values
from careplus.cleaning.shifts import SHIFTED, may_be_shifted
from careplus.cleaning.shown import RULES_OF_FORM, shown_malformed, shown_records
from careplus.cleaning.text import storable, tidy, without
from careplus.cleaning.values import PLACEHOLDER, convert
from careplus.declarations.columns import Action, Column
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import GONE
from careplus.readers import Chunk, Records, parse
from careplus.readers.arrays import Mask, Numbers, as_mask, damaged
from careplus.readers.records import MarkLines


@dataclass(frozen=True)
class Judged:
    """A judged chunk: a row for every record that is not malformed, rejected ones included.

    `identities` are digests that are equal for equal records, and `keys` for equal keys. Each is None where the
    dataset has no use for it.
    """

    rows: pa.RecordBatch
    lines: Numbers
    rejected: Mask
    identities: RowDigests | None
    keys: Numbers | None
    findings: list[Findings]
    warnings: tuple[str, ...]
    # For each column with a lookup: the `value` sought, and whether it was `missing`.
    looked_up: dict[str, pa.RecordBatch] = field(default_factory=dict)
    # The declared columns that the chunk has at all, and the headings that nothing declares.
    named: tuple[str, ...] = ()
    new_columns: tuple[str, ...] = ()
    # By column, each row's value if its `allowed` does not list it.
    unlisted: dict[str, pa.Array] = field(default_factory=dict)
    mark_lines: MarkLines = field(default_factory=MarkLines)

    def size(self) -> int:
        """In bytes. The rows and their identities share most of their columns, and those count once."""
        columns = [*self.rows.columns, *(self.identities.columns if self.identities else ())]
        shared = pa.record_batch(columns, names=[""] * len(columns)).get_total_buffer_size()
        return int(shared + sum(found.records.nbytes for found in self.findings))


@dataclass(frozen=True)
class Judge:
    """Judges one dataset's chunks. `lookups` has the parent's values for each column that looks one up."""

    dataset: Dataset
    hash_key: bytes | None = field(default=None, repr=False)
    lookups: dict[str, pa.Array] = field(default_factory=dict, repr=False)
    digest: Digest = fast_digest

    def __call__(self, chunk: Chunk) -> Judged:
        dataset, records = self.dataset, parse(self.dataset, chunk)
        change = self._change_columns(records)
        verdicts = _Verdicts(len(records.spans))
        if change:
            verdicts.is_gone = as_mask(pc.equal(change["source_change"], GONE))
        verdicts.note(SHIFTED, may_be_shifted(dataset, records))
        values = {name: self._typed(name, column, chunk, records, verdicts) for name, column in dataset.columns.items()}
        identities = None
        if dataset.drops_repeats:
            # Taken before any rule nulls a value, so that two different faults are not taken for duplicates.
            compared = [*values.values(), verdicts.unreadable_text(), *records.extra, *change.values()]
            identities = RowDigests(compared, self.digest)
            if not dataset.key:  # With one, only the few records that share their key need to be compared.
                identities.complete()

        for name, column in dataset.columns.items():
            values[name] = self._checked(name, column, values[name], verdicts)
        for rule in dataset.compare:
            action = self._action(rule.left, rule.action)
            broken = broken_comparison(rule, values[rule.left], values[rule.right], dataset.zone)
            reason = f"{rule.left} {rule.op} {rule.right} does not hold."
            if verdicts.note(Breach("compare", rule.left, action, reason), broken) and action == "null":
                values[rule.left] = without(values[rule.left], broken)

        stored = {name: self._stored(dataset.columns[name], values[name]) for name in dataset.stored_columns}
        return Judged(
            rows=pa.record_batch(stored | change),
            lines=records.spans.lines,
            rejected=verdicts.rejected,
            identities=identities,
            keys=row_digests([stored[name] for name in dataset.key], self.digest) if dataset.key else None,
            findings=self._findings(chunk, records, stored, verdicts),
            warnings=records.warnings,
            looked_up=verdicts.looked_up,
            named=tuple(name for name in dataset.stored_columns if name in records.fields),
            new_columns=records.new_columns,
            unlisted=verdicts.unlisted,
            mark_lines=records.mark_lines,
        )

    def _change_columns(self, records: Records) -> dict[str, pa.Array]:
        """What a change file says of each record. Any other file has no such columns."""
        if "source_change" not in records.fields:
            return {}
        is_gone = pc.equal(records.fields["source_change"], GONE)
        changed_at = records.fields.get("source_changed_at") or pa.nulls(len(is_gone), pa.string())
        return {
            "source_change": pc.if_else(is_gone, GONE, pa.scalar(None, pa.string())),
            "source_changed_at": convert(self.dataset, Column("timestamp"), tidy(changed_at)).values,
        }

    def _typed(self, name: str, column: Column, chunk: Chunk, records: Records, verdicts: "_Verdicts") -> pa.Array:
        dataset = self.dataset
        source = text = records.fields.get(name) or pa.nulls(verdicts.count, pa.string())
        unread = damaged(text)
        if unread is not None:
            fix = "Mend it at the source." if chunk.origin.is_extract else f"Set datasets.{dataset.name}.encoding."
            reason = f"{name} is not {dataset.encoding} text, or holds a NUL. {fix}"
            verdicts.note(Breach("encoding", name, "reject", reason), unread)
            text = without(text, unread)
        if name not in records.verbatim:
            text = tidy(text)
        typed = convert(dataset, column, text, records.point_may_group_digits, chunk.origin.day)
        for reason, mask in typed.unreadable.items():
            # Text that is not of the type cannot be kept, so to warn of it is to null it.
            is_nulled = reason == PLACEHOLDER or column.action("type") == "warn"
            action = self._action(name, "null" if is_nulled else column.action("type"))
            verdicts.note(Breach("type", name, action, f"{name} {reason}"), mask)
            unread = mask if unread is None else unread | mask
        if unread is not None:
            labelled = pc.binary_join_element_wise(f"{name}=".encode(), source.view(pa.binary()), b"")
            verdicts.unreadable.append(pc.if_else(unread, labelled, b""))
        if column.required or name in dataset.key:
            missing = as_mask(typed.values.is_null())
            if name in records.verbatim:
                missing = missing | as_mask(pc.equal(text, ""))
            if name not in dataset.key:
                missing = missing & ~verdicts.is_gone
            action = self._action(name, column.action("required"))
            verdicts.note(Breach("required", name, action, f"{name} is required and is empty."), missing)
        return typed.values

    def _checked(self, name: str, column: Column, values: pa.Array, verdicts: "_Verdicts") -> pa.Array:
        broken = list(broken_rules(column, values, self.dataset.zone))
        if name in self.lookups:
            sought = hashed(values, self.hash_key) if column.personal else values
            missing = not_among(sought, self.lookups[name])
            verdicts.looked_up[name] = pa.record_batch({"value": sought, "missing": missing})
            broken.append(("lookup", missing, f"is not in {column.lookup}."))
        nulled = np.zeros(verdicts.count, bool)
        for rule, mask, reason in broken:
            action = self._action(name, column.action(rule))
            if verdicts.note(Breach(rule, name, action, f"{name} {reason}"), mask & ~nulled):
                if rule == "allowed":
                    verdicts.unlisted[name] = unlisted_values(self.dataset, column, values, mask)
                if action == "null":
                    nulled |= mask
                elif rule == "length":
                    values = storable(values, column.max_bytes)
        return without(values, nulled) if nulled.any() else values

    def _action(self, name: str, action: Action) -> Action:
        needed = self.dataset.columns[name].required or name in self.dataset.key
        return "reject" if action == "null" and needed else action

    def _stored(self, column: Column, values: pa.Array) -> pa.Array:
        if column.personal:
            return masked(values) if column.personal == "mask" else hashed(values, self.hash_key)
        if column.type == "timestamp":
            # Athena reads milliseconds, and finer values can fail its queries.
            micros = values.view(pa.int64()).fill_null(0).to_numpy()
            if (micros // 1000 * 1000 != micros).any():
                return pc.floor_temporal(values, unit="millisecond")
        return values

    def _findings(
        self, chunk: Chunk, records: Records, stored: dict[str, pa.Array], verdicts: "_Verdicts"
    ) -> list[Findings]:
        found = []
        for breach, mask in verdicts.breaches:
            rows = np.flatnonzero(mask if breach.action in ("reject", "fail") else mask & ~verdicts.rejected)
            if not len(rows):
                continue
            text = shown_records(self.dataset, chunk, records, stored, rows, verdicts.is_ill_formed)
            found.append(findings(breach, rows, records.spans.lines[rows], text))
        for reason, malformed in records.malformed_by_reason().items():
            text = shown_malformed(self.dataset, chunk, records, malformed)
            found.append(findings(Breach("malformed", None, "reject", reason), None, malformed.lines, text))
        return found


class _Verdicts:
    """What the rules have found in a chunk so far."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.rejected = np.zeros(count, bool)
        self.is_ill_formed = np.zeros(count, bool)
        self.breaches: list[tuple[Breach, Mask]] = []
        # A record that says that its key has left the source holds nothing but that key.
        self.is_gone = np.zeros(count, bool)
        self.unreadable: list[pa.Array] = []
        self.looked_up: dict[str, pa.RecordBatch] = {}
        self.unlisted: dict[str, pa.Array] = {}

    def unreadable_text(self) -> pa.Array:
        """For each record, the text of its fields that are not of their type, run together."""
        if not self.unreadable:
            return pa.repeat(b"", self.count)
        return pc.binary_join_element_wise(*self.unreadable, b"")

    def note(self, breach: Breach, mask: Mask) -> bool:
        """Whether any record breaks the rule. A record is rejected once, for the first rule that it breaks."""
        if not mask.any():
            return False
        self.breaches.append((breach, mask & ~self.rejected if breach.action == "reject" else mask))
        if breach.action in ("reject", "fail"):
            self.rejected |= mask
        if breach.rule in RULES_OF_FORM:
            self.is_ill_formed |= mask
        return True
