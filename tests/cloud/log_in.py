"""Logs in with a vendor's SDK and this process's identity, and prints USER:PASSWORD.

The tests in tests/it/cloud/real_clients.rs compare its requests with the bot's.

    log_in.py aws|gcp|azure REGISTRY
    log_in.py describe REPOSITORY TAG    prints ECR's digest and push time of an image
    log_in.py moto                       runs moto with a user and an image, until its input ends
"""

import base64
import json
import logging
import os
import re
import sys
import urllib.request
from typing import Any


def stay_on_loopback(event: str, args: tuple[Any, ...]) -> None:
    """Ends the process before an SDK looks up or connects to any other host."""
    hosts = {"socket.getaddrinfo": lambda: args[0], "socket.connect": lambda: args[1][0]}
    if event in hosts and hosts[event]() != "127.0.0.1":
        print(f"refused: {event} {args}", file=sys.stderr, flush=True)
        os._exit(3)


def skip_tls() -> None:
    """Some SDKs insist on an HTTPS address, and the stand-in speaks plain HTTP."""
    from requests import Session

    send = Session.send

    def send_plain(session: Any, request: Any, **options: Any) -> Any:
        request.url = re.sub("^https:", "http:", request.url)
        return send(session, request, **options)

    Session.send = send_plain


def aws_client(service: str, **options: str) -> Any:
    import boto3

    return boto3.client(service, region_name=os.environ["AWS_REGION"], **options)


def aws(_registry: str) -> str:
    answer = aws_client("ecr").get_authorization_token()
    return base64.b64decode(answer["authorizationData"][0]["authorizationToken"]).decode()


def describe(repository: str, tag: str) -> str:
    ecr = aws_client("ecr")
    answer = ecr.describe_images(repositoryName=repository, imageIds=[{"imageTag": tag}])
    image = answer["imageDetails"][0]
    return f"{image['imageDigest']} {int(image['imagePushedAt'].timestamp())}"


def gcp(_registry: str) -> str:
    import google.auth
    from google.auth.transport.requests import Request

    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    path = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    if path:
        # default() would ask Google which project the identity's pool is in.
        from google.auth import identity_pool

        skip_tls()
        with open(path) as file:
            fields = json.loads(file.read().replace("http://", "https://"))
        credentials = identity_pool.Credentials.from_info(fields, scopes=scopes)
    else:
        credentials, _ = google.auth.default()
    if hasattr(credentials, "refresh_token"):
        # The SDK ignores the address in a user's file.
        credentials = credentials.with_token_uri(f"http://{os.environ['GCE_METADATA_HOST']}/token")
    credentials.refresh(Request())
    return f"oauth2accesstoken:{credentials.token}"


def azure(registry: str) -> str:
    from azure.containerregistry._exchange_client import ACRExchangeClient
    from azure.identity import DefaultAzureCredential

    skip_tls()
    authority = os.environ["AZURE_AUTHORITY_HOST"].replace("http://", "https://")
    os.environ["AZURE_AUTHORITY_HOST"] = authority
    os.environ["AZURE_TOKEN_CREDENTIALS"] = "prod"
    identity = DefaultAzureCredential(disable_instance_discovery=True)
    scopes = ["https://containerregistry.azure.net/.default"]
    client = ACRExchangeClient(f"https://{registry}", identity, credential_scopes=scopes)
    token = client.exchange_aad_token_for_refresh_token(registry)
    return f"00000000-0000-0000-0000-000000000000:{token}"


def moto() -> str:
    """Prints its address, a user's key and the image's digest. It checks each signature."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    options = {"endpoint_url": url, "aws_access_key_id": "x", "aws_secret_access_key": "x"}
    iam, ecr = aws_client("iam", **options), aws_client("ecr", **options)

    def policy(**statement: Any) -> str:
        return json.dumps(
            {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}
        )

    read = policy(Action=["ecr:GetAuthorizationToken", "ecr:DescribeImages"], Resource="*")
    iam.create_user(UserName="bot")
    iam.put_user_policy(UserName="bot", PolicyName="read", PolicyDocument=read)
    trust = policy(Action="sts:AssumeRoleWithWebIdentity", Principal={"Federated": "*"})
    iam.create_role(RoleName="imagebump", AssumeRolePolicyDocument=trust)
    iam.put_role_policy(RoleName="imagebump", PolicyName="read", PolicyDocument=read)
    key = iam.create_access_key(UserName="bot")["AccessKey"]
    media_type = "application/vnd.oci.image.index.v1+json"
    manifest = json.dumps({"schemaVersion": 2, "mediaType": media_type, "manifests": []})
    ecr.create_repository(repositoryName="web")
    image = ecr.put_image(repositoryName="web", imageTag="1.1.0", imageManifest=manifest)["image"]
    print(url, key["AccessKeyId"], key["SecretAccessKey"], image["imageId"]["imageDigest"])
    sys.stdout.flush()
    for line in sys.stdin:
        # So many of the next requests pass unsigned, as AssumeRoleWithWebIdentity must.
        request = urllib.request.Request(
            f"{url}/moto-api/reset-auth", line.encode(), {"Content-Type": "text/plain"}
        )
        urllib.request.urlopen(request).close()
        print("ready", flush=True)
    server.stop()
    return ""


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    commands: dict[str, Any] = {f.__name__: f for f in (aws, gcp, azure, describe, moto)}
    print(commands[sys.argv[1]](*sys.argv[2:]), end="")
