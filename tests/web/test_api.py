import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamnb import Client, Recipe
from streamnb.store.connection import Connection
from streamnb.store.erasure import Subject
from streamnb.store.models import delete_model
from streamnb.worker.erasing import forget
from tests.rig import MODEL, wait_for


@pytest.fixture
def http(rig, open_site):
    rig.teach()
    return open_site(rig).http


def events(http, count, **options):
    found = []
    with http.stream("GET", "/results", **options) as response:
        for line in response.iter_lines():
            if line.startswith("id: "):
                position = line[4:]
            if line.startswith("data: "):
                found.append({"position": position, **json.loads(line[6:])})
            if len(found) == count:
                return found
    return found


def test_classify_takes_a_text_or_a_list(http):
    one = http.post("/classify", json={"text": "my refund"}).json()
    assert (one["label"], list(one["probabilities"]), "explanation" in one) == (
        "billing",
        ["billing", "delivery"],
        False,
    )
    for body in (["my refund", {"text": "late"}], {"text": ["my refund", "late"]}):
        assert http.post("/classify", json=body).json()[0] == one
    for options in (
        {"json": {"text": "late", "explain": True}},
        {"json": {"text": "late"}, "params": {"explain": "true"}},
    ):
        assert http.post("/classify", **options).json()["explanation"]["words"][0]["name"] == "late"
    assert http.post("/classify", json=[]).json() == []
    assert (
        http.post("/classify", content='{"text": "late"}', headers={"content-type": "text/plain"}).json()[
            "label"
        ]
        == "delivery"
    )


def test_only_what_asks_is_explained_and_at_most_a_hundred(http):
    answers = http.post(
        "/classify", json=["refund"] * 200 + [{"text": "late", "explain": True}, "card"]
    ).json()
    assert [(at, one["label"]) for at, one in enumerate(answers) if "explanation" in one] == [
        (200, "delivery")
    ]
    assert [
        http.post("/classify?explain=true", json=texts).status_code
        for texts in (["late"] * 100, ["late"] * 101, ["late " * 30_000] * 2)
    ] == [200, 413, 413]


def test_filters_take_aliases(rig, open_site):
    rig.init(aliases={"bill": "billing"})
    rig.teach()
    http = open_site(rig).http
    http.post("/messages?wait=true", json={"id": "m", "text": "refund"})
    http.put("/messages/m/label", json={"label": "bill"})

    assert http.get("/examples?label=Bill").json()["total"] == 2
    assert http.get("/metrics/history?label=bill").json()[-1]["precision"] > 0
    assert [one["id"] for one in http.get("/metrics/cell?true=bill&served=bill").json()] == ["m"]
    assert events(http, 1, params={"label": "bill", "recent": 1})[0]["id"] == "m"
    assert http.get("/words?label=bill").json()[0]["label"] == "billing"


def test_a_label_that_quotes_an_earlier_edit_is_scored_against_that_edit(http):
    for text in ("refund", "late"):
        http.post("/messages?wait=true", json={"id": "m", "text": text})
    http.put("/messages/m/label", json={"label": "billing", "text": "refund"})
    [example] = http.get("/metrics/cell?true=billing&served=billing").json()
    assert example["text"] == "refund"


def test_concurrent_requests_get_their_own_answers_at_the_version_of_their_receipt(http):
    def teach_and_ask(number):
        text = f"word{number} only{number}"
        receipt = http.post("/examples", json={"text": text, "label": f"l{number}"}).json()
        refused = http.post("/classify", json={"text": "x" * 300_000}).status_code
        answer = http.post("/classify", json={"text": text}).json()
        return answer["label"], answer["version"] >= receipt["version"], refused

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(teach_and_ask, range(24))) == [
            (f"l{number}", True, 413) for number in range(24)
        ]


@pytest.mark.parametrize("name", ["t1", "a/b c?é", "x/label", "a\nb\n"])
def test_a_message_is_sent_found_labelled_and_retracted(http, name):
    path = f"/messages/{quote(name, safe='')}"
    result = http.post(
        "/messages?wait=true", json={"id": name, "text": "late refund of my card", "author": "c1"}
    ).json()
    found = http.get(path).json()
    assert found == {**result, "status": "answered", "text": "late refund of my card", "author": "c1"}

    receipt = http.put(f"{path}/label", json={"label": "Delivery", "by": "qa"}).json()
    assert (receipt["outcome"], receipt["now"], http.get(path).json()["true_label"]) == (
        "learned",
        "delivery",
        "delivery",
    )
    [example] = http.get("/metrics/cell", params={"true": "delivery", "served": "billing"}).json()
    assert (example["id"], example["by"]) == (name, "qa")

    later = http.put(f"{path}/label", json={"label": "other", "by": "trainee"}).json()
    since = {"by": "trainee", "since": later["entry"].partition("-")[0]}
    assert http.delete(f"{path}/label", params=since).json()["label"] == "delivery"
    assert http.delete(f"{path}/label").json()["outcome"] == "retracted"


