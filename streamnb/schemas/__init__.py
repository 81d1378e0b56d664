"""What goes into the streams and what comes out of them."""

from streamnb.schemas.answers import Explanation, Prediction, Pull, Receipt, Rejection, Result, Ticket
from streamnb.schemas.base import SAMPLES, Outcome, Queue, Reason, Role, Sample, Values
from streamnb.schemas.inputs import Feedback, Message
from streamnb.schemas.metrics import LabelMetrics, Metrics
from streamnb.schemas.reports import Alert, Conversation, Health, Reply, ReviewItem

__all__ = [
    "SAMPLES",
    "Alert",
    "Conversation",
    "Explanation",
    "Feedback",
    "Health",
    "LabelMetrics",
    "Message",
    "Metrics",
    "Outcome",
    "Prediction",
    "Pull",
    "Queue",
    "Reason",
    "Receipt",
    "Rejection",
    "Reply",
    "Result",
    "ReviewItem",
    "Role",
    "Sample",
    "Ticket",
    "Values",
]
