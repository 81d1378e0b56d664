"""Says what lessons have changed in the counts, in the form that is stored."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Raw

from streamnb.model.counts import Counts
from streamnb.model.lessons import Lesson
from streamnb.model.listing import list_counts, list_notes
from streamnb.model.scores import Scores
from streamnb.store.records import LabelChange, LabelState


def label_changes(counts: Counts, lessons: Sequence[Lesson], learned: Scores) -> list[LabelChange]:
    """Return the new values of all that these lessons can have changed. `learned` is from learning them."""
    texts, fingerprints = defaultdict(list), defaultdict(list)
    for lesson, fingerprint in zip(lessons, learned.tasks["fingerprint"].tolist(), strict=True):
        texts[key := lesson.label.key].append(lesson.text)
        fingerprints[key].append(fingerprint)
    return [
        LabelChange(
            key,
            LabelState(counts.labels[key].name if key in counts.labels else key, *counts.size(key)),
            Raw(listed),
            list_notes(counts, key, texts[key], fingerprints[key]),
        )
        for key, listed in list_counts(counts, texts).items()
    ]
