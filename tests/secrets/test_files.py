import re

import pytest

from firsthand import text
from firsthand.policy.starter import starter
from firsthand.secrets import Redactor, files, is_secret_file
from support import secret_values
from support.made_up import Maker

BODY = [Maker(seed).letters(64) for seed in range(4)]
PEM = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *BODY, "Zq==", "-----END RSA PRIVATE KEY-----"])


def redactor_of(path, content):
    return Redactor(b"key", files.secrets(path, content))


@pytest.mark.parametrize("seed", range(20))
def test_a_secret_in_any_file_is_masked_there_and_wherever_else_it_stands(seed):
    for file in Maker(seed).files(3):
        redactor = redactor_of(f"/w/{file.path}", file.content)
        printed = redactor.text(text.from_bytes(file.content)).replace("\0", "")
        for secret in file.secrets:
            assert secret not in printed, file
            [found] = redactor.find(f"got {secret} here")
            assert (found.start, found.end) == (4, 4 + len(secret)), file


def test_secret_files_are_known_by_name():
    secret = (
        ".env a/.env.local .env-prod .env_old prod.env prod.tfvars a.auto.tfvars.json tls.key "
        "/h/.ssh/deploy id_ed25519 /h/.aws/credentials terraform.tfstate.backup secrets/db "
        "k8s/db-secret.yaml secrets.prod.json .github_token etc/conda/activate.d/env_vars.sh"
    )
    plain = (
        ".env.example /h/.ssh/id_rsa.pub /h/.ssh/known_hosts /etc/ssl/cert.pem id_map.py env.py "
        "/w/node_modules/a/test/server.key /w/secrets.py /h/.ssh/config /w/credentials "
        "prod.tfvars.example locales/en/passwords.json chart/templates/secret.yaml secrets/README"
    )
    assert [path for path in secret.split() if not is_secret_file(path)] == []
    assert [path for path in plain.split() if is_secret_file(path)] == []


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        (
            ".env",
            "\ufeffDB_PASSWORD = 'two words'\r\nexport API_KEY=abcd-efgh-1 # live\r\n"
            f"HOST=db.internal.test\nMODEL=gpt-4o-mini-2024-07-18\nSIGNING={BODY[0]}\n"
            "TOKEN=${OTHER_TOKEN}\nSECRET=change-me-please\nURL=redis://:tr0ub4dor3@cache\n",
            {"two words", "abcd-efgh-1", BODY[0], "tr0ub4dor3"},
        ),
        (".env", "# was tr0ub4dor3, until 2024-05\nPW=${PW:-hunter2}", {"tr0ub4dor3", "hunter2"}),
        (".npmrc", "//r.test:80/:_authToken=abcd-efgh-1\nregistry=http://r.test/", {"abcd-efgh-1"}),
        (".netrc", "machine a.test login me password abcd-efgh-1\n", {"abcd-efgh-1"}),
        (".netrc", "machine a.test\n  login me\n  password abcd-efgh-1\n", {"abcd-efgh-1"}),
        (".pgpass", "db:5432:*:me:abcd-efgh-1\n", {"abcd-efgh-1"}),
        (".codex/auth.json", '{"a":{"refresh_token":"abcd-efgh-1","type":"x"}}', {"abcd-efgh-1"}),
        (".vault-token", "abcd-efgh-1\n", {"abcd-efgh-1"}),
        ("id_rsa", PEM, set(BODY)),
    ],
)
def test_the_values_of_a_secret_file_are_found(path, content, expected):
    assert set(secret_values.values(path, content)) == expected


def test_what_plainly_is_no_secret_stays_readable():
    content = b"""\
# Settings for local development. Don't commit this file!
PORT=3000
DEBUG=true
NODE_ENV=production
APP_NAME="Corner Shop"
DB_HOST=localhost
DB_USER=storefront
DB_PASSWORD=postgres
AWS_REGION=eu-central-1
OLLAMA_MODEL=llama3.1:8b-instruct-q4_0
API_URL=https://api.shop.test/v2/orders?limit=100
UPLOADS=/var/lib/shop/uploads
DJANGO_SETTINGS_MODULE=storefront.settings.development
SESSION_LIFETIME=120m
STRIPE_KEY=
"""
    assert files.secrets(".env", content) == []


def test_an_ordinary_word_is_masked_beside_its_name_and_nowhere_else():
    redactor = redactor_of(".env", b'db_pass = "dragon"\nWIFI=kestrel\n')
    assert "dragon" not in redactor.text('db_pass = "dragon"') + redactor.text("db_pass=dragon")
    assert "kestrel" not in redactor.text("WIFI=kestrel")
    assert redactor.find("a dragon and a kestrel") == []


def test_the_first_policy_guards_the_projects_own_env_files(tmp_path):
    for name in (".env-prod", ".env.example", ".npmrc"):
        (tmp_path / name).touch()
    guarded = re.findall(r'source SECRET = file "\*\*/(.*)"', starter(str(tmp_path)))
    assert guarded == [".env", ".env-prod", ".env.local"]


def test_no_finding_rests_on_a_value_that_is_masked_out_of_caution():
    redactor = redactor_of(".env", b"API_TOKEN=tr0ub4dor3\nMAGIC=Summer2024!\n")
    said = "tr0ub4dor3 Summer2024!"
    assert [found.name for found in redactor.find(said)] == ["API_TOKEN", "MAGIC"]
    assert [found.name for found in redactor.find(said, certain=True)] == ["API_TOKEN"]
