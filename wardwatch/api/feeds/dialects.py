"""How each sender's messages are to be read."""

from wardwatch.api.feeds.settings import FeedSettings, SenderSettings
from wardwatch.formats.coded import Dialect, Dictionary
from wardwatch.formats.mapping import Mapping, find_zone, load_mapping


class Dialects:
    """Each sender's own settings, laid over those of every feed."""

    def __init__(self, settings: FeedSettings) -> None:
        self._usual = _dialect(settings, settings)
        self._own = {name: _dialect(own, settings) for name, own in settings.senders.items()}

    def of(self, *names: str) -> Dialect:
        return next((self._own[name] for name in names if name in self._own), self._usual)


def _dialect(own: SenderSettings, usual: SenderSettings) -> Dialect:
    path = own.mapping or usual.mapping
    mapping = load_mapping(path) if path else Mapping()
    zone = own.timezone or usual.timezone or mapping.timezone
    authority = own.authority or usual.authority or ""
    return Dialect(find_zone(zone) if zone else None, authority, Dictionary(mapping))
