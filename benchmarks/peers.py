"""What people build without streamnb: python benchmarks/peers.py NAME REDIS_URL TRAIN.jsonl

A peer trains, prints "ready", and then classifies the stream `in` into the stream `out`, as
consumer `c` of group `g`. None of them learns while it runs, or is safe against a double answer.
"""

import asyncio
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import redis
from datasets import read

Classifier = Callable[[list[str]], tuple[list[str], list[str]]]
"""Gives the labels and the confidences of a batch."""

BATCH = 1_000
PUBLISH = """
local entries = cmsgpack.unpack(ARGV[1])
local labels = cmsgpack.unpack(ARGV[2])
local confidences = cmsgpack.unpack(ARGV[3])
redis.call("XACK", KEYS[1], "g", unpack(entries))
for i = 1, #entries do
  redis.call("XADD", KEYS[2], "*", "id", entries[i], "label", labels[i], "confidence", confidences[i])
end
"""


def one_line(text: str) -> str:
    return text.lower().replace("\n", " ")


def write_for_fasttext(path: Path, texts: list[str], labels: list[str]) -> None:
    lines = (f"__label__{label} {one_line(text)}\n" for text, label in zip(texts, labels, strict=True))
    path.write_text("".join(lines), "utf-8")


def fasttext_model(texts: list[str], labels: list[str], **settings: float) -> Any:
    from fasttext import train_supervised

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        write_for_fasttext(path, texts, labels)
        return train_supervised(str(path), wordNgrams=2, thread=1, verbose=0, **settings)


def fasttext(texts: list[str], labels: list[str], **settings: float) -> Classifier:
    model = fasttext_model(texts, labels, **settings)

    def classify(batch: list[str]) -> tuple[list[str], list[str]]:
        best, chances = model.predict(list(map(one_line, batch)))
        return [names[0].removeprefix("__label__") for names in best], [f"{row[0]:.4f}" for row in chances]

    return classify


def tuned_fasttext(texts: list[str], labels: list[str]) -> Classifier:
    """Trained for longer, and given tokens that are split at punctuation and between Chinese characters."""

    def split(batch: list[str]) -> list[str]:
        return [
            " ".join(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+(?:'\w+)?|\S", text)) for text in batch
        ]

    classify = fasttext(split(texts), labels, epoch=25, lr=0.5, dim=50)
    return lambda batch: classify(split(batch))


def linear_svc(texts: list[str], labels: list[str]) -> Classifier:
    """A batch model on TF-IDF of words, pairs and runs of characters. It gives no confidence."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, characters), LinearSVC(random_state=0)).fit(texts, labels)
    return lambda batch: (model.predict(batch).tolist(), [])


def vader(texts: list[str]) -> list[str]:
    """Label by the thresholds that VADER's authors give."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyser = SentimentIntensityAnalyzer()
    scores = [analyser.polarity_scores(text)["compound"] for text in texts]
    return ["positive" if score >= 0.05 else "negative" if score <= -0.05 else "neutral" for score in scores]


def sklearn(texts: list[str], labels: list[str]) -> Classifier:
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    hashing = HashingVectorizer(ngram_range=(1, 2), n_features=2**18, norm=None, alternate_sign=False)
    model = make_pipeline(hashing, MultinomialNB()).fit(texts, labels)

    def classify(batch: list[str]) -> tuple[list[str], list[str]]:
        chances = model.predict_proba(batch)
        best = model.classes_[chances.argmax(axis=1)].tolist()
        return best, [f"{chance:.4f}" for chance in chances.max(axis=1).tolist()]

    return classify


def river_model(texts: list[str], labels: list[str]) -> Any:
    from river.feature_extraction import BagOfWords
    from river.naive_bayes import MultinomialNB

    model = BagOfWords() | MultinomialNB()
    for text, label in zip(texts, labels, strict=True):
        model.learn_one(text, label)
    return model


def river(texts: list[str], labels: list[str]) -> Classifier:
    model = river_model(texts, labels)

    def classify(batch: list[str]) -> tuple[list[str], list[str]]:
        best = [max(model.predict_proba_one(text).items(), key=lambda item: item[1]) for text in batch]
        return [label for label, _ in best], [f"{chance:.4f}" for _, chance in best]

    return classify


def no_model(_texts: list[str], _labels: list[str]) -> Classifier:
    """Costs nothing, and so shows the speed of the transport alone."""
    return lambda batch: (["positive"] * len(batch), ["0.9000"] * len(batch))


def pipeline(url: str, classify: Classifier) -> None:
    """Large batches through redis-py's pipeline."""
    client = redis.Redis.from_url(url, protocol=2)
    while True:
        for _, entries in client.xreadgroup("g", "c", {"in": ">"}, count=BATCH, block=1_000):
            ids = [entry for entry, _ in entries]
            answers = classify([fields[b"text"].decode() for _, fields in entries])
            writes = client.pipeline()
            for entry, label, confidence in zip(ids, *answers, strict=True):
                writes.xadd("out", {"id": entry, "label": label, "confidence": confidence})
            writes.xack("in", "g", *ids).execute()


def lua(url: str, classify: Classifier) -> None:
    """Unparsed replies, and one script with packed arguments for each batch."""
    client = redis.Redis.from_url(url, protocol=2)
    client.set_response_callback("XREADGROUP", lambda reply, **_: reply or [])
    publish = client.register_script(PUBLISH)
    while True:
        for _, entries in client.xreadgroup("g", "c", {"in": ">"}, count=BATCH, block=1_000):
            ids = [entry[0].decode() for entry in entries]
            answers = classify([entry[1][1].decode() for entry in entries])
            publish(["in", "out"], list(map(msgspec.msgpack.encode, (ids, *answers))))


def faststream(url: str, classify: Classifier) -> None:
    """A stream framework, with a handler for each message."""
    from faststream import FastStream
    from faststream.redis import RedisBroker, StreamSub

    broker = RedisBroker(url, logger=None)

    @broker.subscriber(stream=StreamSub("in", group="g", consumer="c", max_records=BATCH))
    async def handle(message: dict) -> None:
        [label], [confidence] = classify([str(message["text"])])
        await broker.publish({"label": label, "confidence": confidence}, stream="out")

    asyncio.run(FastStream(broker, logger=None).run())


PEERS = {
    "river+faststream": (river, faststream),
    "sklearn+pipeline": (sklearn, pipeline),
    "fasttext+pipeline": (fasttext, pipeline),
    "fasttext+lua": (fasttext, lua),
    "no-model+lua": (no_model, lua),
}

if __name__ == "__main__":
    name, url, train = sys.argv[1:]
    build, serve = PEERS[name]
    classifier = build(*read(Path(train)))
    print("ready", flush=True)
    serve(url, classifier)
