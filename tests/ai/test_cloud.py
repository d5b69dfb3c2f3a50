"""AWS and Google Cloud credentials. Every file and token server is the test's own."""

import hashlib
import hmac
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, quote

import pytest

from dexter.ai.choice import Models, NoModel
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.system.errors import DexterError, InputError
from dexter.testing import Call, Failure
from tests.support.issuer import bearers, holders, log_in, refusal
from tests.support.repos import write
from tests.support.wire import run, write_providers

BEDROCK, CLAUDE = "amazon-bedrock", "us.anthropic.claude-sonnet-4-5-v1:0"
VERTEX, SECRET, TOKEN = "google-vertex", "made-up/secret+0123456789", "ya29.made-up-token"
PROFILES = "\ufeff[default]\r\nregion = eu-west-1\r\n[profile work]\r\nregion = ap-south-1\r\n"


def aws_keys(profile="default", secret=SECRET):
    text = f"[{profile}]\naws_access_key_id = AKID{profile}\naws_secret_access_key = {secret}\n"
    write(Path.home() / ".aws/credentials", text + "aws_session_token = made-up-session\n")


def signature(request, secret):
    """As AWS computes it from what arrived."""
    scope, names = re.search(
        r"/(.*), SignedHeaders=(.*),", request.headers["authorization"]
    ).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    parts = (
        "POST",
        quote(request.path),
        "",
        headers,
        names,
        hashlib.sha256(request.body).hexdigest(),
    )
    digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    text = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


async def address(name, model="m"):
    """Nothing is sent there."""
    providers = Providers({})
    return (await Credentials(providers).access(providers.build(name, {"id": model}))).base_url


