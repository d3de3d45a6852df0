"""Which of a bank's releases is in service. Only the bank changes that."""

from pathlib import Path

from cryptography.hazmat.primitives import hashes
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fedenc.common.errors import InputError, StorageError
from fedenc.common.protocol.messages import ReleaseName


class Routing(BaseModel):
    model_config = ConfigDict(frozen=True)

    live: ReleaseName | None = None
    candidate: ReleaseName | None = None
    """It takes a `share` of the requests that have a routing key."""
    share: float = Field(0, ge=0, lt=1)
    changed: int = 0
    """In microseconds from 1970. It only ever rises."""

    def release_for(self, routing_key: object) -> str:
        if self.live is None:
            raise NotInService("No release is in service. Put one there with `fedenc client promote`.")
        if not self.candidate or routing_key in (None, ""):
            return self.live
        hashed = hashes.Hash(hashes.SHA256())
        hashed.update(str(routing_key).encode())
        return self.candidate if int.from_bytes(hashed.finalize()[:4], "big") < self.share * 2**32 else self.live


class Published(Routing):
    """As Redis has it."""

    withdrawn: tuple[ReleaseName, ...] = ()


class Change(BaseModel):
    time: str
    action: str
    release: str | None
    note: str


class InService(Routing):
    earlier: tuple[ReleaseName, ...] = ()
    """What a rollback returns to, the last first."""
    frozen: str | None = None
    """The reason."""
    considered: str = ""
    """The latest release that `auto_promote` has dealt with."""
    log: tuple[Change, ...] = ()

    def __str__(self) -> str:
        trial = f", and {self.candidate} takes {100 * self.share:g}% of routing keys" if self.candidate else ""
        frozen = "" if self.frozen is None else f" Promotions are frozen: {self.frozen!r}."
        return f"In service: {self.live or 'nothing'}{trial}.{frozen}"


class NotInService(InputError):
    """No table can be had for a request."""


def service_path(folder: Path) -> Path:
    return folder / "service.json"


def read_in_service(folder: Path) -> InService:
    path = service_path(folder)
    try:
        return InService.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return InService()
    except (OSError, ValidationError):
        raise StorageError(
            f"{path} cannot be read. Check its owner, or remove it and promote a release again."
        ) from None
