"""Small models with known opinions."""

from pace.learn.predict.domain import platform_of
from pace.learn.predict.forest import Forest
from pace.learn.predict.models import Models
from pace.learn.predict.source import Source
from pace.learn.predict.store import encode
from pace.machine.model import Machine
from pace.toolchain.target import Target

PLATFORM = platform_of(Target(), Machine(), "sse2")


def liking(feature, above=0.01, change=-0.5):
    """Options with more of the feature are faster by this logarithm."""
    return Forest((feature,), 0.0, ([0, above, 0.0, 2 * change],))


def models_with(platforms=(PLATFORM,), wins=(), ranges=None, **forests):
    return Models(forests, platforms, ranges or {}, (0.5, 2), wins)


def source_of(models, demanded=True):
    return Source("test.json", encode(models, {}), is_demanded=demanded)
