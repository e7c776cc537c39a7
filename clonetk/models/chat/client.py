"""Chat models, and the client for those behind the OpenAI chat protocol."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import astuple
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Protocol

import orjson

from clonetk.core import DataError, UsageError, digest, log
from clonetk.core.cache import cache_folder
from clonetk.core.writing import write_all
from clonetk.models.chat.reply import Reply as Reply

TIMEOUT = 120.0
CONCURRENCY = 4
RETRIES = 5
MAX_TOKENS = 512

_MOST_CHECKED = 3
"""How many of an interrupted run's replies are asked for again, at one for every twenty."""


class Chat(Protocol):
    def replies(self, prompts: Sequence[str]) -> Iterator[Reply]:
        """One reply for each prompt, in order, asked for only a little ahead of being read."""


class ApiChat:
    """A model behind `url`, such as http://localhost:8000/v1, asked at temperature 0.

    A call of `replies` keeps its replies until it has given the last, so that the same call after
    an interruption asks only for the rest. `cache=True` keeps them for good and reuses them
    unchecked, and `cache=False` keeps none. `key_variable` names the variable that holds the key;
    without it, only OpenAI's own host gets one, from OPENAI_API_KEY.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_variable: str | None = None,
        timeout: float = TIMEOUT,
        concurrency: int = CONCURRENCY,
        retries: int = RETRIES,
        max_tokens: int = MAX_TOKENS,
        seed: int | None = 0,
        cache: bool | None = None,
    ) -> None:
        from clonetk.models.chat.endpoint import Endpoint

        if timeout <= 0 or concurrency < 1 or retries < 0 or max_tokens < 1:
            cause = "the time-out, concurrency and token limit must be above 0, and retries from 0"
            raise UsageError(cause)
        self._endpoint: Endpoint = Endpoint(url, key_variable, timeout, retries)
        self.public_url = self._endpoint.public_url
        self.settings = {"model": model, "temperature": 0, "max_tokens": max_tokens, "seed": seed}
        self._concurrency, self._cache = concurrency, cache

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
            elif known and not self._still_gives(known):
                log.info("The server no longer replies as in the interrupted run; starting afresh.")
                unfinished.clear()
                known = {}
            yield journal, known

    def _still_gives(self, known: dict[str, Reply]) -> bool:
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
