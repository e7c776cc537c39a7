"""Chat models behind the OpenAI chat protocol.

`ApiChat` asks for many replies at once and resumes an interrupted run. `Endpoint` makes one
request, which the `openai` SDK retries, and reads the answer.
"""

import json
import os
import re
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import astuple, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote

import httpx2
import orjson

from clonetk.core import VERSION, DataError, UsageError, counted, digest, excerpt, log
from clonetk.core.files import MAX_LINE
from clonetk.core.folders import cache_folder
from clonetk.core.outputs import write_all
from clonetk.models.chat import ChatSettings, Reply, without_reasoning

if TYPE_CHECKING:
    from openai import OpenAI

_PATH = "/chat/completions"
_OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_HOST = re.compile(r"([a-z]+\.)?api\.openai\.com")  # With a region, as in "eu.".
_SECRET_NAME = re.compile("key|token|secret|sig|code|pass|auth", re.IGNORECASE)
_REFUSALS = ("content_filter", "content_policy_violation", "invalid_prompt")
_FAILED_ENDINGS = ("error", "abort", "insufficient_system_resource")
_CUT_ENDINGS = ("length", "model_length", "max_tokens")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
_UNSUPPORTED = re.compile("unsupported|not support|unknown name|not permitted", re.IGNORECASE)
# The parameters that a server may reject, each with the name to try instead, if it has one.
_FALLBACKS = {"max_tokens": "max_completion_tokens", "temperature": None, "seed": None}
_MOST_CHECKED = 3
"""How many of an interrupted run's replies are asked for again, at one for every twenty."""


