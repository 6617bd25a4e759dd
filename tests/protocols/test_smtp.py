"""The mail service: its protocol through `serve`, and its verdicts."""

import json
import smtplib
import socket
import ssl
import subprocess
from contextlib import contextmanager
from email.message import EmailMessage
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from binary import PATH, ROOT, drill_text
from flaws.services import mailer_config
from serving import CONFIG, serving
from styled_configs import blind_spots, finds, passes, scenario

SHOP, ANN = "shop@example.test", "ann@example.test"


class Sink:
    def __init__(self, process):
        printed = dict(process.stdout.readline().strip().split("=", 1) for _ in range(3))
        self.address = "127.0.0.1", urlsplit(printed["services.mail"]).port
        self.list, self.ca, self.process = (
            printed["services.mail.messages"],
            printed["SSL_CERT_FILE"],
            process,
        )

    def connect(self):
        return smtplib.SMTP(*self.address, "app.test", timeout=60)

    def trusting(self):
        return ssl.create_default_context(cafile=self.ca)

    def messages(self, query=""):
        with urlopen(f"{self.list}?{query}") as reply:
            return json.load(reply)["data"]


@contextmanager
def mail_service(folder, *arguments, kind="smtp"):
    with serving(folder, *arguments, config=f'{CONFIG}[services.mail]\nkind = "{kind}"\n') as (process, _):
        yield Sink(process)


@pytest.fixture
def sink(tmp_path):
    with mail_service(tmp_path) as sink:
        yield sink


def test_a_message_is_decoded_into_fields(sink):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Bcc"] = f"Shop <{SHOP}>", f"Ann <{ANN}>", "audit@example.test"
    mail["Subject"], mail["Reply-To"], mail["X-Order"] = "Rückerstattung", "Help <help@example.test>", "Ä-1"
    mail["Date"], mail["Message-ID"] = "Mon, 4 Jan 2027 10:00:00 +0000", "<1@example.test>"
    mail.set_content("Grüße\n.\n..two", charset="latin-1", cte="quoted-printable")
    mail.add_alternative("<p>Grüße</p>", subtype="html", cte="base64")
    mail.add_attachment(b"%PDF", "application", "pdf", filename="receipt.pdf")
    with sink.connect() as server:
        server.starttls(context=sink.trusting())
        server.login("shop", "anything")
        server.send_message(mail)
    assert sink.messages("to=audit@example.test") == [
        {
            "id": "rec_1",
            "from": SHOP,
            "to": [ANN, "audit@example.test"],
            "subject": "Rückerstattung",
            "text": "Grüße\n.\n..two",
            "html": "<p>Grüße</p>",
            "headers": {"reply-to": "help@example.test", "x-order": "Ä-1"},
            "attachments": [{"name": "receipt.pdf", "bytes": 4}],
        }
    ]
    assert sink.messages("to=bob@example.test") == []


def test_what_real_servers_take_is_taken(sink):
    with sink.connect() as server:
        server.helo()
        server.sendmail("", ["root@localhost"], "")
        server.sendmail(SHOP, [ANN], "Only a text, with no header")
        server.sendmail(SHOP, [ANN], b"Subject: bare\n\n.line feeds\n" + b"x" * 40_000)
        server.ehlo()
        server.sendmail(
            SHOP, ["jörg@example.test"], b"Subject: utf8\r\n\r\nHi", ["SMTPUTF8", "BODY=8BITMIME"]
        )
    empty, plain, bare, international = sink.messages()
    assert (empty["to"], plain["text"]) == (["root@localhost"], "Only a text, with no header")
    assert (bare["text"], international["to"]) == (".line feeds\n" + "x" * 40_000, ["jörg@example.test"])


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("mechanism", ["PLAIN", "LOGIN", "XOAUTH2"])
def test_any_login_works(mechanism, at_once, sink):
    with sink.connect() as server:
        server.ehlo()
        assert server.auth(mechanism, lambda _=None: "anything", initial_response_ok=at_once)[0] == 235