def test_each_message_of_a_batch_is_found_with_its_own_result(rig, open_site):
    rig.teach()
    entries = [rig.send(text) for text in ("refund", "late", "zzz") * 30]
    rig.drain()
    http = open_site(rig, worker=False).http
    results = {one["id"]: one for one in rig.read("results")}
    for entry in entries[::7]:
        assert f"{http.get(f'/messages/{entry}').json()['confidence']:.4f}" == results[entry]["confidence"]


def test_with_no_worker_a_message_waits(rig, open_site):
    http = open_site(rig, worker=False).http
    queued = http.post("/messages", json={"text": "hello"})
    assert (queued.status_code, http.get(f"/messages/{queued.json()['id']}").json()["status"]) == (
        202,
        "waiting",
    )
    late = http.post("/messages?wait=true&timeout=1", json={"text": "hello", "id": "mine"})
    assert (late.status_code, "streamnb worker" in late.text, "mine" in late.text) == (504, True, True)
    assert http.get("/messages/unheard-of").status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("POST", "/classify", "{}", 422, "text"),
        ("POST", "/classify", '{"text": 5}', 422, "text"),
        ("POST", "/classify", '[{"text": "a"}, {"values": 1}]', 422, "1.values"),
        ("POST", "/classify", b"\xff", 422, "body"),
        ("POST", "/classify", '{"text": "\\ud800"}', 422, "body"),
        ("POST", "/messages", '{"text": "a", "role": "boss"}', 422, "role"),
        ("POST", "/messages", '{"text": "a", "id": "fb:1"}', 422, "id"),
        ("POST", "/messages", '{"txt": "a"}', 422, "txt"),
        ("POST", "/messages", '{"values": {"a": NaN}}', 422, "values"),
        ("POST", "/messages", '{"text": "\\ud800"}', 422, "text"),
        ("POST", "/messages", json.dumps({"text": "x" * 300_000}), 413, "text"),
        ("POST", "/messages", '{"values": {"a": true}}', 422, "values"),
        ("POST", "/classify?explain=maybe", '{"text": "a"}', 422, "explain"),
        ("POST", "/examples", '{"text": "a", "label": "a", "weight": true}', 422, "weight"),
        ("POST", "/examples", '{"text": "a"}', 422, "label"),
        ("POST", "/examples", '{"text": " ", "label": "a"}', 422, "text"),
        ("POST", "/examples", '{"text": "a", "label": "a", "weight": 0}', 422, "weight"),
        ("PUT", "/messages/nothing/label", '{"label": "a"}', 404, "id"),
        ("POST", "/models/nothing/classify", '{"text": "a"}', 404, None),
        ("GET", "/models/No%20Way/status", None, 404, None),
        ("POST", "/messages?timeout=0.5", '{"text": "a"}', 422, "timeout"),
        ("GET", "/examples?limit=0", None, 422, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_names_its_field(site, method, path, body, status, field):
    reply = site.http.request(method, path, content=body)
    assert (reply.status_code, reply.json().get("field")) == (status, field), reply.text
    assert site.rig.length("messages") == 0


def test_other_models_are_under_their_names_until_they_are_deleted(http, rig):
    with Client(rig.url, "spam") as client:
        client.init(Recipe(rules=[{"name": "prize", "label": "spam", "authors": "c9"}]))
    assert http.get("/models").json() == ["desk", "sentiment", "spam"]
    assert http.post("/models/sentiment/classify", json={"text": "awful"}).json()["label"] == "negative"
    assert http.post("/models/spam/classify", json={"text": "hi", "author": "c9"}).json()["rule"] == "prize"

    Connection(rig.url).perform(delete_model("spam"))
    assert [
        http.post(f"/models/spam/{path}", json={"text": "hi"}).status_code
        for path in ("classify", "messages")
    ] == [404, 404]


def test_rasas_shape(http):
    parsed = http.post("/model/parse", json={"text": "my refund", "message_id": "1"}).json()
    assert (parsed["text"], parsed["entities"], parsed["intent"]) == (
        "my refund",
        [],
        parsed["intent_ranking"][0],
    )
    assert [one["name"] for one in parsed["intent_ranking"]] == ["billing", "delivery"]
    assert http.post("/model/parse", json={"text": "zzz"}).json()["intent"]["name"] == "nlu_fallback"


def test_events_resume_where_they_stopped(http, rig):
    rig.client.results(rig.client.send_many(["refund 1", "late 2", "refund\n3"]))
    first, second = events(http, 2, params={"recent": 3})
    rig.send("late 4")

    resumed = events(http, 2, headers={"Last-Event-ID": second["position"]})

    assert [one["text"] for one in (first, second, *resumed)] == ["refund 1", "late 2", "refund\n3", "late 4"]
    filtered = events(http, 2, params={"label": "Delivery"}, headers={"Last-Event-ID": "0"})
    assert [one["text"] for one in filtered] == ["late 2", "late 4"]


def test_an_audit_message_hides_the_guess_and_counts_in_the_audit(rig, open_site):
    rig.init(audit_share=1)
    rig.teach()
    rig.send("refund now", id="m")
    rig.drain()
    http = open_site(rig).http
    assert http.get("/review").json() == {
        "audit": 1,
        "unsure": 0,
        "items": [{"id": "m", "text": "refund now", "queue": "audit"}],
    }
    taken = http.post("/review/next?queue=audit").json()
    assert ("guess" in taken, http.post("/review/next").status_code) == (False, 204)
    http.post("/review/put-back", json=taken)
    assert http.post("/review/next").json() == taken

    http.put("/messages/m/label", json={"label": "billing", "sample": "audit"})

    audit = http.get("/metrics/latest").json()["audit"]
    assert (audit["support"], audit["accuracy"]) == (1, 1)
    history = http.get("/metrics/history", params={"label": "billing"}).json()
    assert [point["precision_high"] for point in history if point["sample"] == "audit"] == [1]
    assert http.get("/metrics/history", params={"after": history[-1]["position"]}).json() == []


def test_a_file_is_uploaded_searched_and_looked_into(http):
    content = "Tickets\nBody;Queue\nPassword LOST;account\nlost card;billing\nno label;\n"
    refused = http.post("/examples/upload?name=../my.csv", content=content)
    assert (refused.status_code, refused.json()["detail"].startswith("../my.csv")) == (422, True)
    assert "Choose with `label_column`" in refused.json()["detail"]
    form = http.post("/examples/upload", files={"file": content})
    assert "--data-binary" in form.json()["detail"]

    summary = http.post("/examples/upload?name=my.csv&label_column=Queue", content=content).json()

    assert [summary[name] for name in ("rows", "learned", "refused")] + [summary["problems"][0]["line"]] == [
        3,
        2,
        1,
        5,
    ]
    found = http.get("/examples", params={"search": "lost", "offset": 1}).json()
    assert (found["total"], [one["text"] for one in found["examples"]]) == (2, ["Password LOST"])
    assert http.get("/examples?limit=1").json()["total"] == 4
    assert http.get("/words?label=billing&top=1").json() == [
        {"label": "billing", "feature": "card", "count": 2, "elsewhere": 0, "ratio": 3}
    ]
    assert http.get("/labels").json() == {"labels": ["account", "billing", "delivery"], "closed": False}


def test_prometheus_and_the_reports(http, rig):
    awkward = 'a"b\\c\nd'
    rig.send(id="no text")
    http.post("/messages?wait=true", json={"id": "m", "text": "refund"})
    http.put("/messages/m/label", json={"label": awkward})
    wait_for(lambda: http.get("/status/history").json())

    families = text_string_to_metric_families(http.get("/metrics").text)
    figures = {
        (one.name, one.labels.get("label")): one.value
        for family in families
        for one in family.samples
        if one.labels["model"] == "desk"
    }

    assert [
        figures[f"streamnb_{name}", None] for name in ("results_total", "errors_total", "backlog", "model_ok")
    ] == [1, 1, 0, 1]
    assert (figures["streamnb_recall", awkward], figures["streamnb_precision", "billing"]) == (0, 0)
    assert ("streamnb_precision", awkward) not in figures
    assert ([one["code"] for one in http.get("/errors").json()], http.get("/alerts").json()) == (
        ["missing_field"],
        [],
    )


def test_a_page_that_was_left_open_cannot_teach_what_was_erased(site):
    def label(text):
        return site.http.put("/messages/t1/label", json={"label": "billing", "text": text})

    site.http.post("/messages?wait=true", json={"id": "t1", "text": "my secret"})
    forget(Connection(site.rig.url), MODEL, Subject(ids={"t1"}))
    refused = label("my secret")
    assert (refused.status_code, refused.json()["code"], site.rig.length("feedback")) == (404, "forgotten", 0)

    site.http.post("/messages?wait=true", json={"id": "t1", "text": "another text"})
    assert [label(text).status_code for text in ("my secret", "another text")] == [404, 200]
