import gzip
import json
import random
import subprocess
import sys
import threading
import time

import pytest

from chat_server import completion, serving
from clonetk import DataError, UsageError
from clonetk.models.chat.api import ApiChat, Endpoint, Reply

KEY = "sk-made-up-for-this-test"
OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached."


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def ask(server, prompts=("a",), **options):
    return list(ApiChat(server.url, "tiny", **options).replies(prompts))


def shout(prompt, request):
    return prompt.upper()


def api_error(message, param=None, code=None):
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return 400, {"error": error}


def in_turn(*answers):
    remaining = iter(answers)
    return lambda prompt, request: next(remaining)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_request_follows_the_protocol(ending):
    with serving(shout) as server:
        server.url += ending
        assert ask(server, ["हाँ"], seed=3, max_tokens=9) == [Reply("हाँ", "ok")]
    [request] = server.seen
    assert KEY not in str(request.pop("headers"))
    assert request == {
        "path": "/v1/chat/completions",
        "model": "tiny",
        "messages": [{"role": "user", "content": "हाँ"}],
        "temperature": 0,
        "max_tokens": 9,
        "seed": 3,
    }


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (completion(None, refusal="Not that."), Reply("Not that.", "refused")),
        (completion("Half", "content_filter"), Reply("", "refused")),
        ((400, {"error": {"code": "content_filter", "message": "No."}}), Reply("No.", "refused")),
        (api_error("Flagged.", code="invalid_prompt"), Reply("Flagged.", "refused")),
        (api_error(OUTPUT_LIMIT), Reply("", "truncated")),
        (api_error(OUTPUT_LIMIT, "max_tokens"), Reply("", "truncated")),
        (completion(" \n"), Reply("", "empty")),
        (completion(None), Reply("", "empty")),
        (completion("Half", "length"), Reply("Half", "truncated")),
        (completion("<think>Hm, so", "length"), Reply("", "truncated")),
        (completion("<think>Hm.</think>\nYes"), Reply("Yes", "ok")),
        (completion("Half", "model_length"), Reply("Half", "truncated")),
        (completion("[THINK]Hm.[/THINK]Yes"), Reply("Yes", "ok")),
        (completion("[THINK]Hm, so", "length"), Reply("", "truncated")),
        (completion("<|channel|>analysis Hm.<|channel|>final<|message|>Yes"), Reply("Yes", "ok")),
        (completion([{"type": "text", "text": "Yes"}]), Reply("Yes", "ok")),
    ],
)
def test_each_kind_of_reply_is_recorded_and_cached_as_such(answer, reply):
    with serving(in_turn(answer)) as server:
        assert ask(server, cache=True) == ask(server, cache=True) == [reply]


def test_replies_keep_their_order_and_concurrency_is_bounded():
    together, flying, most = threading.Barrier(3, timeout=20), set(), []

    def answer(prompt, request):
        flying.add(prompt)
        together.wait()
        most.append(len(flying))
        together.wait()
        flying.remove(prompt)
        return prompt.upper()

    with serving(answer) as server:
        replies = ask(server, "abcdefghi", concurrency=3)
    assert "".join(reply.text for reply in replies) == "ABCDEFGHI"
    assert max(most) == 3


def test_little_is_asked_ahead_of_the_reader():
    with serving(shout) as server:
        replies = ApiChat(server.url, "tiny", concurrency=2).replies(list(map(str, range(99))))
        next(replies)
        replies.close()
    assert len(server.seen) <= 5


def interrupt(server, prompts="abcd", answer=shout):
    """Ask until the server fails at the last prompt. It then answers every one."""
    server.answer = lambda prompt, _: (404, {}) if prompt == prompts[-1] else answer(prompt, _)
    with pytest.raises(DataError, match="404"):
        ask(server, prompts, concurrency=1)
    server.answer = answer
    server.seen.clear()


def asked(server):
    return "".join(sorted(request["messages"][0]["content"] for request in server.seen))


def texts(replies):
    return "".join(reply.text for reply in replies)