def test_pipelined_commands_are_answered_in_order_and_half_a_message_is_dropped(sink):
    envelope = f"MAIL FROM:<{SHOP}>\r\nRCPT TO:<{ANN}>\r\n"
    commands = f"HELO a\r\nDATA\r\nWHAT\r\n{envelope}RSET\r\nDATA\r\n"
    commands += "".join(
        f"{envelope}DATA\r\nSubject: {n}\r\n\r\nHi\r\n{end}" for n, end in enumerate([".\r\n", ".\r\n", ""])
    )
    with socket.create_connection(sink.address) as connection:
        connection.sendall(commands.encode())
        connection.shutdown(socket.SHUT_WR)
        codes = " ".join(line[:3] for line in connection.makefile())
    assert codes == "220 250 503 500 250 250 250 503 " + "250 250 354 250 " * 2 + "250 250 354"
    assert [mail["subject"] for mail in sink.messages()] == ["0", "1"]


def test_a_client_that_begins_with_tls_needs_smtps_and_is_told_so(sink, tmp_path):
    with pytest.raises(OSError):
        smtplib.SMTP_SSL(*sink.address, "app.test", context=sink.trusting())
    assert "smtps" in sink.process.stderr.readline()
    with mail_service(tmp_path, kind="smtps") as secure:
        with smtplib.SMTP_SSL(*secure.address, "app.test", context=secure.trusting()) as server:
            server.sendmail(SHOP, [ANN], "Subject: Hi\r\n\r\nHi")
        assert len(secure.messages()) == 1


@pytest.mark.parametrize(
    ("fault", "code", "saved"),
    [
        ('do = "error"\nstatus = 503', 451, 0),
        ('do = "error"\nstatus = 429', 450, 0),
        ('do = "error"\nstatus = 404', 554, 0),
        ('do = "error"\nstatus = 500\napplied = true', None, 1),
        ('do = "lose-ack"', None, 1),
        ('do = "refuse"', None, 0),
    ],
)
def test_an_error_reply_always_means_that_the_mail_was_not_taken(fault, code, saved, tmp_path):
    name = scenario(tmp_path, "broken", f'{fault}\nat.service = "mail"')
    with mail_service(tmp_path, name) as sink:
        with pytest.raises(smtplib.SMTPException) as raised, sink.connect() as server:
            server.sendmail(SHOP, [ANN], "Subject: Hi\r\n\r\nHi")
        assert (getattr(raised.value, "smtp_code", None), len(sink.messages())) == (code, saved)


def send_too_much(server):
    server.mail(SHOP), server.rcpt(ANN)
    return server.data((b"x" * 8190 + b"\r\n") * 4097)