class ApiChat:
    """A model behind `url`, such as http://localhost:8000/v1, asked at temperature 0.

    `options` are `key_variable`, `timeout`, `concurrency`, `retries`, `max_tokens`, `cache` and
    `seed`, as for `predict`. Without `key_variable`, only OpenAI's own host gets a key.

    A call of `replies` keeps its replies until it has given the last, so that the same call after
    an interruption asks only for the rest. `cache=True` keeps them for good and reuses them
    unchecked, and `cache=False` keeps none.
    """

    def __init__(self, url: str, model: str, **options: Any) -> None:
        asked = ChatSettings(**options)
        self._endpoint = Endpoint(url, asked.key_variable, asked.timeout, asked.retries)
        self.public_url = self._endpoint.public_url
        self.settings = {
            "model": model,
            "temperature": 0,
            "max_tokens": asked.max_tokens,
            "seed": asked.seed,
        }
        self._concurrency, self._cache = asked.concurrency, asked.cache

    def replies(self, prompts: Sequence[str]) -> Iterator[Reply]:
        with ExitStack() as stack:
            journal, known = stack.enter_context(self._resumed(prompts))
            if reused := sum(prompt in known for prompt in prompts):
                log.info("%d of %d replies came from the cache.", reused, len(prompts))
            missing = [prompt for prompt in dict.fromkeys(prompts) if prompt not in known]
            fresh = stack.enter_context(closing(self._ask(missing, journal.add)))
            refused = set()
            for number, prompt in enumerate(prompts, 1):
                reply = known[prompt] = known.get(prompt) or next(fresh)
                if reply.status != "refused":
                    refused.add(reply.refused_parameters)
                if len(refused) > 1:
                    journal.end()
                    cause = f"the server refused the {max(refused)} for only some of the replies"
                    fix = "Serve one model under that name, and run it again without --cache."
                    raise DataError(cause, fix, self.public_url)
                # Not after the loop, since a reader need not ask beyond the last reply.
                if number == len(prompts):
                    journal.end()
                    stack.close()
                yield reply

    @contextmanager
    def _resumed(self, prompts: Sequence[str]) -> Iterator[tuple["_Journal", dict[str, Reply]]]:
        """Where this run's replies go, and those that need not be asked for."""
        from filelock import FileLock, Timeout

        if self._cache is False or not prompts:
            yield _Journal(), {}
            return
        folder, asked = cache_folder("chat-2"), [self.public_url, self.settings]
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / f"unfinished-{digest([*asked, list(prompts)], 32)}"
        with ExitStack() as stack:
            unfinished = _Journal()
            # While the same run is going on elsewhere, this one leaves its replies alone.
            with suppress(Timeout):
                lock = path.with_suffix(".lock")
                stack.enter_context(FileLock(lock, timeout=0, mode=0o600, thread_local=False))
                if os.name == "posix":  # Windows cannot remove a file that is open.
                    stack.callback(lock.unlink, missing_ok=True)
                unfinished = stack.enter_context(closing(_Journal(path)))
            journal, known = unfinished, unfinished.read(prompts)
            if self._cache:
                kept = _Journal(folder / f"kept-{digest(asked, 32)}", is_lasting=True)
                journal = stack.enter_context(closing(kept))
                for prompt, reply in known.items():
                    journal.add(prompt, reply)
                unfinished.end()
                known = journal.read(prompts)
            elif known and not self._is_same_model(known):
                log.info("The server no longer replies as in the interrupted run; starting afresh.")
                unfinished.clear()
                known = {}
            yield journal, known

    def _is_same_model(self, known: dict[str, Reply]) -> bool:
        """Whether the model that gave these replies is still the one behind the URL."""
        longest = sorted(known, key=lambda p: (known[p].status == "refused", -len(known[p].text)))
        prompts = longest[: min(_MOST_CHECKED, 1 + len(known) // 20)]
        before, now = [known[prompt] for prompt in prompts], list(self._ask(prompts))
        if now == before:
            return True
        old, new = before[0], now[0]
        if (old.model, old.refused_parameters) != (new.model, new.refused_parameters):
            return False
        # OpenAI names each checkpoint. Other words prove nothing if the server varies them anyway.
        samples = "temperature" in new.refused_parameters
        return self._endpoint.is_openai or samples or list(self._ask(prompts)) != now

    def _ask(
        self, prompts: list[str], keep: Callable[[str, Reply], None] = lambda *_: None
    ) -> Generator[Reply, None, None]:
        # Unlike an executor's, this pool's threads do not hold up the exit after Ctrl-C.
        from multiprocessing.pool import ThreadPool

        def answer(prompt: str) -> Reply:
            request = {**self.settings, "messages": [{"role": "user", "content": prompt}]}
            reply = self._endpoint.post(sdk, request)
            keep(prompt, reply)
            return reply

        with self._endpoint.connect() as sdk, ThreadPool(self._concurrency) as pool:
            upcoming = (pool.apply_async(answer, [prompt]) for prompt in prompts)
            waiting = deque(islice(upcoming, 2 * self._concurrency))
            while waiting:
                yield waiting.popleft().get()
                waiting.extend(islice(upcoming, 1))


class Endpoint:
    """Where requests go. `public_url` leaves out the password and query, which may be secrets."""

    def __init__(self, url: str, key_variable: str | None, timeout: float, retries: int) -> None:
        base = httpx2.URL()
        with suppress(httpx2.InvalidURL):
            base = httpx2.URL(url)
        if base.scheme not in ("http", "https") or not base.host:
            raise UsageError("--api is not a URL", "Give one like http://localhost:8000/v1.")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(_PATH) + _PATH)
        self.public_url = str(self._url.copy_with(userinfo=b"", query=None, fragment=None))
        self._is_local = bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", base.host))
        is_https = base.scheme == "https" and base.port is None
        self.is_openai = is_https and bool(_OPENAI_HOST.fullmatch(base.host))
        if key_variable is not None and not os.environ.get(key_variable, "").strip():
            # The message leaves the name out, since it may be the key itself, given by mistake.
            cause = "the environment variable that --key-variable names is not set"
            raise UsageError(cause, "Give the variable's name, not the key.")
        key_variable = key_variable or (_OPENAI_KEY if self.is_openai else None)
        self._key_variable = key_variable
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        in_query = [value for name, value in base.params.multi_items() if _SECRET_NAME.search(name)]
        secrets = [self._key, base.password or base.username, *in_query]
        self._secrets = [*secrets, *(quote(secret, safe="") for secret in secrets)]
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"${key_variable} holds characters that no key has", "Copy it again.")
        if self._key and base.scheme == "http" and not self._is_local:
            log.warning("The key in $%s goes to %s unencrypted.", key_variable, base.host)
        self._timeout, self._retries = timeout, retries
        self._renamed: dict[str, str | None] = {}

    def connect(self) -> "OpenAI":
        """A client that threads may share. Closing it ends their retries."""
        from openai import OpenAI

        headers = {"User-Agent": f"clonetk/{VERSION}", "Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        limits = httpx2.Limits(max_connections=None)
        # Without trust_env no proxy is used, and a proxy would take "localhost" to mean itself.
        http = _Http(headers=headers, limits=limits, trust_env=not self._is_local)
        return OpenAI(
            api_key="unused",
            base_url=self.public_url,
            timeout=self._timeout,
            max_retries=self._retries,
            http_client=http,
        )

    def post(self, sdk: "OpenAI", request: Mapping[str, object]) -> Reply:
        import openai

        names = {name: self._renamed.get(name, name) for name in request}
        sent = {new: request[old] for old, new in names.items() if new and request[old] is not None}
        refused = ",".join(sorted(name for name, new in names.items() if new is None))
        try:
            response = sdk.post(str(self._url), cast_to=httpx2.Response, body=sent)
            reply = self._reply(response)
            model = self._redacted(str(response.json().get("model") or ""))
            return replace(reply, refused_parameters=refused, model=model)
        except openai.APITimeoutError:
            cause, fix = f"no answer within {self._timeout:g} s", "Raise --timeout."
            attempts = self._retries + 1
        except openai.APIConnectionError as error:
            cause = f"cannot be reached, or broke off ({self._quoted(str(error.__cause__))})"
            fix, attempts = "Check the URL, and that the server is running.", self._retries + 1
        except openai.APIStatusError as error:
            problem, status = _error_object(error.body), error.status_code
            message = str(problem.get("message", error.body))
            if problem.get("code") in _REFUSALS:
                return Reply(self._redacted(message), "refused")
            if "max_tokens or model output limit was reached" in message:
                return Reply("", "truncated", refused)
            if status in (400, 422) and self._drop_rejected(str(problem), sent):
                return self.post(sdk, request)
            cause, fix = f"the server answered {status}: {self._quoted(message)}", self._fix(status)
            if wait := error.response.headers.get("retry-after"):
                cause += f", with Retry-After {self._quoted(wait)}"
            attempts = int(error.request.headers.get("x-stainless-retry-count", 0)) + 1
        raise DataError(f"{cause}, after {counted(attempts, 'attempt')}", fix, self.public_url)

    def _reply(self, response: httpx2.Response) -> Reply:
        try:
            choice = response.json()["choices"][0]
            message, ending = choice.get("message") or {}, choice.get("finish_reason")
            if message.get("refusal") or ending == "content_filter":
                return Reply(self._redacted(str(message.get("refusal") or "")), "refused")
            content = choice["message"].get("content") or ""
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part["type"] == "text")
            # A stand-in key such as "anything" may be a word of a good reply; real keys are longer.
            content = self._redacted(without_reasoning(content), shortest_key=20)
            return Reply.of(content, truncated=str(ending).lower() in _CUT_ENDINGS)
        except _MALFORMED:
            cause = f"the answer is not a chat completion: {self._quoted(response.text)}"
            raise DataError(cause, "Check the URL; most end in /v1.", self.public_url) from None

    def _drop_rejected(self, error: str, sent: Mapping[str, object]) -> bool:
        """Stop sending a parameter that the error calls unsupported. False if it names none."""
        for name, instead in _FALLBACKS.items():
            if name in sent and re.search(rf"\b{name}\b", error) and _UNSUPPORTED.search(error):
                if name not in self._renamed and instead is None:
                    log.warning("The model takes no %s. The signature says so.", name)
                self._renamed[name] = instead
                return True
        return False

    def _fix(self, status: int) -> str:
        if status in (401, 403) and self._key_variable is None:
            return (
                f"No key was sent, since ${_OPENAI_KEY} goes only to https://api.openai.com. "
                "Name the variable that holds this server's key with --key-variable."
            )
        if status in (401, 403):
            return f"{'Check the' if self._key else 'Put a'} key in ${self._key_variable}."
        if status == 429:
            return "Check your quota, or lower --concurrency, and run it again."
        if status >= 500:
            return "Check --model and the server, and run it again."
        return "Check --model and the URL; most end in /v1."

    def _redacted(self, text: str, shortest_key: int = 8) -> str:
        for secret in self._secrets:
            if len(secret) >= shortest_key:
                text = text.replace(secret, "[key]")
        return text

    def _quoted(self, text: str) -> str:
        return excerpt(self._redacted(text), 300)


