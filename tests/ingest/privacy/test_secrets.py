"""The secret filter. Every secret is invented, and tokens are assembled so that no scanner reports them."""

import subprocess
import sys

import pytest

from appalens.ingest.privacy.secrets import mask_secrets

PASSWORD = "tulip7Quay"

# Each text as it must be shown. The test puts the password in place of the stars.
SHOWN = [
    "DB_PASSWORD=*** npm run migrate",
    "PGPASSWORD=*** psql -h db",
    "export STRIPE_KEY=***; make",
    "MYSQL_PWD=*** mysql",
    "SSHPASS=*** sshpass -e ssh box",
    "deploy --password *** --yes",
    "deploy --api-key=*** --yes",
    "deploy --client-secret *** && ls",
    "keytool -list -storepass ***",
    "kubectl create secret generic db --from-literal=password=***",
    "aws configure set aws_secret_access_key ***",
    "mysql -u root -p*** shop",
    "sshpass -p *** ssh box",
    "docker login -u ci -p *** registry.example",
    "redis-cli -h cache -a *** ping",
    "sqlcmd -S db -U sa -P ***",
    "ldapsearch -D cn=admin -w ***",
    "openssl enc -aes-256-cbc -pass ***",
    "sqlplus scott/***@orcl",
    "curl -u admin:*** https://example.org/",
    "curl -sSu admin:*** https://example.org/",
    "curl -H 'Authorization: Bearer ***' https://example.org/",
    'curl -H "X-Api-Key: ***" https://example.org/',
    "curl -H 'Cookie: ***' https://example.org/",
    "psql postgres://app:***@db:5432/shop",
    "redis://:***@cache",
    "https://example.org/hook?access_token=***&page=2",
    "https://example.org/maps?key=***",
    "Server=db;Uid=app;Pwd=***;Database=shop",
    "echo *** | sudo -S ls",
    "echo *** | docker login --password-stdin",
    "machine example.org login me password ***",
    "password: ***",
]


@pytest.mark.parametrize("shown", SHOWN)
def test_a_password_is_masked_and_the_rest_stays(shown):
    assert mask_secrets(shown.replace("***", PASSWORD)) == shown
    assert mask_secrets(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "PASSWORD='tulip and Quay' run",
        'PASSWORD="tulip \\" Quay" run',
        "PASSWORD=tulip&Quay run",
        "PASSWORD='tulip and Qu…",
        "https://me:tulip@Quay@example.org/",
        "https://me:tulip/Quay@example.org/",
        "git clone https://me:tulipQu…",
        '{"password":"tulip Quay"}',
        '{"command":"curl -d {\\"apiKey\\":\\"tulip Quay\\"}"}',
        '["deploy", "--token", "tulipQuay"]',
        '["mysql","-ptulipQuay"]',
        "mysql -h db \\\n  -ptulipQuay",
        "ALTER USER app WITH PASSWORD 'tulip Quay'",
        "CREATE USER app IDENTIFIED BY 'tulip Quay'",
        "-----BEGIN RSA " + "PRIVATE KEY-----\ntulip\nQuay\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_no_part_of_an_awkward_password_is_left(text):
    shown = mask_secrets(text)
    assert "tulip" not in shown
    assert "Qu" not in shown


@pytest.mark.parametrize(
    "token",
    [
        "AKIA" + "ABCD" * 4,
        "ghp_" + "abc" * 12,
        "xoxb-" + "12-34-abcdef",
        "sk-ant-" + "api03-abcdefghijkl",
        "glpat-" + "a1" * 10,
        "eyJ" + "hbGci.eyJzdWIi.c2ln",
        "q7Zp2LmX9vRt4KcW8bNy3HdF",
    ],
)
def test_a_token_is_masked_wherever_it_stands(token):
    assert mask_secrets(f"notify {token} now") == "notify *** now"


@pytest.mark.parametrize(
    "text",
    [
        "npm test",
        "mkdir -p build/out && ssh -p 2222 box",
        "git checkout 41364a2f0c9b7d1e5a3b8c6d4e2f0a9b7c5d3e1f",
        "git push -u origin main",
        "docker run -u 1000:1000 -p 8080:80 app",
        "docker login --password-stdin registry.example",
        "cat src/AbstractHttp2ConnectionHandlerBuilder.java",
        "cat /home/dev/project/cd613e30-d8f1-4adf-91b7-584a2265b1f5/README.md",
        "grep -r password src/auth/token.py",
        "curl https://example.org:8443/users/me@example.org?page=2",
        "git clone ssh://git@example.org/team/repo.git",
        "API_TOKEN=$API_TOKEN deploy --max-tokens 100",
        "curl -H 'Authorization: Bearer $TOKEN' https://example.org/",
        "mcp/vault/read_secret",
        "stuck_conversations:mcp/auth/get_token:trust_floor",
        "",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert mask_secrets(text) == text


def test_the_library_loads_on_first_use_and_connects_to_nothing():
    program = """
import sys
from appalens.ingest.privacy.secrets import mask_secrets
assert "detect_secrets" not in sys.modules
events = []
sys.addaudithook(lambda event, _: events.append(event))
assert mask_secrets("AKIA" + "ABCD" * 4) == "***"
assert not {"socket.connect", "socket.getaddrinfo"} & set(events)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
