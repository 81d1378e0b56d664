"""Compiles every kernel by using it once, so that an image or a read-only install starts at once."""

from streamnb import NaiveBayes
from streamnb.config import recipe_for
from streamnb.testing import fake_service
from streamnb.worker.backups import take_backup
from streamnb.worker.rebuild import change_recipe

# Enough words to make the tables grow.
TEXTS = [f"good word{number} 好" if number % 2 else f"bad word{number}" for number in range(2_000)]
LABELS = ["negative", "positive"] * 1_000
RULES = {
    "rules": [{"name": "legal", "label": "negative", "keywords": ["lawyer"]}],
    "bot_rules": [{"name": "help", "keywords": ["help"], "reply": "On it."}],
}

if __name__ == "__main__":
    for preset in ("default", "bernoulli", "textbook", "keywords"):
        model = NaiveBayes(recipe_for("any", preset))
        model.learn_many(TEXTS, LABELS)
        model.learn_one(TEXTS[0], LABELS[0])
        model.predict_many(TEXTS)
        model.predict_one(TEXTS[0])
        model.classify(TEXTS[0], explain=True)
        model.features(TEXTS[0])

    # The bot's kernel is compiled once for a model with rules, and once for one without.
    for rules in (RULES, {}):
        with fake_service("sentiment", recipe_for("sentiment").changed(rules)) as fake:
            for text, label in zip(TEXTS[:40], LABELS, strict=False):
                fake.client.feedback(fake.client.send(f"help {text}", conversation="any").id, label)
            fake.settle(timeout=600)
            connection = fake.client.connection
            change_recipe(connection, "sentiment", {"selected": ["good", "bad"], "selected_by": "df"})
            take_backup(connection, "sentiment")
            fake.client.classify(TEXTS[0], explain=True)
