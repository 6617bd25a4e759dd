"""An application on Managed Agents, and one that falls back from OpenAI to Anthropic."""

from frameworks import Client
from managed_configs import style_config

from flaws import Flaw, from_text

FALLS_BACK = Client("falls-back", "falls_back.py", warm=("openai", "anthropic"), vendor="anthropic")


def managed_config(*without):
    return style_config("gives_up" if without else "stream_first", app="claims.failed = { exit = 10 }")


def fallback_config(*without):
    return FALLS_BACK.config(False).replace('"whole"', f'"{" ".join(without)}"')


MANAGED = from_text("managed", managed_config)
FALLBACK = from_text("fallback", fallback_config)

FLAWS = [
    Flaw(MANAGED, "wait-for-retry", "turn-retried", "false-failure"),
    Flaw(FALLBACK, "convert", "provider-outage", "refused-fallback"),
    Flaw(FALLBACK, "carry", "provider-outage", "duplicate-effect"),
]
