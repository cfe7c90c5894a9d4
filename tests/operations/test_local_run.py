"""What a run says that it made new, changed and took away."""

from datetime import timedelta

from careplus.operations.sites import local_site


def night(desk):
    desk.site.now += timedelta(days=1)
    desk.site.ingest()
    return local_site(desk.site.settings).work().movements["support_tickets"]


def test_each_night_counts_only_its_own_rows(desk):
    assert night(desk) == (4, 0, 0)
    desk.open("T5", "2025-07-11 09:00")
    assert night(desk) == (1, 0, 0)
    desk.open("T6", "2025-07-12 09:00")
    desk.edit("T1", agent="B")
    desk.delete("T2")
    assert night(desk) == (1, 1, 1)
    desk.open("T7", "2025-07-13 09:00")
    assert night(desk) == (1, 0, 0)