@pytest.fixture(autouse=True)
def no_way_out(agent_dir, monkeypatch, dead_url):
    """Whatever a library might ask beyond the test's servers ends at a closed port of ours."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, dead_url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def bedrock(server, agent_dir):
    models = [{"id": CLAUDE, "contextWindow": 128_000}]
    write_providers(agent_dir, {BEDROCK: {"baseUrl": server.url, "models": models}})
    return server


@pytest.fixture
def vertex(server, agent_dir):
    """`tokens` holds the requests for one."""

    def token(request):
        server.tokens.append(parse_qs(request.body.decode()))
        return {"access_token": f"{TOKEN}-{len(server.tokens)}", "expires_in": 3600}

    server.tokens, server.pages["/token"] = [], token
    path = "/v1/projects/{GOOGLE_CLOUD_PROJECT}/locations/{GOOGLE_CLOUD_LOCATION}"
    models = [{"id": "gemini-3-pro", "contextWindow": 128_000}]
    write_providers(agent_dir, {VERTEX: {"baseUrl": server.url + path, "models": models}})
    return server


@pytest.fixture
def gcloud(vertex, monkeypatch):
    """What `gcloud auth application-default login` leaves. The library takes no other token server
    from this kind of file, and would ask a `gcloud` on the PATH for the project."""
    monkeypatch.setattr(
        "google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", f"{vertex.url}/token"
    )
    monkeypatch.setattr("google.auth._cloud_sdk.get_project_id", lambda: None)
    user = {"type": "authorized_user", "client_id": "own", "client_secret": "own-secret"}
    user |= {"refresh_token": "made-up-refresh", "quota_project_id": "billed"}
    path = Path.home() / ".config/gcloud/application_default_credentials.json"
    return write(path, json.dumps(user))


@pytest.mark.parametrize(
    ("profiles", "variables", "model", "region"),
    [
        ("", {}, CLAUDE, "us-east-1"),
        (PROFILES, {}, CLAUDE, "eu-west-1"),
        (PROFILES, {"AWS_PROFILE": "work"}, CLAUDE, "ap-south-1"),
        (PROFILES, {"AWS_PROFILE": "work", "AWS_REGION": "ca-central-1"}, CLAUDE, "ca-central-1"),
        (PROFILES, {}, "arn:aws:bedrock:us-west-2:1:inference-profile/x", "us-west-2"),
    ],
)
async def test_a55_the_region_comes_from_the_aws_profile_before_any_default(
    monkeypatch, profiles, variables, model, region
):
    write(Path.home() / ".aws/config", profiles)
    for name, value in {"AWS_BEARER_TOKEN_BEDROCK": "a-key", **variables}.items():
        monkeypatch.setenv(name, value)
    assert await address(BEDROCK, model) == f"https://bedrock-runtime.{region}.amazonaws.com"


async def test_a55_a_request_is_signed_for_the_region_of_its_profile(bedrock, monkeypatch):
    write(Path.home() / ".aws/config", PROFILES.removeprefix("\ufeff"))
    aws_keys("work")
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert "keeps AWS_PROFILE" in await log_in(BEDROCK, "cloud")
    monkeypatch.delenv("AWS_PROFILE")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "beaten-by-the-login")
    bedrock.script("done")
    assert (await run()).answer == "done"
    headers = bedrock.requests[0].headers
    assert re.search(r"=AKIDwork/\d{8}/ap-south-1/bedrock/aws4_request", headers["authorization"])
    assert headers["authorization"].endswith(signature(bedrock.requests[0], SECRET))
    assert headers["x-amz-security-token"] == "made-up-session"


async def test_a_stored_profile_beats_keys_in_the_shell_that_names_it_too(bedrock, monkeypatch):
    aws_keys("work")
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDshell")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the-shell-s-secret")
    await log_in(BEDROCK, "cloud")
    bedrock.script("done")
    await run()
    assert "=AKIDwork/" in bedrock.requests[0].headers["authorization"]
    assert Credentials(Providers({})).origin(BEDROCK) == "AWS credentials"


async def test_aws_keys_are_read_again_after_a_403_and_stay_masked(bedrock, project, agent_dir):
    def expired(request):
        aws_keys(secret="a-newer-secret")
        return Failure(403, "The security token included in the request is expired")

    aws_keys()
    write(project / "leak", f"{SECRET} a-newer-secret made-up-session")
    bedrock.script(expired, Call("read", {"path": "leak"}), "done")
    assert (await run()).answer == "done"
    last = bedrock.requests[-1]
    assert last.headers["authorization"].endswith(signature(last, "a-newer-secret"))
    assert last.body.count(b"dexter-masked:provider-key") == 3 and not holders(agent_dir, "made-up")


async def test_a_cloud_s_credentials_alone_choose_no_default(gcloud, agent_dir):
    aws_keys()
    write_providers(agent_dir, {})
    providers = Providers({})
    models = Models(providers, credentials := Credentials(providers), transport := Transport())
    assert credentials.available(BEDROCK) and credentials.available(VERTEX)
    with pytest.raises(NoModel):
        await models.default()
    await log_in(BEDROCK, "cloud")
    credentials.read_stored()
    assert (await models.default()).provider == BEDROCK
    await transport.close()


async def test_missing_credentials_and_a_missing_extra_name_the_remedy(bedrock, monkeypatch):
    with pytest.raises(InputError, match="AWS_BEARER_TOKEN_BEDROCK, or run `dexter login"):
        await run(BEDROCK)
    with pytest.raises(InputError, match="aws configure"):
        await log_in(BEDROCK, "cloud")
    monkeypatch.setenv("AWS_PROFILE", "mistyped")
    with pytest.raises(DexterError, match="mistyped"):
        await run()
    monkeypatch.setattr("dexter.system.extras.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"extra `cloud`.*botocore"):
        await run()
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-key")
    bedrock.script("done")
    assert (await run()).answer == "done" and bearers(bedrock) == ["a-key"]


async def test_google_s_token_is_kept_renewed_after_a_401_and_masked(vertex, gcloud, project):
    write(project / "leak", f"{TOKEN}-1")
    vertex.script(Call("read", {"path": "leak"}), Failure(401), "done")
    assert (await run()).answer == "done"
    assert bearers(vertex) == [f"{TOKEN}-1", f"{TOKEN}-1", f"{TOKEN}-2"]
    assert vertex.tokens[0]["refresh_token"] == ["made-up-refresh"]
    last = vertex.requests[-1]
    assert last.path.startswith("/v1/projects/billed/locations/global/publishers/google/")
    assert last.headers["x-goog-user-project"] == "billed" and TOKEN.encode() not in last.body


@pytest.mark.parametrize(
    ("location", "host"),
    [
        ("global", "aiplatform"),
        ("eu", "aiplatform.eu.rep"),
        ("asia-east1", "asia-east1-aiplatform"),
    ],
)
async def test_google_s_location_chooses_the_host(gcloud, agent_dir, monkeypatch, location, host):
    write_providers(agent_dir, {})
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "mine")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", location)
    expected = f"https://{host}.googleapis.com/v1/projects/mine/locations/{location}"
    assert await address(VERTEX) == expected


async def test_a_google_key_needs_no_project(monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_API_KEY", "a-key")
    assert await address(VERTEX) == "https://aiplatform.googleapis.com/v1"


async def test_google_credentials_that_are_revoked_or_damaged_name_the_remedy(vertex, gcloud):
    vertex.pages["/token"] = refusal("invalid_grant")
    with pytest.raises(DexterError, match=r"invalid_grant.*gcloud auth"):
        await run()
    gcloud.write_text("{")
    with pytest.raises(InputError, match=r"not a valid json.*gcloud auth"):
        await run()
