"""The peer of `streamnb learn` and `streamnb classify --file`.

python benchmarks/fasttext_script.py learn TRAIN.txt
python benchmarks/fasttext_script.py classify MODEL.bin LINES.txt
"""

import sys
from itertools import islice

import fasttext

BATCH = 1_000


def learn(train: str) -> None:
    model = fasttext.train_supervised(train, epoch=25, wordNgrams=2, dim=50, thread=1, verbose=0)
    print(len(model.labels))


def classify(model_path: str, lines_path: str) -> None:
    model = fasttext.load_model(model_path)
    with open(lines_path, encoding="utf-8") as lines:  # noqa: PTH123
        while batch := list(islice(lines, BATCH)):
            labels, chances = model.predict([line[:-1].lower() for line in batch])
            answers = zip(labels, chances, batch, strict=True)
            sys.stdout.write(
                "".join([f"{best[0][9:]} {chance[0]:.4f}  {line}" for best, chance, line in answers])
            )


if __name__ == "__main__":
    {"learn": learn, "classify": classify}[sys.argv[1]](*sys.argv[2:])
