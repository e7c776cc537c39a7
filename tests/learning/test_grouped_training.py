import pytest

import clonetk
from clonetk.learning.schedule import Schedule, Stream
from tiny_models import QUICK, tiny_stream


def grouped(tasks, size, kind="boundary"):
    """Each task has three training examples and one to test."""
    examples = [
        {"id": f"{task}.{n}", "task": f"t{task}", "split": "train" if n else "test"}
        | {"sentence": f"it {task} {n}", "span": [0, 2], "target": "it"}
        for task in range(tasks)
        for n in range(4)
    ]
    return Stream.read(clonetk.stream(examples, kind=kind, order="given", tasks_per_group=size))


@pytest.mark.parametrize(
    ("checkpoints", "full", "partial"),
    [
        (None, {6, 12, 18, 21}, []),
        (2, {12, 21}, ["t0", "t1"]),
        (1, {21}, []),
        (9, {6, 12, 18, 21}, []),
    ],
)
def test_checkpoints_fall_at_the_ends_of_groups(checkpoints, full, partial):
    stream = grouped(7, 2)
    schedule = Schedule(stream, 2, 1, checkpoints)
    assert schedule.full == full
    due = {step: schedule.due(step, stream.splits["test"]) for step in range(22)}
    assert [row["task"] for step in due.keys() - full for row in due[step] if step == 6] == partial
    assert {step for step in due if due[step]} <= {6, 12, 18, 21}
    fields = {"task_position": 3, "task_size": 3, "task_start": 8, "task_end": 12}
    assert schedule.task_fields("t3") == fields


def test_many_groups_have_twenty_full_checkpoints_and_the_last_is_at_the_end():
    assert Schedule(grouped(80, 2), 2, 1, None).full == set(range(12, 241, 12))
    assert max(Schedule(grouped(80, 40, "no-boundary"), 1, 1, None).full) == 240


def test_group_alone_makes_groups_only_where_the_stream_shows_them():
    def edited(stream, **fields):
        rows = [row | fields for rows in stream.splits.values() for row in rows]
        return Stream.read({k: v for k, v in row.items() if k != "tasks_per_group"} for row in rows)

    assert edited(grouped(7, 2)) == grouped(7, 2)
    training = grouped(4, 2).splits["train"]
    named = [row | {"group": "BA"[row["group"]], "tasks_per_group": None} for row in training]
    read = Stream.read(named).splits["train"]
    assert {(row["group"], row["source_group"]) for row in read} == {(0, "B"), (1, "A")}
    for stream in (edited(grouped(7, 2), group=0), edited(grouped(7, 1))):
        assert Schedule(stream, 2, 1, None).groups == {}


def test_a_task_in_two_groups_and_a_group_that_returns_are_refused():
    first, *rest = grouped(4, 2).splits["train"]
    with pytest.raises(clonetk.DataError, match="not in one group"):
        Stream.read([{**first, "group": 1}, *rest])
    with pytest.raises(clonetk.DataError, match="group 0 comes back"):
        Stream.read([*rest, first]).require_boundaries("lwf")


@pytest.mark.parametrize(("size", "ends"), [(2, [22]), (None, [11, 22])])
def test_a_strategy_meets_boundaries_between_groups_and_not_those_of_a_user_s_field(
    tiny, size, ends
):
    learned, met = [], []

    class Counting(clonetk.FineTuner):
        needs_boundaries = True

        def gradient(self, batch, random):
            learned.extend(batch)
            self.trainee.backward(clonetk.cross_entropy(batch))
            return batch

        def end_task(self):
            met.append(len(learned))

    examples = [row | {"group": int(row["id"]) % 2} for row in tiny_stream(test=1)]
    stream = clonetk.stream(examples, tasks_per_group=size, keep_leaks=True)
    list(clonetk.train(stream, strategy=Counting, model=tiny("t5"), checkpoints=1, **QUICK))
    assert met == ends
