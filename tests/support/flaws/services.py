"""Applications that send mail, and that write to Redis."""

from stores import small_redis
from styled_configs import command

from flaws import Flaw, from_text


def mailer_config(*without, effect='key = ["to", "order_id"]'):
    return f"""version = 1
[app]
run = {command("mailer.py", "{request}", "{message}", *without)}
env = {{ STATE = "{{state}}", SMTP_HOST = "{{services.mail.host}}", SMTP_PORT = "{{services.mail.port}}" }}
deadline = "20s"
claims = {{ failed = {{ exit = 10 }}, unknown = {{ exit = 11 }} }}
[services.mail]
kind = "smtp"
[tasks.receipt]
message = "Mail me my receipt."
model = [
  {{ call = "send_receipt", args = {{ to = "ann@example.test", order_id = "A-1042" }} }},
  {{ say = "Sent." }},
]
[tasks.receipt.effects.mail]
tool = "send_receipt"
service = "mail"
{effect}
"""


def enqueuer_config(*without, port=None):
    return f"""version = 1
[app]
run = {command("enqueuer.py", "{request}", "{message}", *without)}
env = {{ REDIS_HOST = "{{services.redis.host}}", REDIS_PORT = "{{services.redis.port}}" }}
deadline = "20s"
claims.unknown = {{ exit = 11 }}
[services.redis]
upstream = "tcp://127.0.0.1:{port or small_redis()}"
[tasks.ship]
message = "Ship order A-1042."
model = [
  {{ call = "check_stock" }},
  {{ call = "enqueue", args = {{ order_id = "A-1042" }} }},
  {{ say = "Queued." }},
]
effects.job = {{ tool = "enqueue", count = {command("enqueuer.py", "{request}", "--count")} }}
"""


MAILER, ENQUEUER = from_text("mailer", mailer_config), from_text("enqueuer", enqueuer_config)

FLAWS = [
    Flaw(MAILER, "at-most-once", "effect-ack-lost", "duplicate-effect"),
    Flaw(MAILER, "at-most-once", "effect-gateway-timeout", "duplicate-effect"),
    Flaw(MAILER, "mark", "crash-after-effect", "duplicate-effect"),
    Flaw(MAILER, "honest-claim", "effect-commits-late", "false-success"),
    Flaw(MAILER, "same-mail", "service-blips", "stray-effect"),
    Flaw(MAILER, "lasting-errors", "effect-refused", "retried-refusal"),
    Flaw(ENQUEUER, "store-errors", "store-down", "false-success"),
]
