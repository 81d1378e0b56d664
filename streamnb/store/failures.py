"""What went wrong with a server: whether it may pass, and how to say it."""

import re

import redis

from streamnb.errors import StoreError, StoreUnavailableError
from streamnb.store.address import Address, Node
from streamnb.store.commands import Command

_MOVING = "The model's slot is being migrated. Try again, or finish that with `redis-cli --cluster fix`."
_PASSING = {
    "MOVED": "Another cluster node holds the model now. Try again.",
    "ASK": _MOVING,
    "TRYAGAIN": _MOVING,
    "CLUSTERDOWN": "The cluster lacks a primary. Start the nodes that `CLUSTER NODES` shows as failed.",
    "READONLY": "It is a read-only replica. Point STREAMNB_REDIS_URL at the primary, or at its Sentinels.",
    "MASTERDOWN": "It is a replica with no primary. Point STREAMNB_REDIS_URL at the primary.",
    "LOADING": "It is still loading its data. Try again when it has finished.",
    "UNBLOCKED": "It has stopped being the primary. Try again.",
}
"""Refusals that a failover or a migration causes. Redis gives them in place of running the command."""
_LASTING = {
    "OOM": "It is out of memory. Raise its maxmemory, or keep less.",
    "NOPERM": "Give its user the ACL rule in docs/scaling.md. `ACL LOG` lists what was denied.",
    "NOREPLICAS": "Fewer replicas are connected than its min-replicas-to-write. Start them.",
    "MISCONF": "It cannot write to its disk. Free some space, or see its log.",
    "BUSY": "A script is holding it up. Wait, or end that with `SCRIPT KILL`.",
}
_OTHER = "streamnb needs a writable Redis 7.0 or later, with free memory and sole use of its keys."
_CLIENT_CERTIFICATE = "give ssl_certfile and ssl_keyfile in STREAMNB_REDIS_URL, from a CA that it trusts."
_DENIED_IN_SCRIPT = re.compile("ACL failure in script|The user executing the script can't")


def code_of(error: Exception) -> str | None:
    """Return the word in capitals that says why Redis refused."""
    text = str(error)
    if _DENIED_IN_SCRIPT.match(text):
        return "NOPERM"
    code: str | None = getattr(error, "status_code", None)
    if code in (None, "ERR", "EXECABORT"):
        word = re.match(r"(?:Transaction discarded because of: -?)?([A-Z][A-Z0-9_]+)(?: |$)", text)
        return word[1] if word else code
    return code


def was_turned_away(reply: object) -> bool:
    """Return whether a reply proves that its command did not run."""
    return isinstance(reply, Exception) and code_of(reply) in (*_PASSING, "EXECABORT")