class _Http(httpx2.Client):
    """Sends one attempt for the SDK: with our headers alone, within a time and a size limit."""

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        # The SDK's headers would carry OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and such to any server.
        timeout = request.extensions["timeout"]["read"]
        ours = self.build_request("POST", request.url, content=request.content, timeout=timeout)
        deadline, data = time.monotonic() + timeout, bytearray()
        with closing(super().send(ours, stream=True, follow_redirects=False)) as response:
            for block in response.iter_bytes():
                data += block
                if time.monotonic() > deadline:  # The read time-out restarts with every byte.
                    raise httpx2.ReadTimeout("too slow")
                if len(data) > MAX_LINE:
                    cause = f"the answer is larger than the limit of {MAX_LINE:,} bytes"
                    raise DataError(cause, "Check the URL.")
        text, headers = data.decode(errors="replace"), response.headers
        headers.pop("content-encoding", None)
        if '"insufficient_quota"' in text:
            headers["x-should-retry"] = "false"
        # Some servers have sent 200 by the time that the model fails. The SDK retries this error.
        with suppress(*_MALFORMED):
            choice = json.loads(text)["choices"][0]
            if choice.get("error") or choice.get("finish_reason") in _FAILED_ENDINGS:
                raise httpx2.ReadError(text)
        return httpx2.Response(response.status_code, headers=headers, text=text, request=request)


