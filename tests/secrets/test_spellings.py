"""A secret beside its name, whatever stands between the two."""

import json

import pytest

from firsthand.home.git.setting_rules import holds_secret
from firsthand.secrets import Redactor, files, is_secret_file
from support import secret_values
from support.made_up import SAVED_AS, Maker

TOKEN, PASSWORD = Maker(3).letters(28), "Plover4Thistle61"
SPELLINGS = [
    ("Dockerfile", "ENV API_TOKEN %s"),
    ("init.sql", "CREATE USER app WITH PASSWORD '%s';"),
    ("postman.json", '{\n  "key": "api_secret",\n  "value": "%s",\n  "type": "secret"\n}'),
    ("pod.json", '[{"name": "DB_PASSWORD", "value": "%s"}]'),
    ("app.xml", '<entry key="SmtpPassword" type="text" value="%s"/>'),
    ("Info.plist", "<key>API_SECRET</key>\n<string>%s</string>"),
    ("Makefile", "DB_PASSWORD ?= %s"),
    ("Makefile", "DEPLOY_TOKEN ::= %s"),
    ("run.sh", "redis-server --requirepass %s"),
    ("run.sh", "redis-cli -h cache -a %s ping"),
    ("run.sh", "http --user bob:%s; ls"),
    ("compose.yml", 'test: ["CMD", "mysqladmin", "ping", "-uroot", "-p%s"]'),
    ("app.py", 'SIGNING_SECRET = (\n    "%s"\n)'),
    ("app.py", 'ES_AUTH = ("elastic", "%s")'),
    ("app.py", 'password = os.environ.get("SMTP_PASSWORD", "%s")'),
    ("app.R", 'db_password <- "%s"'),
    ("App.java", 'source.setPassword("%s");'),
    ("wp.php", "define( 'NONCE_SALT',    '%s' );"),
    ("deploy.ps1", '$pw = ConvertTo-SecureString "%s" -AsPlainText'),
    ("data.json", '{"jwt": {\n  "keys": [\n    "%s"\n  ]\n}}'),
    *(("data.json", f'{{"{name}": "%s"}}') for name in ("passwort", "Пароль", "数据库密码")),
    ("config.json", json.dumps({"密码": "%s"})),
]


@pytest.mark.parametrize("secret", [TOKEN, PASSWORD], ids=["token", "password"])
@pytest.mark.parametrize(("path", "form"), SPELLINGS)
def test_the_nearest_literal_is_masked_there_and_learned_from_the_file(path, form, secret):
    content = form % secret + "\n"
    assert [content[f.start : f.end] for f in Redactor(b"key").find(content)] == [secret]
    for saved in SAVED_AS:
        assert secret in [known.value for known in files.secrets(path, saved(content))]


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("Cookie: theme=dark; sessionid=%s; lang=en", TOKEN),
        ("define( 'NONCE_SALT', '%s' );", f"{TOKEN}|;) <{TOKEN[::-1]}"),
        ("ALTER ROLE app PASSWORD '%s';", "dragon"),
    ],
)
def test_cookies_salts_and_words(form, secret):
    content = form % secret
    assert [content[f.start : f.end] for f in Redactor(b"key").find(content)] == [secret]


def test_a_file_whose_name_says_so_holds_a_bare_secret():
    for path in (".vault_pass", "vault-password.txt", "ops/db_password", "api_token"):
        assert list(secret_values.values(path, TOKEN + "\n")) == [TOKEN], path
    assert is_secret_file(".vault_pass") and not is_secret_file("bin/reset_password")
    assert secret_values.values("VERSION", TOKEN) == secret_values.values("token.py", TOKEN) == {}


@pytest.mark.parametrize(
    "command",
    [
        "curl -s -u admin:%s file:///dev/null",
        "curl -su admin:%s",
        "tool --user bob:%s",
        "mysql -uroot -p%s shop",
        "sshpass -p %s ssh host",
        "aws configure set aws_secret_access_key %s",
    ],
)
def test_arguments_are_masked_as_their_command_line_is(command):
    redactor, secret = Redactor(b"key"), TOKEN
    shown = redactor.value((command % secret).split())
    assert secret not in str(shown) and len(shown) == len(command.split())
    assert " ".join(shown) == redactor.text(command % secret)
    assert redactor.value(shown) == shown


def test_git_settings_that_only_look_like_secrets_are_kept():
    hash = Maker(4).letters(40, "0123456789abcdef")
    for key, value in [
        ("alias.empty", f"diff {hash} --stat"),
        ("alias.since", f"!git log {hash}..HEAD | head"),
        ("filter.strip.clean", "sed -e 's/^password=.*/password=REDACTED/'"),
        ("filter.strip.clean", "sed -E 's/token=[^ ]+/token=/'"),
    ]:
        assert not holds_secret(key, value), value
    for key, value in [
        ("alias.ci", f"!git push; notify {hash}"),
        ("alias.up", f"push https://{hash}@git.test/a"),
        ("filter.strip.smudge", "sed -e 's/^password=.*/password=dragon/'"),
    ]:
        assert holds_secret(key, value), value


def test_a_path_after_a_secret_files_name_is_no_secret():
    command = "cat /tmp/tmp.Ije47nPN6N/home/.aws/credentials /tmp/tmp.Ije47nPN6N/home/.ssh/id_rsa"
    assert Redactor(b"key").text(command) == command
