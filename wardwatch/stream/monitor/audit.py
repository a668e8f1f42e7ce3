"""The audit record of a message that carries someone's action."""

from wardwatch.clinical.messages import Act, Update
from wardwatch.stream.monitor.patients import given_details
from wardwatch.stream.records import Audit, Entry


def records(entry: Entry, ward: str | None, refusal: str | None) -> list[Audit]:
    """One record, or none for a message that has no actor."""
    message = entry.message
    if not isinstance(message, Act | Update) or not message.actor:
        return []
    if isinstance(message, Act):
        until = f"until {message.until.isoformat(timespec='seconds')}" if message.until else None
        parts = [message.reason, until, message.note]
    else:
        parts = [f"{name} = {value}" for name, value in given_details(message).items()]
    return [
        Audit(
            id=message.id or f"{message.stay}@{message.time.isoformat()}",
            stay=message.stay,
            time=message.time,
            actor=message.actor,
            action=message.action if isinstance(message, Act) else "update",
            detail="; ".join(part for part in parts if part),
            accepted=refusal is None,
            refusal=refusal,
            alert=message.alert if isinstance(message, Act) else None,
            ward=ward,
        )
    ]