def _error_object(body: object) -> dict[str, Any]:
    """The protocol's error object, or as much of one as this server gave."""
    if isinstance(body, list) and body:  # Gemini wraps it in a list.
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error", body.get("detail", body))
    return body if isinstance(body, dict) else {"message": body}


class _Journal:
    """A file that only its owner may read, with a reply and its checksum on each line.

    Without a path it keeps nothing. Unless it `is_lasting`, it is removed when its run ends.
    """

    def __init__(self, path: Path | None = None, is_lasting: bool = False) -> None:
        self._path, self._is_lasting = path, is_lasting
        self._file: BinaryIO | None = None
        if path:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            self._file = os.fdopen(descriptor, "ab", buffering=0)

    def read(self, prompts: Sequence[str]) -> dict[str, Reply]:
        """The replies to any of these prompts. A damaged line is passed over."""
        wanted, found = {digest(prompt, 32): prompt for prompt in prompts}, {}
        for line in self._path.read_bytes().split(b"\n") if self._path else ():
            with suppress(ValueError, TypeError):
                checksum, name, *reply = orjson.loads(line)
                if checksum == digest([name, *reply]) and name in wanted:
                    found[wanted[name]] = Reply(*reply)
        return found

    def add(self, prompt: str, reply: Reply) -> None:
        if self._file:
            entry = [digest(prompt, 32), *astuple(reply)]
            # The line break comes first, so that a line that a kill cut short spoils no other.
            write_all(self._file, b"\n" + orjson.dumps([digest(entry), *entry]))

    def clear(self) -> None:
        if self._file:
            self._file.truncate(0)

    def end(self) -> None:
        self.close()
        if self._path and not self._is_lasting:
            self._path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._file:
            self._file.close()
