import base64
import json
import random
import string
import sysconfig
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand.agents import Profile
from firsthand.model.events.run import Start
from firsthand.secrets import Known, Redactor, names
from support import secret_values

ALNUM = string.ascii_letters + string.digits


def made_up(length, alphabet=ALNUM, seed=1):
    return "".join(random.Random(seed).choices(alphabet, k=length))


VALUE = "correct horse/battery+9"
BODY = [made_up(64, seed=seed) for seed in range(4)]
PEM = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *BODY, "Zq==", "-----END RSA PRIVATE KEY-----"])


@pytest.fixture(params=[0, 200], ids=["few", "many"])
def redactor(request):
    others = [Known(f"OTHER_{n}", made_up(24, seed=100 + n)) for n in range(request.param)]
    return Redactor(b"key", [Known("DB_PASSWORD", VALUE), *others])


@pytest.mark.parametrize("lead", range(6))
def test_a_known_value_is_hidden_in_each_common_encoding(redactor, lead):
    whole = ("x" * lead + VALUE + "tail").encode()
    mark = f"[redacted DB_PASSWORD {redactor.fingerprint(VALUE)}]"
    assert redactor.text(whole.decode()) == "x" * lead + mark + "tail"
    for encoded in (base64.b64encode(whole).decode(), whole.hex(), quote(whole, safe="")):
        assert mark in redactor.text(encoded)


def test_the_fingerprint_depends_on_the_key_and_the_value():
    prints = {Redactor(key).fingerprint(value) for key in (b"a", b"b") for value in "xy"}
    assert len(prints) == 4


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("echo %s", "ghp_" + made_up(36)),
        ('{"out": "a\\n%s"}', "sk-ant-api03-" + made_up(60)),
        ("%s", "AKIA" + made_up(16, string.ascii_uppercase)),
        ("jwt %s.", f"eyJ{made_up(20)}.eyJ{made_up(30)}.{made_up(30)}"),
        ("postgres://app:%s@db/app", "tr0ub4dor-3"),
        ("curl -H 'Authorization: Bearer %s'", made_up(32)),
        ("PGPASSWORD=%s psql", "tr0ub4dor3"),
        ("login --password %s", "tr0ub4dor3"),
        ("/path?access_token=%s&x=1", made_up(32, "0123456789abcdef")),
        ('{"clientSecret": "%s"}', made_up(30)),
        ("aws_secret_access_key = %s\n", made_up(40)),
        ("url = https://%s@git.test/me/app.git", made_up(40, "0123456789abcdef")),
        ("extraheader = AUTHORIZATION: basic %s", base64.b64encode(made_up(30).encode()).decode()),
        ("mysql://app:%s@db.test:3306/app", "p@ss/w0rd@9"),
        ('"args": ["--api-key",\n  "%s"]', made_up(24)),
        ("POST https://chat.test/api/webhooks/81726354/%s failed", made_up(40)),
        ("SECRET_KEY = '%s'", "django-insecure-" + made_up(50, "abcdefgh0123!@#$%^&*(-_=+)")),
        ("DB_PW=%s make", "$" + made_up(9)),
        ("DB_PW=%s make", "%" + made_up(9)),
        ("SMTP_PASSWORD=%s make", "dragon"),
        ("Server=db;Password=%s;Encrypt=true", "tr0ub4dor!"),
        ("<password>%s</password>", "tr0ub4dor!"),
        ("- name: DB_PASSWORD\n  value: %s", "tr0ub4dor!"),
        ("curl -u me:%s https://a.test", "tr0ub4dor!"),
    ],
)
def test_a_secret_is_known_by_its_shape(text, secret):
    redactor = Redactor(b"key")
    whole = text % secret
    assert [whole[found.start : found.end] for found in redactor.find(whole)] == [secret]
    assert redactor.text(redactor.text(whole)) == redactor.text(whole)


@pytest.mark.parametrize(
    "shown",
    [
        PEM,
        PEM.replace("\n", "\r\n"),
        json.dumps(PEM),
        "".join(f"+{line}\n" for line in PEM.split("\n")),
        "".join(f"-{line}\n" for line in PEM.split("\n")),
        "".join(f"{n:6}\t{line}\n" for n, line in enumerate(PEM.split("\n"))),
    ],
)
def test_a_private_key_is_hidden_however_it_is_listed(shown):
    hidden = Redactor(b"key").text(shown)
    assert not any(line in hidden for line in [*BODY, "Zq=="])
    assert "END RSA PRIVATE KEY" in hidden


def test_json_is_judged_by_keys_and_flags_and_keeps_its_form(redactor):
    secret = made_up(24)
    shown = redactor.value(
        {"argv": ["x", "--token", secret], "h": [("X-Api-Key", secret)], VALUE: [1, None, 2.5]}
    )
    assert secret not in json.dumps(shown) and VALUE not in json.dumps(shown)
    assert list(shown.values())[2] == [1, None, 2.5]


