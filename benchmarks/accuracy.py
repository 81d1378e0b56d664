"""Scores the default recipe on each set's test part: python benchmarks/accuracy.py DATA_FOLDER"""

import argparse
from pathlib import Path
from statistics import fmean

from datasets import ACCURACY_SETS, read
from sklearn.metrics import f1_score

from streamnb import NaiveBayes


def macro_f1(folder: Path) -> float:
    model = NaiveBayes()
    model.learn_many(*read(folder / "train.jsonl"))
    texts, truths = read(folder / "test.jsonl")
    answers = [label or "" for label in model.predict_many(texts)]
    return 100 * f1_score(truths, answers, labels=sorted(set(truths)), average="macro")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    scores = {name: macro_f1(data / name) for name in ACCURACY_SETS}
    print("| Set | Macro-F1 |\n|---|--:|")
    for name, score in {**scores, "Mean": fmean(scores.values())}.items():
        print(f"| {name} | {score:.1f} |")