class NodeError(Exception):
    """One server failed or refused. It never leaves the store: `explain` gives the error that does."""

    def __init__(self, node: Node, error: Exception, *, sent: bool, command: Command = ()) -> None:
        self.node = node
        self.code = code_of(error)
        self.sent = sent
        """Whether the server may have had the commands."""
        self.may_have_written = False
        self._error = error
        self._command = command

    @property
    def is_passing(self) -> bool:
        return self.code in _PASSING

    @property
    def is_timeout(self) -> bool:
        return isinstance(self._error, redis.TimeoutError)

    @property
    def is_outage(self) -> bool:
        """Whether the server is out of reach, as opposed to turning us down."""
        return not (self._is_refusal or self._is_login or self._tls_cure)

    def explain(self, address: Address) -> StoreError:
        # The node and not the URL, which may hold a password.
        server = f"{'Sentinel' if self.node.is_sentinel else 'Redis'} at {self.node}"
        doubt = " The write may or may not have landed." if self.may_have_written else ""
        if self._is_login:
            login = (
                "sentinel_username and sentinel_password" if self.node.is_sentinel else "user and password"
            )
            return StoreUnavailableError(
                f"{server} refused the login. Correct the {login} in STREAMNB_REDIS_URL.", self.code
            )
        if not self._is_refusal:
            cure = self._tls_cure or self._outage_cure(address)
            return StoreUnavailableError(f"Cannot reach {server} ({self._cause}).{doubt} {cure}")
        refused = f"{server} refused a command ({self._cause})."
        if self.is_passing:
            return StoreUnavailableError(f"{refused}{doubt} {_PASSING[self.code or '']}", self.code)
        return StoreError(f"{refused} {_LASTING.get(self.code or '', _OTHER)}", self.code)

    @property
    def _is_refusal(self) -> bool:
        return isinstance(self._error, redis.ResponseError | redis.BusyLoadingError)

    @property
    def _is_login(self) -> bool:
        return isinstance(self._error, redis.AuthenticationError)

    @property
    def _cause(self) -> str:
        # Redis quotes the arguments of a command that it does not know, even those of AUTH.
        cause = re.split(r", with args|(?<! in) script: ", str(self._error))[0].rstrip(". ")
        if self.code == "NOPERM" and "'" not in cause.replace("can't", ""):
            cause += self._scripts_call
        if self.code in (None, "ERR") or self.code in cause:
            return cause
        return f"{self.code} {cause}".rstrip()

    @property
    def _scripts_call(self) -> str:
        """Redis 7.0 gives only the line of a script that was denied a command, so look it up."""
        number = re.search(r"@user_script:(\d+)", str(self._error))
        source = self._command[1] if len(self._command) > 1 else None
        if not (number and isinstance(source, bytes)):
            return ""
        line = b"".join(source.split(b"\n")[int(number[1]) - 1 :][:1])
        return "".join(f": {name}" for name in re.findall(r'call\("(\w+)"', line.decode())[:1])

    @property
    def _tls_cure(self) -> str | None:
        text = str(self._error)
        if "CERTIFICATE_VERIFY_FAILED" in text:
            if "mismatch" in text:
                return "Its certificate is for another name. Use that name, or issue one for this address."
            return "Its certificate is not trusted. Renew it, or give its CA as ssl_ca_certs in the URL."
        if re.search("ALERT_(.*CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)", text):
            return f"It wants a client certificate: {_CLIENT_CERTIFICATE}"
        if re.search("PEM lib|KEY_VALUES_MISMATCH|NO_CERTIFICATE_OR_CRL_FOUND", text):
            return "Correct ssl_ca_certs, ssl_certfile, ssl_keyfile or ssl_password in STREAMNB_REDIS_URL."
        if "WRONG_VERSION_NUMBER" in text:
            return "That port does not speak TLS. Use its TLS port, or redis://."
        return None

    def _outage_cure(self, address: Address) -> str:
        if isinstance(self._error, redis.exceptions.MaxClientsReachedError):
            return "Raise its maxclients."
        if "Too many open files" in str(self._error):
            return "Raise this process's limit with `ulimit -n`, or share one client."
        if self.node not in address.seeds:
            return "It is the last primary known. Start it, or see why no replica has taken over."
        cure = "Start it, or correct STREAMNB_REDIS_URL."
        if self.sent or not self.node.port:
            return cure
        # A server that disagrees about TLS often just hangs up, or says nothing.
        if re.search("(?i)reset|closed|broken pipe|EOF|connection lost", str(self._error)):
            if address.uses_tls:
                return f"If it wants a client certificate, {_CLIENT_CERTIFICATE}"
            return "If that port speaks TLS, use rediss:// in STREAMNB_REDIS_URL."
        if address.uses_tls and self.is_timeout:
            return f"{cure} A port without TLS needs redis://."
        return cure


class PromotionError(NodeError):
    """Sentinel is replacing this primary, so whatever it took now would be lost."""

    def __init__(self, node: Node) -> None:
        super().__init__(node, redis.ResponseError(), sent=False)

    @property
    def is_passing(self) -> bool:
        return True

    def explain(self, address: Address) -> StoreError:
        return StoreUnavailableError(
            f"Sentinel is promoting a replica in place of Redis at {self.node}. "
            "Try again, and see Sentinel's log if this lasts."
        )