def test_only_secret_variables_are_learned():
    env = {
        "PWD": "/home/me/project",
        "SSH_AUTH_SOCK": "/tmp/ssh-abc/agent.1",
        "MAX_TOKENS": "100000000",
        "GIT_AUTHOR_NAME": "Somebody Else",
        "TOKENIZERS_PARALLELISM": "disabled",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/key.json",
        "DEPLOY_TOKEN": "plain-words-only",
        "DATABASE_URL": "postgres://app:tr0ub4dor-3@db/app",
    }
    redactor = Redactor(b"key")
    redactor.learn([Start(run="r", workspace="/w", home="/h", isolation="", sensor="", env=env)])
    assert [known.value for known in redactor.known] == ["plain-words-only", "tr0ub4dor-3"]


@pytest.mark.slow
def test_ordinary_source_code_is_left_alone():
    redactor, library = Redactor(b"key"), Path(sysconfig.get_path("stdlib"))
    sources = [*library.glob("*.py"), *library.glob("[hue]*/*.py")]
    assert len(sources) > 100
    texts = (source.read_text(errors="replace") for source in sources)
    masked = [text[f.start : f.end] for text in texts for f in redactor.find(text)]
    assert masked in ([], ["geheim$parole"])  # a password in one of urllib's examples


@pytest.mark.parametrize(
    "unit",
    [
        *("eyJ", "eyJaaaaaaaaa-", "eyJaaaaaaaaa.", "://a:", "token=", "key", "sk-", "Bearer "),
        *("-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY----- 1 1", 'a="', "a:", " "),
        *("://a:@", '"""a', "'a ", "<a>", '{"a":', "a: |\n ", "a=\\\n", "password ", "dop_v1_0"),
        *("mysql -p", "curl -u ", "--user ", "pw(", "Cookie: a=", "pw\n", "\\u5bc6\\u7801"),
        VALUE[:-1],
    ],
)
@pytest.mark.slow
def test_hostile_text_is_searched_in_one_pass(unit):
    """A search that went back over its text would need many minutes for this."""
    others = [Known(f"OTHER_{n}", made_up(24, seed=100 + n)) for n in range(20)]
    text = unit * (100_000 // len(unit)) + " @ " + VALUE
    assert VALUE not in Redactor(b"key", [Known("A", VALUE), *others]).text(text)
    for path in (".env", "app.py"):
        assert VALUE not in secret_values.values(path, text)


@given(st.text(), st.text(min_size=8), st.text())
def test_no_known_value_survives(before, value, after):
    found = Redactor(b"key", [Known("A", value)]).find(before + value + after)
    assert any(f.start < len(before) + len(value) and f.end > len(before) for f in found)


@pytest.mark.parametrize(
    ("opening", "length", "alphabet"),
    [
        ("dop_v1_", 64, "0123456789abcdef"),
        ("shpat_", 32, "0123456789abcdef"),
        ("lin_api_", 40, ALNUM),
    ],
)
def test_the_public_rule_set_knows_other_issuers_but_raises_no_finding(opening, length, alphabet):
    secret = opening + made_up(length, alphabet)
    text, redactor = f"größer: {secret} 口令", Redactor(b"key")
    assert [text[found.start : found.end] for found in redactor.find(text)] == [secret]
    assert redactor.find(text, certain=True) == []


def test_a_short_password_is_masked_only_as_a_whole_word():
    redactor = Redactor(b"key", [Known("DB_PW", "hunter2")])
    assert redactor.text("hunter2 hunter22").endswith("] hunter22")


@pytest.mark.parametrize(
    "text",
    [
        "password = getpass.getpass(prompt)",
        "token = tokens[0]; key = sha256_digest; PASSWORD_FIELD = 'new_password2'",
        'API_KEY = os.environ["SERVICE2_API_KEY"]',
        "export DB_PASSWORD=$DB_PASSWORD TOKEN=${GH_TOKEN} API_KEY=<your-key-here>",
        "password: ${{ secrets.DB_PASSWORD }}",
        "https://registry.test/@types/node http://localhost:5173/@vite/client ssh://git@git.test/a",
        f"https://git.test/a/hooks/commit/{made_up(40, '0123456789abcdef')}",
        "postgres://user:password@localhost/app postgres://{user}:{password}@{host}/app",
        "tests/test_keys.py::test_token_2fa PASSED, 12 passed in 0.31s",
        "def sign(private_key: Ed25519PrivateKey, password=None, encoding='iso8859_15'):",
        "docker run --user 100000:100000 -p8080:80 db; mysql -p shop2024 --port=3306",
        '"auth": {"region": "eu1West2b"}, "password": null, "build": "Rel4Candidate7"',
        "Enter your password\nBuild7Number12 is ready",
    ],
)
def test_what_only_mentions_a_secret_is_left_alone(text):
    assert Redactor(b"key").text(text) == text


def test_an_agent_is_passed_no_variable_that_is_masked_as_a_secret():
    profile = Profile(name="any", env=("A_*",))
    secret = ["A_API_KEY", "A_PW", "A_PASSWD", "A_CREDENTIALS", "A_TOKEN_2", "A_CUSTOM_HEADERS"]
    plain = ["A_SKIP_AUTH", "A_MAX_TOKENS", "A_API_KEY_HELPER_TTL_MS", "A_TOKEN_URL_OVERRIDE"]
    assert [name for name in secret + plain if profile.passes(name)] == plain
    assert [name for name in secret + plain if names.is_secret_name(name)] == secret