def cached(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*-*/*") if path.stat().st_size]


def test_an_interrupted_run_asks_for_the_rest_and_checks_one_reply(tmp_path):
    with serving(shout) as server:
        interrupt(server, "abacd")
        [journal] = cached(tmp_path)
        assert journal.stat().st_mode & 0o077 == journal.parent.stat().st_mode & 0o077 == 0
        assert texts(ask(server, "abacd")) == "ABACD"
    assert asked(server) == "ad" and not cached(tmp_path)


def test_a_finished_run_is_reused_only_when_asked(tmp_path):
    with serving(in_turn(*"1234")) as server:
        assert next(ApiChat(server.url, "tiny").replies(["a"])).text == "1"
        assert texts(ask(server, cache=False)) == "2" and not cached(tmp_path)
        assert texts(ask(server, cache=True) + ask(server, cache=True) + ask(server)) == "334"


def test_another_checkpoint_does_not_finish_an_interrupted_run():
    with serving(shout) as server:
        interrupt(server)
        server.answer = lambda prompt, _: f"{prompt}!"
        assert texts(ask(server, "abcd")) == "a!b!c!d!"


def test_a_reader_that_left_early_leaves_nothing_for_another_checkpoint():
    with serving(shout) as server:
        replies = ApiChat(server.url, "tiny").replies("abcd")
        next(replies)
        replies.close()
        server.answer = lambda prompt, _: prompt
        assert texts(ask(server, "abcd")) == "abcd"


def test_a_server_that_varies_its_words_is_judged_by_its_models_name():
    def varying(name):
        return lambda *_: completion(f"{name}{next(numbers)} ") | {"model": name}

    for name, expected in (("old", "old0old1old2old5"), ("new", "new4new5new6new7")):
        numbers = iter(range(9))
        with serving(shout) as server:
            interrupt(server, answer=varying("old"))
            server.answer = varying(name)
            assert texts(ask(server, "abcd", concurrency=1)) == expected


def test_two_runs_at_once_share_no_replies(tmp_path):
    script = """
import sys, clonetk
print(*(reply.text for reply in clonetk.ApiChat(sys.argv[1], "tiny").replies("ab")))
"""
    with serving(in_turn(*"123456")) as server:
        first = ApiChat(server.url, "tiny").replies("ab")
        one = next(first)
        second = subprocess.check_output([sys.executable, "-c", script, server.url], text=True)
        assert cached(tmp_path)
        assert sorted([*texts([one, *first]), *second.split()]) == list("1234")
    assert not list((tmp_path / "cache").glob("*/*"))


def test_a_damaged_entry_is_asked_again(tmp_path):
    with serving(shout) as server:
        ask(server, "abc", cache=True)
        [journal], rng = cached(tmp_path), random.Random(0)
        whole = journal.read_bytes()
        damaged = [whole.replace(b'"B"', b'"X"'), whole[:-9]]
        for place in rng.sample(range(len(whole)), 4):
            damaged.append(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        for data in damaged:
            journal.write_bytes(data)
            server.seen.clear()
            assert texts(ask(server, "abc", cache=True)) == "ABC"
            assert 1 <= len(server.seen) <= 2


def test_a_retry_waits_as_long_as_it_was_told():
    with serving(in_turn((429, {}, {"Retry-After": "1"}), "late")) as server:
        began = time.monotonic()
        assert ask(server) == [Reply("late", "ok")]
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize(
    ("answer", "requests", "message"),
    [
        ((503, {"error": {"message": "busy"}}), 2, "busy.*after 2 attempts"),
        ((404, {"detail": "no such model"}), 1, "no such model.*Check --model"),
        ((429, {"error": {"code": "insufficient_quota", "message": "pay"}}), 1, "quota"),
        ((429, {}, {"Retry-After": "86400"}), 1, "Retry-After.*86400"),
        ((307, {}, {"Location": "/elsewhere"}), 1, "307"),
        (api_error("max_tokens is too large", "max_tokens"), 1, "too large"),
        (api_error("Unsupported model"), 1, "Unsupported model"),
        ((400, [{"error": {"code": 400, "message": "Bad key"}}]), 1, '400: "Bad key"'),
        ((502, b"<h1>Bad gateway</h1>"), 2, "Bad gateway"),
        ((200, b"<h1>Welcome</h1>"), 1, "not a chat completion.*Welcome"),
        (completion("Half", "abort"), 2, "broke off.*after 2 attempts"),
        ({"hello": "world"}, 1, "not a chat completion"),
    ],
)
def test_only_passing_failures_are_retried(answer, requests, message):
    with serving(lambda *_: answer) as server, pytest.raises(DataError, match=message):
        ask(server, retries=1)
    assert len(server.seen) == requests


def test_a_silent_server_times_out():
    done = threading.Event()
    with serving(lambda *_: done.wait(20)) as server, pytest.raises(DataError, match="--timeout"):
        ask(server, timeout=0.05, retries=0)
    done.set()


def test_a_server_that_trickles_times_out():
    with serving(shout) as server, pytest.raises(DataError, match="--timeout"):
        server.pause = 0.02
        ask(server, timeout=0.3, retries=0)


def test_parameters_that_a_reasoning_model_refuses_are_given_up(caplog):
    def answer(prompt, request):
        for name in {"max_tokens", "temperature"} & request.keys():
            return 400, {"error": {"param": name, "code": "unsupported_parameter"}}
        return str(request["max_completion_tokens"])

    with serving(answer) as server:
        assert ask(server, retries=0, max_tokens=7) == [Reply("7", "ok", "temperature")]
    assert "takes no temperature" in caplog.text


def test_no_secret_is_ever_written(tmp_path):
    said = f"{KEY} for me:my-password at /v1?token=hidden%2Fwords"
    options = {"key_variable": "OPENAI_API_KEY", "cache": True}
    with serving(in_turn(f"Yours is {KEY}", (401, {"error": said}))) as server:
        server.url = server.url.replace("//", "//me:my-password@") + "?token=hidden%2Fwords"
        assert ask(server, **options) == [Reply("Yours is [key]", "ok")]
        with pytest.raises(DataError, match=r"Check the key in \$OPENAI_API_KEY") as error:
            ask(server, "b", **options)
    written = str(error.value) + "".join(path.read_text() for path in cached(tmp_path))
    assert not any(secret in written for secret in (KEY, "hidden", "my-password"))


def test_another_server_gets_a_key_only_when_its_variable_is_named():
    with serving(in_turn((401, {}), "in")) as server:
        with pytest.raises(DataError, match=r"No key was sent.*--key-variable"):
            ask(server)
        ask(server, key_variable="OPENAI_API_KEY")
        with pytest.raises(UsageError) as error:
            ask(server, key_variable=KEY)
    assert [seen["headers"]["Authorization"] for seen in server.seen] == [None, f"Bearer {KEY}"]
    assert KEY not in str(error.value)


@pytest.mark.parametrize(
    ("url", "gets_key"),
    [
        ("https://api.openai.com/v1", True),
        ("https://API.OpenAI.com:443/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@other.example/v1", False),
        ("https://other.example/api.openai.com", False),
    ],
)
def test_openais_key_goes_only_to_its_own_host(url, gets_key):
    # The client is only built. Nothing is sent.
    with Endpoint(url, None, 1, 0).connect() as sdk:
        assert (KEY in str(sdk._client.headers.raw)) == gets_key


def test_a_url_needs_a_scheme():
    with pytest.raises(UsageError, match="not a URL"):
        ApiChat("v1", "tiny")


def test_a_failure_inside_a_200_is_tried_again_and_a_stand_in_key_stays_a_word(monkeypatch):
    monkeypatch.setenv("STAND_IN", "anything")
    answers = in_turn(completion("", "error"), "Hm.</think>It is anything but easy.")
    with serving(answers) as server:
        assert ask(server, key_variable="STAND_IN") == [Reply("It is anything but easy.", "ok")]


AZURE = api_error("Unsupported parameter: 'temperature' is not supported here.", "temperature")
UNKNOWN_SEED = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
GEMINI = 400, [{"error": {"code": 400, "message": UNKNOWN_SEED, "status": "INVALID_ARGUMENT"}}]


@pytest.mark.parametrize(("name", "rejection"), [("temperature", AZURE), ("seed", GEMINI)])
def test_a_rejected_parameter_is_left_out_from_then_on(name, rejection, caplog):
    with serving(lambda prompt, request: rejection if name in request else prompt) as server:
        replies = ask(server, "ab", retries=0, concurrency=1)
    assert replies == [Reply("a", "ok", name), Reply("b", "ok", name)]
    optional = {"temperature", "seed", "max_tokens"}
    sent = [optional & request.keys() for request in server.seen]
    assert sent == [optional, optional - {name}, optional - {name}]
    assert caplog.text.count(f"takes no {name}") == 1


def predicted(cli, server, *flags):
    example = {"input": "So it <mask>.", "target": "took root"}
    return cli("predict", "--api", server.url, "--model", "m", *flags, stdin=[example]).records[0]


def test_a_refused_temperature_makes_it_another_run(cli):
    with serving(lambda *_: "took root") as server:
        usual = predicted(cli, server)
        server.answer = lambda _, request: AZURE if "temperature" in request else "took root"
        fresh, reused = predicted(cli, server, "--cache"), predicted(cli, server, "--cache")
    assert fresh == reused and len(server.seen) == 3
    assert "|refused:temperature|" in fresh["signature"] and "refused" not in usual["signature"]
    assert fresh["setting_refused"] == "temperature" and fresh["run"] != usual["run"]


def test_replies_at_two_temperatures_are_not_one_run():
    answers = in_turn("one", AZURE, "two")
    with serving(answers) as server, pytest.raises(DataError, match="temperature for only some"):
        ask(server, "ab", concurrency=1)


def test_a_password_does_not_change_a_runs_name(cli):
    with serving(lambda *_: "took root") as server:
        plain = predicted(cli, server)
        server.url = server.url.replace("//", "//me:pw@")
        assert predicted(cli, server) == plain


def test_reasoning_that_is_cut_off_is_no_answer(cli):
    thought = "Maybe: So it took root. Or else"
    with serving(in_turn(completion(thought, "length"), f"{thought}</think>took root")) as server:
        cut, whole = predicted(cli, server), predicted(cli, server)
    assert (cut["prediction"], cut["cut_off"], cut["reply"]) == ("", True, thought)
    assert whole["prediction"] == "took root" and "cut_off" not in whole


def test_a_rejection_that_goes_on_is_an_error():
    with serving(lambda *_: AZURE) as server, pytest.raises(DataError, match="temperature"):
        ask(server)
    assert len(server.seen) == 2


def test_the_environment_adds_nothing_and_diverts_nothing(monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "the-other-key")
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    with serving(shout) as server, serving(shout) as elsewhere:
        for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        ask(server, key_variable="OTHER_KEY")
        server.answer = lambda *_: (307, {}, {"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(DataError, match="307"):
            ask(server, "b")
    headers = server.seen[0]["headers"]
    assert headers["Authorization"] == "Bearer the-other-key"
    assert "ambient" not in str(headers) and not elsewhere.seen


def test_a_query_and_a_password_in_the_url_are_sent():
    with serving(shout) as server:
        server.url = server.url.replace("//", "//me:pw@") + "/chat/completions?api-version=1&a=%2F"
        ask(server)
    assert server.seen[0]["path"] == "/v1/chat/completions?api-version=1&a=%2F"
    assert server.seen[0]["headers"]["Authorization"] == "Basic bWU6cHc="


def test_a_compressed_answer_is_read_and_a_huge_one_refused(monkeypatch):
    packed = gzip.compress(json.dumps(completion("é" * 99)).encode())
    with serving(lambda *_: (200, packed, {"Content-Encoding": "gzip"})) as server:
        assert ask(server) == [Reply("é" * 99, "ok")]
        monkeypatch.setattr("clonetk.models.chat.api.MAX_LINE", 99)
        with pytest.raises(DataError, match="larger than the limit"):
            ask(server, "b")
