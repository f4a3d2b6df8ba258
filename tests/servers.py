"""Real servers on loopback, for the tests and benchmarks that need them."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

S3_BUCKET = "tracelake"


def program(name):
    missing = pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip
    return shutil.which(name) or missing(f"{name} is not on PATH")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def wait_for(condition, what, seconds=120):
    """Polls until `condition` returns something true. An exception counts as not yet."""
    deadline, problem = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as error:
            problem = error
        time.sleep(0.2)
    raise TimeoutError(f"gave up waiting for {what}") from problem


def is_listening(port):
    socket.create_connection(("127.0.0.1", port), timeout=1).close()
    return True


@contextmanager
def running(command, log, **options):
    """A process in a group of its own, ended with all its children."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def s3_environment(port):
    return {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def seaweedfs(folder):
    """An S3 server with one bucket. Yields its port."""
    from obstore.store import S3Store

    weed = program("weed")
    credentials = [{"accessKey": "dummy", "secretKey": "dummy"}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-filer", "-s3", f"-s3.config={folder}/keys.json", "-s3.port.iceberg=0", "-volume.max=100"),
        *("-master.volumeSizeLimitMB=256", *(f"-{name}={port}" for name, port in ports.items())),
    ]
    with running(command, folder / "log", cwd=folder):
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        store = S3Store(
            S3_BUCKET,
            endpoint=endpoint,
            access_key_id="dummy",
            secret_access_key="dummy",
            client_options={"allow_http": True},
        )
        # An administrator's first write makes the bucket.
        wait_for(lambda: is_listening(ports["s3.port"]) and store.put("ready", b"yes"), "SeaweedFS")
        yield ports["s3.port"]