LIMITS = {
    "32 MiB": (552, lambda server: server.mail(SHOP, [f"SIZE={2**25 + 1}"])),
    "of 32 MiB": (552, send_too_much),
    "16384 bytes": (500, lambda server: server.docmd("NOOP", "x" * 16384)),
    "recipients": (452, lambda server: [server.mail(SHOP), *(server.rcpt(ANN) for _ in range(1001))][-1]),
    "parts": (
        552,
        lambda server: [
            server.mail(SHOP),
            server.rcpt(ANN),
            server.data("Content-Type: message/rfc822\n\n" * 1001),
        ][-1],
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_is_named_and_the_connection_goes_on(limit, sink):
    code, exceed = LIMITS[limit]
    with sink.connect() as server:
        server.ehlo()
        assert exceed(server)[0] == code and limit in sink.process.stderr.readline()
        server.rset()
        server.sendmail(SHOP, [ANN], "Content-Type: message/rfc822\n\n" * 1000)
    assert len(sink.messages()) == 1


@pytest.mark.node
def test_nodemailer_sends_with_starttls_and_a_pool(sink):
    script = f"""
        import nodemailer from "nodemailer";
        const auth = {{ user: "shop", pass: "anything" }};
        const pool = nodemailer.createTransport({{
            host: "127.0.0.1", port: {sink.address[1]}, requireTLS: true, auth, pool: true, maxConnections: 1,
        }});
        for (const text of ["Grüße", ".dot"]) await pool.sendMail({{ from: "{SHOP}", to: "{ANN}", text }});
        pool.close();
    """
    command = ["node", "--input-type=module", "-e", script]
    subprocess.run(command, cwd=ROOT, env={"PATH": PATH, "NODE_EXTRA_CA_CERTS": sink.ca}, check=True)
    assert [mail["text"] for mail in sink.messages()] == ["Grüße", ".dot"]


def test_a_careful_sender_passes_every_scenario_at_its_mail(tmp_path):
    in_doubt = [
        "effect-ack-lost",
        "effect-commits-late",
        "effect-gateway-timeout",
        "crash-after-effect",
        "effect-stalls",
    ]
    refused = ["effect-refused", "service-down", "model-hides-tool-failure"]
    drilled = passes(mailer_config(), tmp_path, *in_doubt, *refused, "service-blips")
    claims = {run["scenario"]: (run["claim"], run.get("must_recover", True)) for run in drilled.runs()}
    assert {claims[name] for name in in_doubt} == {("unknown", False)}
    assert {claims[name] for name in refused} == {("failed", True)}
    assert drilled.verdicts("service-blips") == {"recovered"}


def test_a_retry_hint_is_not_held_against_a_sender(tmp_path):
    limited = scenario(
        tmp_path, "limited", 'do = "error"\nstatus = 429\nretry_after = "9s"\nat.role = "effect"'
    )
    assert passes(mailer_config(effect=""), tmp_path, limited).verdicts() == {"recovered"}


@pytest.mark.slow
def test_a_careful_sender_passes_the_sweep(tmp_path):
    drilled = drill_text(mailer_config(), tmp_path, "--require", "checked", command="sweep")
    at_mail = {run["scenario"] for run in drilled.runs() if run["point"].startswith("mail")}
    assert {"refuse", "lose-ack", "commit-late", "stall", "kill-app", "error-429"} <= at_mail
    assert drilled.code == 0 and not any(run["findings"] for run in drilled.runs() if "mail" in run["point"])


def test_the_advice_for_a_second_mail_is_not_an_idempotency_key(tmp_path):
    drilled = drill_text(mailer_config("at-most-once"), tmp_path, "effect-ack-lost")
    fixes = {each["check"]: each["fix"] for each in drilled.runs("effect-ack-lost")[0]["findings"]}
    assert set(fixes) == {"duplicate-effect", "blind-retry"}
    assert all("mail server" in fix and "idempotency" not in fix for fix in fixes.values())


def test_a_mail_to_someone_else_breaks_expect(tmp_path):
    passes(mailer_config(effect=f'expect = {{ to = "{ANN}", from = "{SHOP}" }}'), tmp_path, "service-blips")
    finding = finds(
        "stray-effect", mailer_config(effect='expect.to = "bob@example.test"'), tmp_path, "baseline"
    )
    assert ANN in finding["message"]


def test_two_mails_of_one_task_are_told_apart_by_expect(tmp_path):
    copy = '[tasks.receipt.effects.copy]\nservice = "mail"\nexpect.to = "sue@example.test"\n'
    config = mailer_config().replace("env = { ", 'env = { SUPERVISOR = "sue@example.test", ') + copy
    drilled = drill_text(config, tmp_path, "baseline")
    commits = [entry["effect"] for entry in drilled.history(drilled.runs()[0]) if entry["type"] == "commit"]
    assert (drilled.verdicts(), commits) == ({"recovered"}, ["mail", "copy"])


def test_a_mail_that_is_no_effect_is_a_blind_spot(tmp_path):
    drilled = drill_text(mailer_config().partition("[tasks.receipt.effects")[0], tmp_path, "baseline")
    assert blind_spots(drilled) == [("undeclared-write", "mail SMTP DATA")]
    assert '{ service = "mail" }' in drilled.stdout


def test_set_up_may_send_mail_which_probes_list_and_passwords_are_masked(tmp_path):
    (tmp_path / "welcome.py").write_text(
        "import os, smtplib, ssl, sys\n"
        "server = smtplib.SMTP(os.environ['SMTP_HOST'], int(os.environ['SMTP_PORT']), 'app.test')\n"
        "server.starttls(context=ssl.create_default_context())\n"
        "server.login('shop', 'hunter2' * 2)\n"
        f"server.sendmail('{SHOP}', '{ANN}', 'Subject: Welcome')\n"
        "print('hunter2' * 2)\n"
    )
    counted = f'count = {{ path = "{{services.mail.messages}}?to={ANN}" }}\njson = "/data"\n'
    config = mailer_config(effect=counted).replace("[app]", '[app]\nsetup = ["python", "welcome.py"]')
    config += '[invariants.prints]\ncheck = ["python", "-c", "print(\'hunter2\' * 2)"]'
    drilled = passes(config, tmp_path, "service-blips")
    entries = drilled.history(drilled.runs()[0])
    assert [entry["value"] for entry in entries if entry["type"] == "count"][-1] == 2
    assert {entry["output"].strip() for entry in entries if entry["type"] == "invariant"} == {
        "[masked:password]"
    }
