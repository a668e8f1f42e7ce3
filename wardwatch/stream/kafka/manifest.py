"""What all workers and servers of one installation must agree on."""

import asyncio
import hmac
import logging
import secrets

import msgspec
from msgspec import Struct

from wardwatch.errors import WardwatchError
from wardwatch.stream.kafka.cluster import Cluster
from wardwatch.stream.kafka.log import Headers, Outgoing, Writer, patiently, read
from wardwatch.stream.kafka.topics import ensure_topics

FORMAT = 1  # of every topic's keys and values
SIGNATURE = "wardwatch-signature"


class _Versioned(Struct):
    format: int


class Manifest(_Versioned):
    """The first record of the manifest topic."""

    partitions: int
    # Whoever may write observations must not thereby be able to silence an alert.
    signing_key: bytes

    def signed(self, value: bytes) -> Headers:
        return [(SIGNATURE, hmac.digest(self.signing_key, value, "sha256").hex().encode())]

    def vouches_for(self, value: bytes, headers: Headers) -> bool:
        given = dict(headers).get(SIGNATURE) or b""
        return hmac.compare_digest(given, self.signed(value)[0][1])


async def join(cluster: Cluster) -> Manifest:
    """Wait for the brokers, set up what is missing, and refuse what this release cannot use."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs ten retries a second
    return await patiently("start", lambda: join_at_once(cluster))


async def join_at_once(cluster: Cluster) -> Manifest:
    partitions = await asyncio.to_thread(ensure_topics, cluster)
    while not (values := [r.value or b"" async for rs in read(cluster, "manifest") for r in rs]):
        await _propose(cluster, Manifest(FORMAT, partitions, secrets.token_bytes(32)))
    try:
        newest = max(msgspec.json.decode(value, type=_Versioned).format for value in values)
        if newest > FORMAT:
            raise WardwatchError(
                f"the topics are in format {newest}, and this release reads {FORMAT}; upgrade it"
            )
        manifest = msgspec.json.decode(values[0], type=Manifest)
    except msgspec.DecodeError as error:
        raise WardwatchError(f"topic {cluster.name('manifest')} is not ours: {error}") from None
    if manifest.partitions != partitions:
        raise WardwatchError(
            f"topic {cluster.name('messages')} was made with {manifest.partitions} partitions and "
            f"now has {partitions}, which would part stays from their state; use a new kafka.prefix"
        )
    return manifest


async def _propose(cluster: Cluster, manifest: Manifest) -> None:
    writer = Writer(cluster)
    try:
        await writer.write([Outgoing("manifest", 0, None, msgspec.json.encode(manifest))])
    finally:
        await writer.close()
