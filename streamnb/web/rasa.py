"""The route that stands in for Rasa's NLU server."""

from itertools import islice
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from streamnb.web.desks import ModelDesk

_RANKED = 10
_FALLBACK = "nlu_fallback"


class Utterance(BaseModel):
    text: str


class Intent(BaseModel):
    name: str
    confidence: float


class Parsed(BaseModel):
    text: str
    intent: Intent
    intent_ranking: list[Intent]
    entities: list[dict[str, Any]] = []


router = APIRouter(tags=["Classify"])


@router.post("/model/parse")
async def parse(desk: ModelDesk, utterance: Utterance) -> Parsed:
    """Classify a text, and reply as Rasa's NLU does. An abstention is the intent `nlu_fallback`."""
    answer = await desk.client.classify(utterance.text)
    best = islice(answer.probabilities.items(), _RANKED)
    ranking = [Intent(name=name, confidence=chance) for name, chance in best]
    if not answer.label:
        ranking.insert(0, Intent(name=_FALLBACK, confidence=1 - answer.confidence))
    return Parsed(text=utterance.text, intent=ranking[0], intent_ranking=ranking)
