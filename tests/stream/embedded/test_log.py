from datetime import UTC, datetime, timedelta

from wardwatch.clinical.messages import Observe, Value
from wardwatch.stream.archive import DAY, Retention
from wardwatch.stream.embedded.log import Log

START = datetime(2027, 1, 1, tzinfo=UTC)


def readings(batch, count=3):
    time = START + timedelta(seconds=batch)
    return [Observe(stay=f"s{n}", time=time, values=[Value("spo2", 90)]) for n in range(count)]


def filled(folder, batches, count=3):
    log = Log(folder)
    for batch in range(batches):
        log.append(readings(batch, count), received=batch * DAY)
    return log


def test_offsets_go_on_from_where_they_stopped(tmp_path):
    filled(tmp_path, 2).close()
    log = Log(tmp_path)
    assert [entry.offset for entry in log.append(readings(2), 0)] == [6, 7, 8]
    assert [[entry.offset for entry in batch] for batch in log.read(4)] == [[3, 4, 5], [6, 7, 8]]


def test_expired_messages_go_unless_a_checkpoint_still_needs_them(tmp_path):
    log = filled(tmp_path, 10)
    assert log.prune(Retention(raw_days=2), now=10 * DAY, keep_from=7)
    assert log.start == 6
    assert log.prune(Retention(raw_days=2), now=10 * DAY, keep_from=30)
    assert not log.prune(Retention(raw_days=2), now=10 * DAY, keep_from=30)
    assert log.start == 24
    assert not list(log.readings_at("s1", START))
    assert list(log.readings_at("s1", readings(9)[1].time)) == [readings(9)[1]]


def test_the_file_stops_growing_at_its_limit(tmp_path):
    log, retention = Log(tmp_path), Retention(raw_gigabytes=0.002)
    for batch in range(600):
        log.append(readings(batch, 100), received=0)
        while log.prune(retention, now=0, keep_from=log.end):
            pass
    assert 0 < log.start < log.end
    log.close()
    assert (tmp_path / "log.db").stat().st_size < 2.2e6
