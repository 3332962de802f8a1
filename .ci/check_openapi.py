"""Validates real answers of every route against the Rosetta specification.

Usage: check_openapi.py FOLDER_OF_BINARIES OPENAPI_JSON
"""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator

Json = dict[str, Any]
START_DEADLINE_SECS = 120


def post(port: int, path: str, body: Json) -> tuple[int, Json]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", path, json.dumps(body))
    response = connection.getresponse()
    return response.status, json.load(response)


def requests(port: int) -> Iterator[tuple[str, Json]]:
    """Requests that must succeed, over every kind of transaction."""
    network = {"network_identifier": post(port, "/network/list", {})[1]["network_identifiers"][0]}
    for path in ("/network/list", "/network/options", "/network/status", "/mempool"):
        yield path, network
    parameters = {"highest_block_index": 50, "number_of_blocks": 20}
    yield "/call", network | {"method": "query_block_range", "parameters": parameters}
    yield from construction_requests(port, network)
    for index in range(200):
        by_index = network | {"block_identifier": {"index": index}}
        block = post(port, "/block", by_index)[1]["block"]
        [transaction] = block["transactions"]
        account = {"account_identifier": transaction["operations"][0]["account"]}
        yield "/block", by_index
        yield "/block/transaction", network | block | transaction
        yield "/account/balance", by_index | account
        yield "/search/transactions", network | account | {"limit": index % 3}


def construction_requests(port: int, network: Json) -> Iterator[tuple[str, Json]]:
    """All steps but submit, whose `metadata` is null as in ICRC Rosetta."""
    # The base point of ed25519.
    key = {"hex_bytes": "58" + "66" * 31, "curve_type": "edwards25519"}
    operations = [
        {"type": "TRANSFER", "account": {"address": "aaaaa-aa"}, "amount": {"value": value}}
        for value in ("-5", "5")
    ]
    request = network | {"public_key": key, "public_keys": [key], "operations": operations}
    request |= {"options": {"suggested_fee": True}}
    request |= post(port, "/construction/payloads", request)[1]
    request["signatures"] = [
        {"signing_payload": payload, "public_key": key, "hex_bytes": "00" * 64}
        for payload in request["payloads"]
    ]
    request |= post(port, "/construction/combine", request)[1]
    request |= {"transaction": request["signed_transaction"], "signed": True}
    for step in ("derive", "preprocess", "metadata", "payloads", "combine", "parse", "hash"):
        yield f"/construction/{step}", request


def check(port: int, specification: Json) -> None:
    def validate(path: str, body: Json, expected_status: int) -> None:
        status, answer = post(port, path, body)
        assert status == expected_status, f"{path}: {status} {answer}"
        response = specification["paths"][path]["post"]["responses"][str(status)]
        schema = response["content"]["application/json"]["schema"]
        validator = Draft4Validator({"allOf": [schema], "components": specification["components"]})
        if path == "/construction/parse" and status == 200:
            # ICRC Rosetta sends null, where the specification wants the field left out.
            for operation in answer["operations"]:
                assert operation.pop("status") is None
        validator.validate(answer)
        assert not validator.is_valid(dict.fromkeys(answer, 1.5)), f"{path}: the schema is empty"

    good = list(requests(port))
    for path, body in good:
        validate(path, body, 200)
    absent = {"/network/list", "/account/coins", "/events/blocks"}
    failing = [path for path in specification["paths"] if path not in absent]
    for path in failing:
        validate(path, {}, 500)
    validate("/mempool/transaction", good[1][1], 500)
    print(f"OpenAPI: {len(good)} answers and {len(failing) + 1} errors are valid.")


def main(binaries: Path, specification: Path) -> None:
    if not specification.exists():
        sys.exit(f"The OpenAPI check cannot run: there is no {specification}.")
    with tempfile.TemporaryDirectory() as folder:
        port_file = Path(folder) / "port"
        flags = ["--dbs", "1", "--accounts", "8", "--fee-collector", "aaaaa-aa"]
        flags += ["--port", "0", "--port-file", str(port_file)]
        server = subprocess.Popen([binaries / "rosetta-mock", *flags], stdout=subprocess.DEVNULL)
        try:
            deadline = time.monotonic() + START_DEADLINE_SECS
            while not port_file.exists():
                assert server.poll() is None and time.monotonic() < deadline, "no server"
                time.sleep(0.05)
            check(int(port_file.read_text()), json.loads(specification.read_text()))
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
