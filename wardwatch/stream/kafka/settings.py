"""The `[kafka]` table. It can be read without the kafka extra."""

import os
import ssl
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wardwatch.errors import WardwatchError

Positive = Annotated[int, Meta(ge=1)]


class KafkaSettings(Struct, forbid_unknown_fields=True, frozen=True):
    """Each key can also be given in the environment, as in `WARDWATCH_KAFKA_PASSWORD`."""

    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")] = "wardwatch"
    # These three matter only when the topics are first created.
    partitions: Annotated[int, Meta(ge=1, le=1000)] = 12
    replicas: Positive | None = None  # 3, or as many brokers as there are
    retention_days: Positive = 30

    tls: bool = False  # implied by any of the files
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: str | None = None

    def with_environment(self) -> "KafkaSettings":
        given = {
            key: os.environ.get(f"WARDWATCH_KAFKA_{key.upper()}") for key in self.__struct_fields__
        }
        merged = msgspec.structs.asdict(self) | {key: text for key, text in given.items() if text}
        try:
            return msgspec.convert(merged, KafkaSettings, strict=False)
        except msgspec.ValidationError as error:
            raise WardwatchError(f"a WARDWATCH_KAFKA_ variable is wrong: {error}") from None

    def security(self) -> dict[str, Any]:
        """Options for a client. kafka-python and aiokafka spell them alike."""
        context = self._tls_context()
        transport = "SSL" if context else "PLAINTEXT"
        if not (self.sasl or self.username or self.password):
            return {"security_protocol": transport, "ssl_context": context}
        if not (self.sasl and self.username and self.password):
            raise WardwatchError("kafka.sasl, kafka.username and kafka.password go together")
        if self.sasl == "PLAIN" and not context:
            raise WardwatchError("kafka.sasl PLAIN would send the password in clear; set kafka.tls")
        return {
            "security_protocol": f"SASL_{transport}",
            "ssl_context": context,
            "sasl_mechanism": self.sasl,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    def _tls_context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.ca_file or self.cert_file or self.key_file):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file or self.key_file:
                context.load_cert_chain(self.cert_file or "", self.key_file)
        except OSError as error:
            raise WardwatchError(
                f"kafka.ca_file, kafka.cert_file or kafka.key_file cannot be used: {error}"
            ) from None
        return context
