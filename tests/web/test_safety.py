import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.config import Settings
from streamnb.errors import ConfigError
from streamnb.store.local_server import LocalServer
from streamnb.web.server import listen, serving
from tests.rig import MODEL, wait_for

EXAMPLE = {"text": "refund", "label": "billing"}
BEYOND_A_SCHEMA = ("unknown_label", "no_tokens", "unreadable_file", "too_large")
"""These depend on the model, on a file's content, or on a length in bytes."""


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_beyond_this_machine_it_needs_a_token():
    for host in ("0.0.0.0", "::", "", "example.test"):
        with pytest.raises(ConfigError, match="STREAMNB_TOKEN"):
            listen(Settings.load(), host, 0)
    with pytest.raises(ConfigError, match="could teach"):
        listen(Settings.load(token="same", read_token="same"), "127.0.0.1", 0)


def test_every_route_needs_the_token_and_a_read_token_changes_nothing(open_site):
    _, rig, http = open_site(token="teach-me", read_token="read-me", worker=False)
    routes = [
        (method, path) for path, one in http.get("/openapi.json").json()["paths"].items() for method in one
    ]
    before = rig.everything()

    def statuses(headers):
        return {
            (method, path): http.request(
                method, path.replace("{id}", "classify"), headers=headers
            ).status_code
            for method, path in routes
            if path != "/results" or "read-me" not in str(headers)
        }

    for headers in ({}, bearer("wrong"), {"Authorization": "Bearer"}):
        assert {path for (_, path), status in statuses(headers).items() if status != 401} == {
            "/healthz",
            "/readyz",
        }
    allowed = {
        path
        for (method, path), status in statuses(bearer("read-me")).items()
        if method != "get" and status != 403
    }
    assert allowed == {"/classify", "/model/parse"}
    assert http.post("/models/desk/examples", json=EXAMPLE, headers=bearer("read-me")).status_code == 403
    assert {key: held for key, held in rig.everything().items() if "{desk}" in key} == before
    assert [
        http.get("/access", headers=bearer(token)).json()["can_teach"] for token in ("read-me", "teach-me")
    ] == [False, True]
    assert http.post("/model/parse?token=read-me", json={"text": "a"}).status_code == 200
    assert http.get("/examples?token=teach-me").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test"},
        {"Host": "localhost.rebound.test:8000", "Origin": "http://localhost.rebound.test:8000"},
        {"Origin": "https://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_site_can_neither_read_nor_teach(site, headers):
    replies = [
        site.http.get("/examples", headers=headers),
        site.http.post("/examples", json=EXAMPLE, headers=headers),
    ]
    assert ([reply.status_code for reply in replies], site.rig.length("feedback")) == ([403, 403], 0)


def test_its_own_page_and_a_named_proxy_can(open_site):
    site = open_site(allowed_hosts="desk.test")
    for headers in (
        {"Origin": site.url},
        {"Host": "desk.test:443"},
        {"Origin": "https://desk.test"},
        {"Host": "[::1]:9"},
    ):
        assert site.http.post("/examples", json=EXAMPLE, headers=headers).status_code == 200
    policy = site.http.get("/status").headers["content-security-policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_an_oversize_body_is_refused_before_it_is_sent(site):
    address = urlsplit(site.url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(b"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    for path in ("/classify", "/messages"):
        assert site.http.post(path, content=(b" " * 2**20 for _ in range(17))).status_code == 413


def test_a_flood_of_items_is_refused_at_once(site):
    def many(item, count):
        return ",".join([item] * count)

    def keys(count):
        return ",".join(f'"{number:x}":""' for number in range(count))

    site.http.post("/classify", json={"text": "warm up"})
    for path, body, status, field in [
        ("/classify", f'{{"text":[{many("1", 4_000_000)}]}}', 413, "text"),
        ("/classify", "[" + many('"a"', 4_000_000) + "]", 413, "text"),
        ("/classify", f"[{many('[[[[]]]]', 400_000)}]", 413, "text"),
        ("/classify", f'{{"text":[{many("1", 400_000)}]}}', 422, "text"),
        ("/classify", f"[{many('1', 400_000)}]", 413, "text"),
        ("/classify", f'{{"values":{{{keys(400_000)}}}}}', 413, "values"),
        (
            "/classify",
            json.dumps({"text": [""] * 10_000, "values": dict.fromkeys(range(99), 1)}),
            413,
            "values",
        ),
        ("/messages", f"{{{keys(1_000_000)}}}", 413, None),
        ("/messages", f"{{{keys(180_000)}}}", 422, "0"),
        ("/examples", f'{{"label":"a",{keys(180_000)}}}', 422, "0"),
        ("/examples", f'{{"label":"a","values":{{{keys(180_000)}}}}}', 413, "values"),
    ]:
        started = time.process_time()
        reply = site.http.post(path, content=body)
        assert (reply.status_code, reply.json().get("field")) == (status, field), body[:40]
        assert time.process_time() - started < 1.5, body[:40]


def test_the_largest_lawful_bodies_pass(site):
    assert site.http.post("/messages", json={"text": "\x01" * 256 * 1024}).status_code == 202
    assert len(site.http.post("/classify", json=['a, [b] \\"{' * 20] * 10_000).json()) == 10_000


def test_stopping_tells_each_waiting_request_what_to_do(real_rig, caplog):
    real_rig.init()
    config = Settings.load(redis_url=real_rig.url, model=MODEL)
    rows = "text,label\n" + "".join(f"row {number},l{number % 2}\n" for number in range(300_000))
    with ThreadPoolExecutor() as threads, httpx.Client(timeout=60) as http, socket.socket() as slow:
        # Given an upload under way, a body half sent, and a message that no worker answers
        with serving(config, listener := listen(config, "127.0.0.1", 0)) as url:
            slow.connect(listener.getsockname())
            slow.sendall(b"POST /examples HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
            upload = threads.submit(http.post, f"{url}/examples/upload?name=a.csv", content=rows)
            sent = threads.submit(http.post, f"{url}/messages?wait=true", json={"id": "m", "text": "a"})
            wait_for(lambda: real_rig.length("messages") and real_rig.redis.hlen(real_rig.key("ledger")))

        # When the server has stopped, then only the message must not be sent again
        assert (upload.result().status_code, slow.recv(12)) == (503, b"HTTP/1.1 503")
        [(entry, _)] = real_rig.redis.xrange(real_rig.key("messages"))
        problem = sent.result().json()
        assert (sent.result().status_code, problem["id"], problem["entry"]) == (504, "m", entry.decode())
    assert "Traceback" not in caplog.text


def test_redis_down_is_503_until_it_is_back(server_program, tmp_path):
    redis = LocalServer(tmp_path)
    redis.start()
    config = Settings.load(redis_url=redis.url)
    try:
        with (
            serving(config, listen(config, "127.0.0.1", 0)) as url,
            httpx.Client(base_url=url, timeout=60) as http,
        ):

            def statuses():
                reads = [http.get(path) for path in ("/healthz", "/readyz", "/metrics", "/examples")]
                return [one.status_code for one in (*reads, http.post("/classify", json={"text": "a"}))]

            assert statuses() == [200] * 5
            redis.stop()
            assert statuses() == [200, 503, 503, 503, 503]
            redis.start()
            assert statuses() == [200] * 5
    finally:
        redis.stop()


def test_the_api_does_what_its_description_says(site):
    site.rig.client.receipt(site.rig.client.feedback(**EXAMPLE))
    schema = schemathesis.openapi.from_dict(site.http.get("/openapi.json").json()).exclude(path="/results")
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=12)
            @given(st.one_of(operation.as_strategy(generation_mode=mode), st.none()))
            def call(case):
                if case:
                    reply = case.call(base_url=site.url)
                    if reply.status_code not in (413, 422) or reply.json()["code"] not in BEYOND_A_SCHEMA:
                        case.validate_response(reply)

            call()


@pytest.mark.parametrize("model", ["", "/models/desk"])
def test_a_wrong_method_is_told_the_right_ones(site, model):
    allowed = [site.http.patch(model + path).headers["allow"] for path in ("/examples", "/messages/a/label")]
    assert allowed == ["POST, GET", "PUT, DELETE"]
